"""Three-way merging of text, line by line. libgit2 does it, so the result is the one that git would give."""

import logging
import tempfile
from typing import Literal

from handrail.authoring.editor.form_data import as_read
from handrail.authoring.editor.rewriting import with_endings_of

Side = Literal["mine", "theirs"]

_log = logging.getLogger(__name__)


def merge_lines(base: str, mine: str, theirs: str, winner: Side | Literal["both"]) -> str:
    """Both sides' changes. Where they overlap or touch, the result has the lines of `winner`."""
    # A program that saved the file with other line endings has not changed every line.
    model = theirs if _style(mine) == _style(base) else mine
    texts = [it if _style(it) == _style(model) else with_endings_of(model, as_read(it)) for it in (base, mine, theirs)]
    try:
        return _with_libgit2(texts, winner)
    except Exception:
        # pygit2 does not load on a machine without TLS certificates. The whole text is then one conflict.
        _log.exception("Two edits of a file could not be merged")
        return theirs if winner == "theirs" else mine


def _with_libgit2(texts: list[str], winner: str) -> str:
    import pygit2
    from pygit2.enums import FileMode, MergeFavor

    favor = {"mine": MergeFavor.OURS, "theirs": MergeFavor.THEIRS, "both": MergeFavor.UNION}[winner]
    with tempfile.TemporaryDirectory(prefix="handrail-merge-") as scratch:
        repository, trees = pygit2.init_repository(scratch, bare=True), []
        for text in texts:
            tree = repository.TreeBuilder()
            tree.insert("text", repository.create_blob(text.encode()), FileMode.BLOB)
            trees.append(tree.write())
        merged = repository.merge_trees(trees[0], trees[1], trees[2], favor=favor)
        return repository[merged["text"].id].read_raw().decode()


def _style(text: str) -> tuple[bool, bool]:
    return text.startswith("\ufeff"), text.partition("\n")[0].endswith("\r")
