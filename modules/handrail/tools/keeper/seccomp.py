"""Holding some of a command's system calls until its supervisor has looked at them: see seccomp_unotify(2).

It needs Linux 5.19, and no privilege. The bindings on PyPI either need libseccomp or kill 32-bit programs.
"""

import contextlib
import ctypes
import fcntl
import os
import struct
import sys
from collections.abc import Mapping
from typing import NamedTuple


class _Machine(NamedTuple):
    column: int
    """Which of a call's two numbers applies."""
    arch: int
    seccomp: int
    """The number of that system call."""
    calls_of_32_bits: tuple[int, ...]
    """The calls with which a 32-bit program can change a file."""


_OLD_CALLS = (5, 8, 9, 10, 14, 15, 38, 39, 40, 83, 92, 94, 193, 425, 437, 452)
_MACHINES = {
    "x86_64": _Machine(0, 0xC000003E, 317, (*_OLD_CALLS, 295, 296, 297, 301, 302, 303, 304, 306, 353)),
    "aarch64": _Machine(1, 0xC00000B7, 277, (*_OLD_CALLS, 322, 323, 324, 328, 329, 330, 331, 333, 382)),
}
MACHINE = _MACHINES.get(os.uname().machine) if sys.platform == "linux" and sys.maxsize > 2**32 else None

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16
_ALLOW, _HOLD = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x7FC00000)
_X32 = 0x40000000
_NO_NEW_PRIVILEGES, _SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 38, 1, 1 << 3, 1 << 5
_RECEIVE, _SEND, _IS_VALID, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40082104
_CONTINUE = _WAKE_ON_SAME_CPU = 1
_NOTIFICATION, _RESPONSE = struct.Struct("=QI4xII8x6Q"), struct.Struct("=Q12xI")

_libc = ctypes.CDLL(None)


class Held(NamedTuple):
    """A system call that waits for `release`."""

    id: int
    thread: int
    number: int | None
    """None in a program for another architecture."""
    arguments: list[int]


def build_filter(calls: Mapping[int, tuple[int, int] | None]) -> bytes:
    """A filter that holds these calls. One with an argument's index and a mask is held only if a bit of it is set."""
    assert MACHINE
    foreign = [(_LOAD, 0, 0, _NUMBER)]
    for number in MACHINE.calls_of_32_bits:
        foreign += [(_IF_EQUAL, 0, 1, number), _HOLD]
    steps = [(_LOAD, 0, 0, _ARCH), (_IF_EQUAL, len(foreign) + 1, 0, MACHINE.arch), *foreign, _ALLOW]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_ANY_BIT, 0, 1, _X32), _HOLD]
    for number, bits in calls.items():
        then = (
            [(_LOAD, 0, 0, _ARGUMENTS + 8 * bits[0]), (_IF_ANY_BIT, 0, 1, bits[1]), _HOLD, _ALLOW] if bits else [_HOLD]
        )
        steps += [(_IF_EQUAL, 0, len(then), number), *then]
    return b"".join(struct.pack("=HBBI", *step) for step in [*steps, _ALLOW])


def install(program: bytes) -> int | None:
    """Filter this process and all that it starts, for good. Returns the listener, or None if the kernel refuses."""
    assert MACHINE
    steps = ctypes.create_string_buffer(program)
    _libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_long, (1, 0, 0, 0)))
    numbers = map(ctypes.c_long, (MACHINE.seccomp, _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE))
    listener: int = _libc.syscall(*numbers, struct.pack("HP", len(program) // 8, ctypes.addressof(steps)))
    if listener < 0:
        return None
    with contextlib.suppress(OSError):  # Since Linux 6.6.
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_CPU)
    return listener


def receive(listener: int) -> Held | None:
    """Call it only when the listener is readable. None if a signal has taken the call back meanwhile."""
    assert MACHINE
    try:
        fcntl.ioctl(listener, _RECEIVE, data := bytearray(_NOTIFICATION.size))
    except (FileNotFoundError, InterruptedError):
        return None
    key, thread, number, arch, *arguments = _NOTIFICATION.unpack(data)
    return Held(key, thread, number if arch == MACHINE.arch and not number & _X32 else None, arguments)


def is_waiting(listener: int, call: Held) -> bool:
    """False once the caller has been killed."""
    try:
        fcntl.ioctl(listener, _IS_VALID, struct.pack("=Q", call.id))
    except FileNotFoundError:
        return False
    return True


def release(listener: int, call: Held) -> None:
    """Let the call go on, as if it had never been held."""
    while True:
        try:
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(call.id, _CONTINUE))
        except InterruptedError:
            continue
        except FileNotFoundError:
            pass
        return
