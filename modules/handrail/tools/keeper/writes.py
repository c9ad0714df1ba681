"""Which paths a system call is about to change, as the process that makes it sees them."""

import ctypes
import errno
import os
import re
import stat
from typing import Literal, NamedTuple

from handrail.tools.keeper.seccomp import MACHINE, Held


class UnknownWritesError(Exception):
    """The command does something whose writes can't be followed."""


class _Call(NamedTuple):
    numbers: tuple[int | None, int | None]
    """On x86_64 and on aarch64."""
    kind: Literal["open", "openat2", "change", "make", "remove", "rename", "mount", "io_uring"]
    places: tuple[tuple[int | None, int | None], ...] = ()
    """For each path that it changes, the indexes of two arguments: a descriptor, and a name that starts from there."""
    flags: int | None = None
    """The index of the argument that holds its flags."""


_NAME, _AT, _DESCRIPTOR = ((None, 0),), ((0, 1),), ((0, None),)
CALLS = {
    "open": _Call((2, None), "open", _NAME, flags=1),
    "openat": _Call((257, 56), "open", _AT, flags=2),
    "openat2": _Call((437, 437), "openat2", _AT),
    "creat": _Call((85, None), "change", _NAME),
    "truncate": _Call((76, 45), "change", _NAME),
    "chmod": _Call((90, None), "change", _NAME),
    "fchmod": _Call((91, 52), "change", _DESCRIPTOR),
    "fchmodat": _Call((268, 53), "change", _AT),
    "fchmodat2": _Call((452, 452), "change", _AT),
    # An access control list is an extended attribute, and sets the mode.
    "setxattr": _Call((188, 5), "change", _NAME),
    "lsetxattr": _Call((189, 6), "change", _NAME),
    "fsetxattr": _Call((190, 7), "change", _DESCRIPTOR),
    "mkdir": _Call((83, None), "make", _NAME),
    "mkdirat": _Call((258, 34), "make", _AT),
    "mknod": _Call((133, None), "make", _NAME),
    "mknodat": _Call((259, 33), "make", _AT),
    "link": _Call((86, None), "make", ((None, 1),)),
    "linkat": _Call((265, 37), "make", ((2, 3),)),
    "symlink": _Call((88, None), "make", ((None, 1),)),
    "symlinkat": _Call((266, 36), "make", ((1, 2),)),
    "rmdir": _Call((84, None), "remove", _NAME),
    "unlink": _Call((87, None), "remove", _NAME),
    "unlinkat": _Call((263, 35), "remove", _AT),
    "rename": _Call((82, None), "rename", ((None, 0), (None, 1))),
    "renameat": _Call((264, 38), "rename", ((0, 1), (2, 3))),
    "renameat2": _Call((316, 276), "rename", ((0, 1), (2, 3)), flags=4),
    "mount": _Call((165, 40), "mount"),
    "move_mount": _Call((429, 429), "mount"),
    "chroot": _Call((161, 51), "mount"),
    "io_uring_setup": _Call((425, 425), "io_uring"),
}
_BY_NUMBER = {number: call for call in CALLS.values() if MACHINE and (number := call.numbers[MACHINE.column])}

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
HELD = {
    number: (call.flags, _WRITING) if call.kind == "open" and call.flags else None
    for number, call in _BY_NUMBER.items()
}
"""The calls that a filter must hold, in the form that `build_filter` takes."""

_CURRENT_FOLDER, _NO_REPLACE, _EXCHANGE, _RESOLVE_IN_ROOT, _POLLING_THREAD = -100, 1, 2, 0x10, 2
_LONGEST_PATH, _MOST_LINKS = 4096, 40
_OWN_PROCESS = re.compile(rb"/proc/(?:thread-)?self(?=/|\Z)")


class Writes:
    """Reads the held calls of one command."""

    def __init__(self) -> None:
        self._bubblewrap: int | None = None
        """The process that lays out the sandbox. It lives as long as the command, and writes none of its files."""

    def of(self, held: Held) -> list[bytes]:
        """Entries for the touch log. Raises `UnknownWritesError`, or `OSError` if the caller can't be inspected."""
        if held.thread == self._bubblewrap:
            return []
        if held.number is None:
            raise UnknownWritesError
        call, caller = _BY_NUMBER[held.number], _Caller(held)
        flags = held.arguments[call.flags] if call.flags else 0
        match call.kind:
            case "open" | "change":
                return _written(caller, call, flags)
            case "openat2":
                how = memoryview(caller.memory(2, 24)).cast("Q")
                if how[0] & _WRITING and how[2] & _RESOLVE_IN_ROOT:
                    raise UnknownWritesError
                return _written(caller, call, how[0]) if how[0] & _WRITING else []
            case "make" | "remove":
                path, found = caller.find(*call.places[0])
                return [path] if (found is None) == (call.kind == "make") else []
            case "rename":
                return _renamed(caller, call, flags)
            # Any other mount could show the workspace at a second path.
            case "mount" if self._bubblewrap is None and b"bwrap" in caller.program():
                self._bubblewrap = held.thread
                return []
            case "io_uring" if _is_event_loop_of_node(caller, held):
                return []
        raise UnknownWritesError


