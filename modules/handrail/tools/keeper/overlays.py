"""Mounting overlays, in namespaces of the keeper's own. It needs Linux 5.11, and no privilege.

bubblewrap can mount them too, but only from version 0.10, and never one layer for two commands at once.
"""

import contextlib
import ctypes
import itertools
import os
import time
from collections.abc import Iterator, Sequence

from handrail.tools.keeper.job import Overlay
from handrail.workspace.descriptors import reach
from handrail.workspace.mirror import is_generated, remove, take_slot

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_NO_SETUID_OR_DEVICES, _RECURSIVE_SLAVE, _DETACH = 6, 0x84000, 2
_LINGER = 0.5
"""Seconds for which an unused cache stays mounted. While it is, it may miss what the user downloads."""

_libc = ctypes.CDLL(None, use_errno=True)
_in_namespaces = False


def enter_namespaces() -> None:
    global _in_namespaces
    user, group = os.getuid(), os.getgid()
    _check(_libc.unshare(_NEW_USERS | _NEW_MOUNTS))
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    _check(_libc.mount(None, b"/", None, _RECURSIVE_SLAVE, None))
    _in_namespaces = True


class Caches:
    """The overlays that are mounted. The kernel allows a layer only one mount, so commands share it."""

    def __init__(self) -> None:
        self._slots: dict[Overlay, int] = {}
        self._users: dict[int, Sequence[Overlay]] = {}
        self._last_used: dict[Overlay, float] = {}

    def mount(self, overlays: Sequence[Overlay]) -> Overlay | None:
        """Mount the overlays that are not mounted yet. Returns the first that can't be, if there is one."""
        for overlay in overlays:
            try:
                if overlay in self._slots and not os.path.ismount(overlay.merged):
                    self._drop(overlay)  # Its folder has been moved or deleted.
                if overlay not in self._slots:
                    self._slots[overlay] = _mount_in_free_slot(overlay)
            except OSError:
                return overlay
            self._last_used[overlay] = time.monotonic()
        return None

    def hold(self, supervisor: int, overlays: Sequence[Overlay]) -> None:
        self._users[supervisor] = overlays

    def release(self, supervisor: int) -> None:
        self._last_used |= dict.fromkeys(self._users.pop(supervisor, ()), time.monotonic())

    @property
    def seconds_to_unmount(self) -> float | None:
        return _LINGER if self._unused() else None

    def unmount_idle(self) -> None:
        for overlay in self._unused():
            if time.monotonic() - self._last_used[overlay] >= _LINGER:
                self._drop(overlay)

    def close(self) -> None:
        for overlay in list(self._slots):
            self._drop(overlay)

    @property
    def locks(self) -> list[int]:
        """The slots' locks. A forked process must close them, or it would keep the slots taken."""
        return list(self._slots.values())

    def _unused(self) -> set[Overlay]:
        return self._slots.keys() - set(itertools.chain(*self._users.values()))

    def _drop(self, overlay: Overlay) -> None:
        _libc.umount2(os.fsencode(overlay.merged), _DETACH)
        os.close(self._slots.pop(overlay))
        del self._last_used[overlay]


@contextlib.contextmanager
def scratch(overlay: Overlay) -> Iterator[bool]:
    """Mounts an overlay for one command, and tells whether that worked.

    It is in a mount namespace of its own, so that every command can use the same mount point, and none sees another's.
    """
    with contextlib.ExitStack() as stack:
        try:
            if _in_namespaces:
                stack.callback(os.close, usual := os.open("/proc/self/ns/mnt", os.O_RDONLY))
                _check(_libc.unshare(_NEW_MOUNTS))
                stack.callback(lambda: _check(_libc.setns(usual, _NEW_MOUNTS)))
            _mount(overlay, overlay.layer)
            mounted = True
        except OSError:
            mounted = False
        yield mounted


def changed_files(overlay: Overlay, limit: int = 20) -> tuple[str, ...]:
    """The files that were written or removed in a scratch overlay, less what tools leave behind."""
    upper, found = os.path.join(overlay.layer, "upper"), list[str]()
    for parent, folders, files in os.walk(upper):
        folders[:] = sorted(name for name in folders if not is_generated(name))
        found += [
            os.path.relpath(os.path.join(parent, name), upper) for name in sorted(files) if not is_generated(name)
        ]
        if len(found) >= limit:
            break
    return tuple(found[:limit])


def _mount_in_free_slot(overlay: Overlay) -> int:
    """Another Handrail at work in the same workspace has the first slot. Returns the slot's lock."""
    slot, lock = take_slot(overlay.layer)
    try:
        _mount(overlay, slot)
    except OSError:
        os.close(lock)
        raise
    return lock


def _mount(overlay: Overlay, layer: str) -> None:
    if not _in_namespaces:
        raise PermissionError("The keeper has no namespaces of its own.")
    upper, work = os.path.join(layer, "upper"), os.path.join(layer, "work")
    # `volatile` spares each unmount a flush of the whole disk. The mark that it leaves here would refuse this mount.
    remove(work)
    for folder in (upper, work, overlay.merged):
        os.makedirs(folder, exist_ok=True)
    with contextlib.ExitStack() as stack:
        options = ["userxattr", "volatile"]
        # By descriptor, since a comma or a colon in a path would be read as part of the options.
        layers = {"lowerdir": (*overlay.covers, overlay.lower), "upperdir": (upper,), "workdir": (work,)}
        for name, folders in layers.items():
            options.append(f"{name}=" + ":".join(f"/proc/self/fd/{_opened(it, stack)}" for it in folders))
        target = os.fsencode(overlay.merged)
        _check(_libc.mount(b"overlay", target, b"overlay", _NO_SETUID_OR_DEVICES, ",".join(options).encode()))
    # The kernel gives these no permissions, which would stop their owner from copying or deleting the data folder.
    for parent, inner, files in os.walk(work):
        for name in inner + files:
            os.chmod(os.path.join(parent, name), 0o700)


def _opened(folder: str, stack: contextlib.ExitStack) -> int:
    """No link is followed, since a command could have put one in place of a folder of the workspace."""
    with reach(folder, exact=True) as (outer, last):
        descriptor = os.open(last, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
    stack.callback(os.close, descriptor)
    return descriptor


def _check(status: int) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
