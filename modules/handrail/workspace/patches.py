"""Changes as a patch that `git apply` takes."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from handrail.workspace.blobs import blob_id
from handrail.workspace.checkpoints import Checkpoints, root_of
from handrail.workspace.entries import Change, Entry, files_only

Status = Literal["added", "changed", "deleted", "renamed"]

_NEEDS_QUOTING = re.compile(rb'["\\\x00-\x1f\x7f]')
_CONTROLS = bytes(it for it in (*range(32), 127) if it not in b"\t\n\r")
_NO_BLOB = "0" * 40


class FilePatch(NamedTuple):
    path: str
    old_path: str | None
    """The former path of a file that was renamed."""
    status: Status
    added: int
    removed: int
    binary: bool
    data: bytes
    """Empty if git can't say it: the file is not stored, or only a permission changed that git does not keep."""
    old: Entry | None = None
    new: Entry | None = None


def each_patch(
    checkpoints: Checkpoints, changes: Sequence[Change], prefix: str = "", *, to_read: bool = False
) -> Iterator[FilePatch]:
    """`prefix` leads from the repository's root to the workspace. A file that moved unchanged counts as renamed.

    With `to_read`, a file that git calls binary is shown as text if nearly all of it is. Such a patch does not apply.
    """
    files = sorted(files_only(list(changes)), key=lambda it: it.path)
    # A link counts as deleted and added, since git refuses to make a file below the old name of a renamed one.
    deleted = {
        (root_of(it.path), it.old): it for it in files if it.old and it.old.is_file and it.old.size and not it.new
    }
    sources = {
        it.path: was for it in files if it.new and not it.old and (was := deleted.pop((root_of(it.path), it.new), None))
    }
    moved = {it.path for it in sources.values()}
    for change in files:
        path, old, new = change
        if source := sources.get(path):
            a, b = (_in_patch(it, prefix) for it in (source.path, path))
            header = b"diff --git %b %b\nsimilarity index 100%%\n" % (_quoted(b"a/" + a), _quoted(b"b/" + b))
            data = header + b"rename from %b\nrename to %b\n" % (_quoted(a), _quoted(b))
            yield FilePatch(path, source.path, "renamed", 0, 0, False, data, new, new)
        elif path not in moved:
            status: Status = "added" if old is None else "deleted" if new is None else "changed"
            # git has no header for a file that became a link, so it deletes the one and adds the other.
            steps = [(old, None), (None, new)] if old and new and old.is_link != new.is_link else [(old, new)]
            parts = (
                [_patch(checkpoints, _in_patch(path, prefix), *it, to_read) for it in steps] if change.is_stored else []
            )
            added, removed = sum(it.added for it in parts), sum(it.removed for it in parts)
            binary, data = any(it.binary for it in parts), b"".join(it.data for it in parts)
            yield FilePatch(path, None, status, added, removed, binary, data, old, new)


class _Part(NamedTuple):
    data: bytes
    added: int = 0
    removed: int = 0
    binary: bool = False


def _patch(checkpoints: Checkpoints, name: bytes, old: Entry | None, new: Entry | None, to_read: bool) -> _Part:
    from handrail.workspace import libgit2

    a, b, was, now = _quoted(b"a/" + name), _quoted(b"b/" + name), _git_mode(old), _git_mode(new)
    header = b"diff --git %b %b\n" % (a, b)
    if not (old and new):
        header += b"new file mode %b\n" % now if new else b"deleted file mode %b\n" % was
    elif was != now:
        header += b"old mode %b\nnew mode %b\n" % (was, now)
    if old and new and old.id == new.id:
        return _Part(header if was != now else b"")
    with checkpoints.reading() as objects:
        before, after = (objects.get(it.id) if it else b"" for it in (old, new))
    ids = (blob_id(data) if entry else _NO_BLOB for entry, data in ((old, before), (new, after)))
    header += b"index %b%b\n" % ("..".join(ids).encode(), b" " + was if was == now else b"")
    body, added, removed = libgit2.hunks(before, after)
    if to_read and body.startswith(b"GIT") and _is_nearly_text(before) and _is_nearly_text(after):
        body, added, removed = libgit2.hunks(_escaped(before), _escaped(after))
    if body.startswith(b"@@"):
        end = b"\t\n" if b" " in name else b"\n"
        header += (b"--- " + a + end if old else b"--- /dev/null\n") + (
            b"+++ " + b + end if new else b"+++ /dev/null\n"
        )
    return _Part(header + body, added, removed, body.startswith(b"GIT"))


def _is_nearly_text(data: bytes) -> bool:
    odd = len(data) - len(data.translate(None, _CONTROLS)) + data.decode(errors="replace").count("\ufffd")
    return odd * 10 <= len(data)


def _escaped(data: bytes) -> bytes:
    return re.sub(b"[%b]" % re.escape(_CONTROLS), lambda it: b"\\x%02x" % it[0][0], data)


def _in_patch(path: str, prefix: str) -> bytes:
    return os.fsencode(f"$RUN_DIR{path.removeprefix(root)}" if (root := root_of(path)) else prefix + path)


def _git_mode(entry: Entry | None) -> bytes:
    if entry is None:
        return b""
    return b"120000" if entry.is_link else b"100755" if entry.mode & stat.S_IXUSR else b"100644"


def _quoted(name: bytes) -> bytes:
    # Unquoted, git would take a space at the end of a folder's name for the one between a header's two paths.
    if not (_NEEDS_QUOTING.search(name) or b" /" in name):
        return name
    return b'"%b"' % _NEEDS_QUOTING.sub(lambda it: b"\\%03o" % it[0][0], name)
