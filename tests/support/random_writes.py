"""A program that changes the current folder at random, in every way of naming a path. Its argument is the seed."""

import contextlib
import ctypes
import os
import random
import sys

NAMES = ["a", "b", "c", "d e", os.fsdecode(b"\xff\n")]
libc = ctypes.CDLL(None)
choose = random.Random(int(sys.argv[1])).choice
top = os.getcwd()
os.makedirs("fixed", exist_ok=True)  # No step names this folder, so no ".." can lead out of the top one.


def name():
    return "/".join(choose([*NAMES, *NAMES, ".", "fixed/.."]) for _ in range(choose([1, 1, 1, 2, 2, 3])))


def folder():
    return os.open(choose([".", top, name()]), os.O_PATH)


def path():
    start = choose(["", "", f"{top}//", "/proc/self/cwd/", f"/dev/fd/{os.open(top, os.O_PATH)}/"])
    return os.fsencode(start + name())


def write(descriptor):
    os.write(descriptor, b"%d" % choose(range(10**6)))


def flags():
    return os.O_WRONLY | choose([0, os.O_CREAT, os.O_CREAT, os.O_TRUNC, os.O_CREAT | os.O_EXCL, os.O_NOFOLLOW])


def mode():
    return choose([0o700, 0o750, 0o755, 0o775])


def link(source, target, **folders):
    """Leaves one name, since a write to a file with two makes the log incomplete."""
    os.link(source, target, follow_symlinks=False, **folders)
    os.unlink(source, dir_fd=folders.get("src_dir_fd"))


def openat2():
    how = (ctypes.c_uint64 * 3)(os.O_RDWR | os.O_CREAT, 0o644, 0)
    return libc.syscall(437, folder(), path(), how, ctypes.c_size_t(24))


STEPS = [
    lambda: write(os.open(path(), flags())),
    lambda: write(os.open(path(), flags(), dir_fd=folder())),
    lambda: write(libc.creat(path(), 0o644)),
    lambda: write(openat2()),
    lambda: os.open(path(), os.O_RDONLY | choose([os.O_CREAT, os.O_TRUNC])),
    lambda: os.truncate(path(), choose(range(9))),
    lambda: os.chmod(path(), mode()),
    lambda: os.chmod(path(), mode(), dir_fd=folder()),
    lambda: os.fchmod(os.open(path(), os.O_RDONLY), mode()),
    lambda: os.mkdir(path()),
    lambda: os.mkdir(path() + b"/", dir_fd=folder()),
    lambda: os.mknod(path(), dir_fd=folder()),
    lambda: os.symlink(choose([name(), f"{top}/{name()}"]), path()),
    lambda: os.symlink(name(), path(), dir_fd=folder()),
    lambda: link(path(), path()),
    lambda: link(path(), path(), src_dir_fd=folder(), dst_dir_fd=folder()),
    lambda: os.unlink(path()),
    lambda: os.unlink(path(), dir_fd=folder()),
    lambda: os.rmdir(path()),
    lambda: os.rename(path(), path()),
    lambda: os.rename(path(), path(), src_dir_fd=folder(), dst_dir_fd=folder()),
    lambda: libc.renameat2(folder(), path(), folder(), path(), choose([1, 2])),
    lambda: os.chdir(path()),
]

done = 0
while done < 6:
    with contextlib.suppress(OSError):
        done += choose(STEPS)() != -1
