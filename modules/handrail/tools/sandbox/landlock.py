"""Landlock: the kernel refuses whatever no rule allows. It needs no privilege and no other program.

A rule covers all that lies under its path, and there are no rules that deny. So a folder with something hidden inside
is allowed entry by entry, and a protected place inside a writable folder is not protected at all.
"""

import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from handrail.tools.sandbox.policy import Policy

_LAUNCHER = Path(__file__).with_name("landlock_launcher.py")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def wrap(policy: Policy) -> list[str]:
    library = importlib.util.find_spec("landlockpy")
    if not (library and library.origin):
        raise FileNotFoundError("the landlockpy package is not installed")
    unreadable = [Path("/dev"), *(path for path, mode in policy.rules.items() if mode in ("hidden", "shared"))]
    unwritable = [*unreadable, *(path for path, mode in policy.rules.items() if mode == "read")]
    grants = [f"write:{part}" for name in _DEVICES for part in _around(Path("/dev", name), unwritable)]
    for path, mode in policy.rules.items():
        if mode in ("read", "write"):
            grants += [f"read:{part}" for part in _around(path, unreadable)]
        if mode == "write":
            grants += [f"write:{part}" for part in _around(path, unwritable)]
    options = {"library": str(Path(library.origin).parent.parent), "network": policy.network}
    return [sys.executable, "-I", "-S", str(_LAUNCHER), json.dumps(options), *grants, "--"]


def _around(path: Path, holes: list[Path]) -> Iterator[Path]:
    """The fewest paths that cover `path` and none of the holes inside it."""
    inside = [hole for hole in holes if path in hole.parents]
    if not inside:
        yield path
    elif os.access(path, os.R_OK | os.X_OK):
        for child in path.iterdir():
            # A rule on a link would land on its target, which has rules of its own.
            if child not in inside and not child.is_symlink():
                yield from _around(child, inside)
