"""Undoing a command's changes to git's folders, where the sandbox can't make them read-only.

The user's own git may be at work during the command, and what it does must stay. It shows itself in a reflog, to which
the command's git adds only entries that bear `REFLOG_MARK`. Settings and hooks can name programs, so a change to one of
those is undone in any case. Whatever an undo replaces is kept.
"""

import contextlib
import fcntl
import filecmp
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from handrail.base.files import locked, try_lock
from handrail.tools.keeper.job import Guard
from handrail.workspace.descriptors import open_file
from handrail.workspace.mirror import Mirror, Stamp, copy_entry, scan

REFLOG_MARK = "handrail-sandbox"

_IN_ANY_CHECKOUT = r"(worktrees/[^/]+/|modules/.+?/)?"
_HISTORY = re.compile(
    _IN_ANY_CHECKOUT
    + r"""((refs|logs|reftable|lfs|rr-cache|rebase-merge|rebase-apply|sequencer)(/.*)?
        | objects(/(?!info/(http-)?alternates).*)? | [A-Z_]+ | index | sharedindex\.\w+ | packed-refs | shallow
        | info/refs | gc\.(log|pid) | [^/]+\.lock)""",
    re.VERBOSE | re.DOTALL,
)
"""What git's everyday commands write."""
_WITHOUT_REFLOG = re.compile(
    _IN_ANY_CHECKOUT
    + r"(index|sharedindex\.\w+|FETCH_HEAD|ORIG_HEAD|\w+_(EDIT)?MSG|gc\.\w+|.*\.lock|(objects|lfs|refs/tags)/.*)"
)
"""What an editor's `git status`, a tag or an unfinished commit writes. It leaves no trace in a reflog."""
_TRACKING = re.compile(
    rb'(?m)^\[branch "[\w./@+-]+"\]\n(\t(remote|merge|rebase|vscode-merge-base) = [\w./@+-]+\n)*(?=\[|\Z)'
)
"""The only settings that switching to a branch or pushing it writes."""


@contextlib.contextmanager
def guarding(guard: Guard) -> Iterator[list[str]]:
    """Undo the block's changes to git's folders. Afterwards the list holds what the command's result must say."""
    folder = os.path.join(guard.folder, "settings" if guard.allow_git else "all")
    os.makedirs(folder, exist_ok=True)
    mirror, notes = Mirror(folder), list[str]()
    with open(os.path.join(folder, "users"), "a") as users:
        # While another command runs, the folders may hold its changes, so its copy serves both.
        with locked(Path(folder)):
            if try_lock(users.fileno()):
                mirror.update(_scan(guard), copy_entry)
            fcntl.flock(users, fcntl.LOCK_SH)
        yield notes
        with locked(Path(folder)):
            notes += _undo(guard, mirror)


def _scan(guard: Guard) -> dict[str, Stamp]:
    def is_allowed(path: str) -> bool:
        # Only `objects/info` holds anything else.
        name = _name(guard, path) or ""
        return guard.allow_git and bool(_HISTORY.fullmatch(name)) and not name.endswith(("objects", "objects/info"))

    return scan(guard.repositories, is_allowed)


def _name(guard: Guard, path: str) -> str | None:
    """The path within its git folder, or None for one outside them."""
    roots = (root for root in sorted(guard.repositories, reverse=True) if f"{path}/".startswith(f"{root}/"))
    return next((path[len(root) + 1 :] for root in roots), None)


def _undo(guard: Guard, mirror: Mirror) -> list[str]:
    then = {path: stamp for path, stamp in mirror.originals().items() if _name(guard, path) is not None}
    now = _scan(guard)
    changed = {
        path: _name(guard, path) or ""
        for path in sorted(then | now)
        if then.get(path) != now.get(path) and not _is_same(path, mirror.root + path, then.get(path), now.get(path))
    }
    reflogs = (path for path, name in changed.items() if "logs/" in name)
    by_user = guard.allow_git or any(_is_users_entry(path, then, now) for path in reflogs)
    undone, kept = [], os.path.join(guard.folder, "undone", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
    for path, name in changed.items():
        if _HISTORY.fullmatch(name) and (by_user or _is_without_reflog(name, then.get(path), now.get(path))):
            continue
        old, new = then.get(path), now.get(path)
        if by_user and (_is_tracking(name, path, mirror.root + path) or (not old and _is_worktree(name, path))):
            continue
        undone.append(path)
        if old and new and stat.S_ISDIR(old.mode) and stat.S_ISDIR(new.mode):
            os.chmod(path, stat.S_IMODE(old.mode))
            continue
        # One that was moved with its folder is no longer there.
        if new and os.path.lexists(path) and os.path.realpath(os.path.dirname(path)) == os.path.dirname(path):
            os.makedirs(os.path.dirname(kept + path), exist_ok=True)
            shutil.move(path, kept + path)
        if old:
            copy_entry(mirror.root + path, path, old)
    if not undone:
        return []
    names = ", ".join(map(os.path.relpath, undone[:5])) + (f" and {len(undone) - 5:,} more" if undone[5:] else "")
    where = f" What was there is kept in {kept}." if os.path.exists(kept) else ""
    return [f"Commands may not change git's own files, so the changes to these were undone: {names}.{where}"]


def _is_same(path: str, copy: str, old: Stamp | None, new: Stamp | None) -> bool:
    if not (old and new and (old.mode, old.size) == (new.mode, new.size)):
        return False
    with contextlib.suppress(OSError):
        return os.readlink(path) == os.readlink(copy) if stat.S_ISLNK(new.mode) else filecmp.cmp(path, copy, False)
    return False


def _is_without_reflog(name: str, old: Stamp | None, new: Stamp | None) -> bool:
    if not _WITHOUT_REFLOG.fullmatch(name):
        return False
    if any(part in name for part in ("objects/", "lfs/", "refs/tags/")):
        return old is None
    return new is not None or name.rpartition("/")[2] != "index"


def _is_tracking(name: str, path: str, copy: str) -> bool:
    """Whether it is git's settings, and only those that tie a branch to a remote one have changed."""
    if name != "config" or not (old := _small_file(copy)):
        return False
    return _TRACKING.sub(b"", _small_file(path)) == _TRACKING.sub(b"", old)


def _is_worktree(name: str, path: str) -> bool:
    """Whether it is a part of what `git worktree add`, or libgit2, writes."""
    if re.fullmatch("worktrees/[^/]+/commondir", name):
        return _small_file(path) in (b"../..\n", os.fsencode(f"{Path(path).parents[2]}/\n"))
    return bool(re.fullmatch("worktrees(/[^/]+(/gitdir|/locked)?)?", name)) and not os.path.islink(path)


def _small_file(path: str) -> bytes:
    with contextlib.suppress(OSError), open_file(path, exact=True) as file:
        return data if len(data := file.read(1_000_000)) < 1_000_000 else b""
    return b""


def _is_users_entry(path: str, then: dict[str, Stamp], now: dict[str, Stamp]) -> bool:
    """Whether the reflog at `path` has gained an entry that the command's git did not write."""
    if path not in now or not stat.S_ISREG(now[path].mode):
        return False
    with contextlib.suppress(OSError), open(path, "rb") as file:
        file.seek(then[path].size if path in then else 0)
        entries = re.findall(rb"(?m)^[0-9a-f]{40,} [0-9a-f]{40,} .*", file.read(100_000))
        return any(REFLOG_MARK.encode() not in entry for entry in entries)
    return False
