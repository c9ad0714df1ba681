"""Three-way merging of a workflow's folder, file by file. libgit2 merges lines, so the result is git's own.

For WORKFLOW.md, lines are not enough. Two stages that are added at the end touch, yet don't conflict; one key that is
added twice conflicts, though its lines are far apart. So its data is merged too, stage by stage and key by key, and the
result is the first text that reads as that data and has both sides' new comments.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, get_args

from handrail.authoring.editor.comparison import same
from handrail.authoring.editor.form_data import as_read, written_form
from handrail.authoring.editor.rewriting import rewrite, with_endings_of
from handrail.authoring.editor.text_files import check_folder, text_of
from handrail.base.errors import ConflictError, UsageError
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import File, Files
from handrail.workflow.hints import listing

Side = Literal["mine", "theirs"]
_ABSENT = object()
_COMMENT = re.compile(r"(?<!\S)#.*\S")


class OverlapError(ConflictError):
    """Two edits changed the same part of a file, and a person has to choose."""

    code = "overlap"


@dataclass(frozen=True)
class Merge:
    """The folder if my side wins each conflict, and if theirs does. Both have every change that is in no conflict."""

    mine: Files
    theirs: Files

    @property
    def conflicts(self) -> list[str]:
        return differing(self.mine, self.theirs)

    def settled(self, winner: Side | None) -> Files:
        if self.conflicts and winner is None:
            raise OverlapError(f"Another tab or program changed the same part of {listing(self.conflicts)}.")
        return self.theirs if winner == "theirs" else self.mine


def differing(one: Files, other: Files) -> list[str]:
    return sorted(path for path in one.keys() | other.keys() if one.get(path) != other.get(path))


def merge(base: Files, mine: Files, theirs: Files) -> Merge:
    if mine == base or theirs == base:
        both = theirs if mine == base else mine
        return Merge(both, both)
    merged = Merge({}, {})
    for path in sorted(mine.keys() | theirs.keys()):
        outcomes = _merge_file(path, base.get(path), mine.get(path), theirs.get(path))
        for files, file in zip((merged.mine, merged.theirs), outcomes, strict=True):
            if file:
                files[path] = file
    try:
        check_folder(merged.mine)
        check_folder(merged.theirs)
    except UsageError:
        # As when one side made a file, and the other a folder of that name.
        return Merge(mine, theirs)
    return merged


def _merge_file(path: str, base: File | None, mine: File | None, theirs: File | None) -> tuple[File | None, ...]:
    """The file if my side wins each conflict, and if theirs does. None stands for a file that is not there."""
    if mine in (base, theirs):
        return theirs, theirs
    if theirs == base:
        return mine, mine
    if not (base and mine and theirs):
        return mine, theirs
    is_executable = theirs.is_executable if mine.is_executable == base.is_executable else mine.is_executable
    old, own, other = map(text_of, (base, mine, theirs))
    if len({base.content, mine.content, theirs.content}) < 3:
        first = second = mine.content if theirs.content == base.content else theirs.content
    elif old is None or own is None or other is None:
        first, second = mine.content, theirs.content
    else:
        first, second = map(str.encode, (merge_source if path == FILE_NAME else _by_lines)(old, own, other))
    return File(first, is_executable), File(second, is_executable)


def _by_lines(base: str, mine: str, theirs: str) -> tuple[str, str]:
    return merge_lines(base, mine, theirs, "mine"), merge_lines(base, mine, theirs, "theirs")


def merge_source(base: str, mine: str, theirs: str) -> tuple[str, str]:
    """The text if my side wins each conflict, and the text if theirs does. Without a conflict they are the same."""
    by_lines = _by_lines(base, mine, theirs)
    old, own, other = (written_form(text) for text in (base, mine, theirs))
    if own is None or other is None:
        return by_lines
    if old is None:
        return by_lines if all(map(_is_mergeable, by_lines)) else (mine, theirs)
    wanted = [_merge_data(old, own, other, side) for side in get_args(Side)]
    if same(*wanted):
        comments = (_comments(mine) | _comments(theirs)) - _comments(base)
        for text in _texts_for(wanted[0], *by_lines, merge_lines(base, mine, theirs, "both"), mine, theirs):
            if comments <= _comments(text):
                return text, text
    elif by_lines[0] == by_lines[1] and _is_mergeable(by_lines[0]):
        # As when one side renames a stage and the other rewords it, or each rewords a line of one folded text.
        return by_lines
    first = next(_texts_for(wanted[0], by_lines[0], mine), mine)
    second = next(_texts_for(wanted[1], by_lines[1], theirs), theirs)
    return (mine, theirs) if first == second else (first, second)


def _texts_for(data: dict[str, Any], *texts: str) -> Iterator[str]:
    """Texts that read as `data`: those of `texts` that do so already, then the others with the rest written in."""
    yield from (text for text in texts if same(written_form(text), data))
    for text in filter(_is_mergeable, texts):
        with suppress(UsageError):
            yield rewrite(text, data)


def _comments(text: str) -> set[str]:
    head = re.split(r"(?m)^---\s*$", as_read(text), maxsplit=2)[:2]
    return set(_COMMENT.findall("".join(head)))


def _is_mergeable(text: str) -> bool:
    data = written_form(text)
    return data is not None and _by_id(data.get("stages", [])) is not None


def _merge_data(base: Any, mine: Any, theirs: Any, winner: Side) -> Any:
    if same(mine, base) or same(mine, theirs):
        return theirs
    if same(theirs, base):
        return mine
    values = base, mine, theirs
    if all(isinstance(it, dict) for it in values):
        return _merge_keys(base, mine, theirs, winner)
    if all(isinstance(it, str) for it in values) and "\n" in base:
        return merge_lines(base, mine, theirs, winner)
    old, own, other = map(_by_id, values)
    if old is not None and own is not None and other is not None:
        stages = _merge_keys(old, own, other, winner)
        return [stages[name] for name in _order(list(old), list(own), list(other), winner) if name in stages]
    return mine if winner == "mine" else theirs


def _merge_keys(base: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any], winner: Side) -> dict[str, Any]:
    merged = {
        key: _merge_data(base.get(key, _ABSENT), mine.get(key, _ABSENT), theirs.get(key, _ABSENT), winner)
        for key in theirs | mine
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _by_id(stages: Any) -> dict[str, Any] | None:
    """The stages by id. None unless they are a list in which each item has an id of its own."""
    if not (isinstance(stages, list) and all(isinstance(it, dict) and "id" in it for it in stages)):
        return None
    found = {str(stage["id"]): stage for stage in stages}
    return found if len(found) == len(stages) else None


def _order(base: list[str], mine: list[str], theirs: list[str], winner: Side) -> list[str]:
    """The stages' order on the side that moved some. One that only the other side has goes before its successor."""
    i_moved, they_moved = (
        [it for it in side if it in base] != [it for it in base if it in side] for side in (mine, theirs)
    )
    order, other = (list(mine), theirs) if i_moved and (winner == "mine" or not they_moved) else (list(theirs), mine)
    place = len(order)
    for name in reversed(other):
        if name in order:
            place = order.index(name)
        else:
            order.insert(place, name)
    return order


def merge_lines(base: str, mine: str, theirs: str, winner: Side | Literal["both"]) -> str:
    """Both sides' changes. Where they overlap or touch, the result has the lines of `winner`."""
    from handrail.workspace.libgit2 import merge

    # A program that saved the file with other line endings has not changed every line.
    model = theirs if _style(mine) == _style(base) else mine
    texts = [it if _style(it) == _style(model) else with_endings_of(model, as_read(it)) for it in (base, mine, theirs)]
    merged = merge(texts[0].encode(), texts[1].encode(), texts[2].encode(), winner)
    return (theirs if winner == "theirs" else mine) if merged is None else merged.decode()


def _style(text: str) -> tuple[bool, bool]:
    return text.startswith("\ufeff"), text.partition("\n")[0].endswith("\r")
