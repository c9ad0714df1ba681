"""What one command may touch, in terms that every sandbox understands."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from handrail.tools.paths import PROTECTED_NAMES

Mode = Literal["read", "write", "protected", "hidden", "shared"]
"""`protected` is read-only inside something writable. `shared` is where other programs keep sockets and scratch files:
a command does not see the machine's copy."""

Rules = dict[str, Mode]
"""A mode for each real path, of which the innermost decides. Paths are strings, for speed."""

RESOLVER_FILE = "/etc/resolv.conf"


@dataclass(frozen=True)
class Policy:
    workspace: str
    rules: Rules
    network: bool
    confined: bool = False
    """Whether it is for a user of a multi-user server. Only bubblewrap can enforce such a policy."""
    links: Mapping[str, str] = field(default_factory=dict)
    """Links to make where the machine's own are hidden, with their targets."""
    stand_ins: Mapping[str, str] = field(default_factory=dict)
    """Writable places at which another folder is mounted, with that folder. Only bubblewrap can do so."""
    locked: Collection[str] = ()
    """Hidden folders that must not look empty: git would take their files for deleted, and print them in a diff."""

    def source(self, path: str) -> str:
        """What is really there, for a path as the command sees it."""
        place = ruling_place(self.rules, path)
        return self.stand_ins[place] + path.removeprefix(place) if place in self.stand_ins else path

    def anchors(self) -> list[str]:
        """Writable folders above a guarded place. Renaming one would move the place from under its rule."""
        guarded = (
            path for path, mode in self.rules.items() if mode in ("hidden", "protected") or path == self.workspace
        )
        above = {folder for path in guarded for folder in folders_above(path)} - self.rules.keys()
        return sorted(folder for folder in above if mode_at(self.rules, folder) == "write" and os.path.isdir(folder))

    def reserved(self) -> list[str]:
        """`.git` and `.handrail`, if a command could make them where they are missing."""
        # A confined workspace has a lasting `.handrail`.
        places = [os.path.join(self.workspace, name) for name in ((".git",) if self.confined else PROTECTED_NAMES)]
        return [place for place in places if self.rules.get(place) == "protected"]


def folders_above(path: str) -> Iterator[str]:
    """The folders above a path, the nearest first."""
    while path != "/":
        yield (path := path.rpartition("/")[0] or "/")


def ruling_place(rules: Rules, path: str) -> str:
    while path not in rules:
        path = path.rpartition("/")[0] or "/"
    return path


def mode_at(rules: Rules, path: str) -> Mode:
    return rules[ruling_place(rules, path)]


def is_within(path: str, *folders: str) -> bool:
    """Whether `path` is one of the folders, or lies under one."""
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)
