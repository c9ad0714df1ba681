"""Landlock: the kernel refuses whatever no rule allows. It needs no privilege and no other program.

A rule covers all that lies under its path, and there are no rules that deny. So a folder with something hidden inside
is allowed entry by entry, and a protected place inside a writable folder is not protected at all.
"""

import importlib.util
import json
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from handrail.tools.sandbox.policy import Policy, is_within

_LAUNCHER = os.path.join(os.path.dirname(os.path.realpath(__file__)), "landlock_launcher.py")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def wrap(policy: Policy) -> list[str]:
    library = importlib.util.find_spec("landlockpy")
    if not (library and library.origin):
        raise FileNotFoundError("the landlockpy package is not installed")
    unreadable = ["/dev", *(path for path, mode in policy.rules.items() if mode in ("hidden", "shared"))]
    unwritable = [*unreadable, *(path for path, mode in policy.rules.items() if mode == "read")]
    grants = [f"write:{part}" for name in _DEVICES for part in _around(f"/dev/{name}", unwritable)]
    for path, mode in policy.rules.items():
        if mode in ("read", "write"):
            grants += [f"read:{part}" for part in _around(path, unreadable)]
        if mode == "write":
            grants += [f"write:{part}" for part in _around(path, unwritable)]
    options = {"library": str(Path(library.origin).parent.parent), "network": policy.network}
    # The launcher itself is readable, so that a command can be confined further from inside.
    return [sys.executable, "-I", "-S", _LAUNCHER, json.dumps(options), f"read:{_LAUNCHER}", *grants, "--"]


def read_only_prefix() -> str:
    """Shell text for use inside the sandbox. The command that follows it can write nothing but `$TMPDIR`."""
    return shlex.join(wrap(Policy("/", {"/": "read"}, network=True))[:-1]) + ' "write:${TMPDIR:-/dev/null}" --'


def _around(path: str, holes: list[str]) -> Iterator[str]:
    """The fewest paths that cover `path` and none of the holes inside it."""
    inside = [hole for hole in holes if hole != path and is_within(hole, path)]
    if not inside:
        yield path
    elif os.access(path, os.R_OK | os.X_OK):
        for child in list(os.scandir(path)):
            # A rule on a link would land on its target, which has rules of its own.
            if child.path not in inside and not child.is_symlink():
                yield from _around(child.path, inside)