class _Caller:
    """The thread that waits in a call. It may have mounts of its own, so its files are reached through /proc."""

    def __init__(self, held: Held) -> None:
        self._arguments, self._proc = held.arguments, b"/proc/%d/" % held.thread

    def program(self) -> bytes:
        return os.path.basename(os.readlink(self._proc + b"exe"))

    def memory(self, argument: int, size: int) -> bytes:
        """What an argument points to. It is cut short where the memory ends."""
        memory = os.open(self._proc + b"mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, self._arguments[argument])
        finally:
            os.close(memory)

    def reach(self, path: bytes) -> bytes:
        """The supervisor's way to a real path of the caller's."""
        own = _OWN_PROCESS.match(path)
        return self._proc + path[own.end() :] if own else self._proc + b"root" + path

    def find(self, start: int | None, name: int | None, *, follow: bool = False) -> tuple[bytes, os.stat_result | None]:
        """The real path that two arguments name, and what is there. `follow` applies to a link at its end."""
        path = b"" if name is None else self.memory(name, _LONGEST_PATH).partition(b"\0")[0]
        if not path.startswith(b"/"):
            descriptor = _CURRENT_FOLDER if start is None else ctypes.c_int(self._arguments[start]).value
            link = b"cwd" if descriptor == _CURRENT_FOLDER else b"fd/%d" % descriptor
            path = os.readlink(self._proc + link) + b"/" + path
        names = _names(path)
        real = b"".join(names[:-1])
        if self._is_real(real):
            names = names[-1:]
        else:
            real = b""
        links, found = 0, None
        while names and links <= _MOST_LINKS:
            step = names.pop(0)
            path = real.rpartition(b"/")[0] if step == b"/.." else real + step
            found = self._status(path)
            if found and stat.S_ISLNK(found.st_mode) and (names or follow):
                target, links = os.readlink(self.reach(path)), links + 1
                real, names = b"" if target.startswith(b"/") else real, _names(target) + names
            else:
                real = path
        return real, found

    def _is_real(self, folder: bytes) -> bool:
        """Whether no link leads to the folder. This is much quicker than going name by name."""
        try:
            opened = os.open(self.reach(folder), os.O_PATH)
        except OSError:
            return False
        try:
            return os.readlink(b"/proc/self/fd/%d" % opened) == folder
        finally:
            os.close(opened)

    def _status(self, path: bytes) -> os.stat_result | None:
        try:
            return os.lstat(self.reach(path))
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                return None
            raise


def _names(path: bytes) -> list[bytes]:
    """The parts of a path, each with its leading slash."""
    return [b"/" + name for name in path.split(b"/") if name not in (b"", b".")]


def _written(caller: _Caller, call: _Call, open_flags: int) -> list[bytes]:
    is_new = open_flags & os.O_CREAT and open_flags & os.O_EXCL
    path, found = caller.find(*call.places[0], follow=not (is_new or open_flags & os.O_NOFOLLOW))
    if found and is_new:
        return []
    if found and stat.S_ISREG(found.st_mode) and found.st_nlink > 1:
        raise UnknownWritesError  # The file changes under its other names too.
    return [path]


def _renamed(caller: _Caller, call: _Call, flags: int) -> list[bytes]:
    """A rename that is bound to fail is left out: `mv a b` tries one before it moves `a` into the folder `b`."""
    (source, moved), (target, replaced) = (caller.find(*place) for place in call.places)
    from_folder, onto_folder = (bool(it and stat.S_ISDIR(it.st_mode)) for it in (moved, replaced))
    if replaced and flags & _NO_REPLACE:
        return []
    if onto_folder and not flags & _EXCHANGE and (not from_folder or os.listdir(caller.reach(target))):
        return []
    return [source, target, *([source + b"/", target + b"/"] if from_folder or onto_folder else [])]


def _is_event_loop_of_node(caller: _Caller, held: Held) -> bool:
    """Node sets up such a ring whenever it starts, to batch `epoll_ctl`. Its ring for files has a polling thread."""
    flags = memoryview(caller.memory(1, 12)).cast("I")[2]
    return caller.program() in (b"node", b"nodejs") and held.arguments[0] == 256 and not flags & _POLLING_THREAD
