"""What one command may touch, in terms that every sandbox understands."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from handrail.tools.places import PROTECTED_NAMES, git_folders, hidden_places, protected_places, real
from handrail.tools.tool import Access

Mode = Literal["read", "write", "protected", "hidden", "shared"]
"""`protected` is read-only inside something writable. `shared` is where other programs keep sockets and scratch files:
a command does not see the machine's copy."""

SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run", "/var/run")
RESOLVER_FILE = "/etc/resolv.conf"


@dataclass(frozen=True)
class Policy:
    workspace: Path
    rules: Mapping[Path, Mode]
    """Real paths, outer ones first. The innermost rule over a path decides."""
    network: bool
    confined: bool = False
    """Only bubblewrap can enforce such a policy."""
    links: Mapping[Path, Path] = field(default_factory=dict)
    """Links to make where the machine's own are hidden, with their targets."""

    def mode(self, path: Path) -> Mode:
        return _mode(self.rules, path)

    def anchors(self) -> list[Path]:
        """Writable folders above a guarded place. Renaming one would move the place from under its rule."""
        above = {folder for path, mode in self.rules.items() if mode != "write" for folder in path.parents}
        return sorted(folder for folder in above if self.mode(folder) == "write" and os.path.isdir(folder))

    def reserved(self) -> list[Path]:
        """`.git` and `.handrail`, if a command could make them where they are missing."""
        # A confined workspace has a lasting `.handrail`.
        places = [self.workspace / name for name in ((".git",) if self.confined else PROTECTED_NAMES)]
        return [place for place in places if self.rules.get(place) == "protected"]


def command_policy(
    access: Access, data_folder: Path, temp: Path, *, network: bool, hidden: Iterable[Path] = ()
) -> Policy:
    workspace = real(access.workspace)
    shared = [*SHARED_FOLDERS, *filter(None, [os.environ.get("XDG_RUNTIME_DIR")])]
    rules: dict[Path, Mode] = {Path("/"): "read"}
    rules |= {real(folder): "shared" for folder in shared if os.path.isdir(folder)}
    rules[workspace] = "write" if access.write_workspace else "read"
    rules |= {place: "hidden" for place in hidden_places(data_folder) if os.path.exists(place)}
    for place in sorted(map(real, hidden)):
        if os.path.exists(place) and _mode(rules, place) != "hidden":
            rules[place] = "hidden"
    rules[temp] = "write"
    if access.run_dir:
        rules[real(access.run_dir)] = "write" if access.write_run_dir else "read"
    if access.workflow_dir:
        rules[real(access.workflow_dir)] = "read"
    # The workspace's own files suggest some of these places, so neither loop may ever open up a hidden one.
    for place in protected_places(workspace):
        if _mode(rules, place) == "write":
            rules[place] = "protected"
    for place in map(real, _needed(workspace, network)):
        if place not in rules and _mode(rules, place) == "shared" and os.path.exists(place):
            rules[place] = "read"
    return Policy(workspace, dict(sorted(rules.items())), network)


def _mode(rules: Mapping[Path, Mode], path: Path) -> Mode:
    return next(rules[place] for place in (path, *path.parents) if place in rules)


def _needed(workspace: Path, network: bool) -> Iterator[Path]:
    """What a project needs to read even when it lies in a shared folder: its repository, its programs and DNS."""
    for folder in (workspace, *workspace.parents):
        if os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git/HEAD"):
            yield folder
            yield from git_folders(folder)
            break
    programs = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    environments = [workspace / ".venv", workspace / "venv", *(folder.parent for folder in programs)]
    yield from (folder for folder in environments if os.path.isfile(folder / "pyvenv.cfg"))
    yield from (folder for folder in programs if not folder.is_relative_to(workspace))
    yield from (Path(sys.prefix), Path(sys.base_prefix))
    if network:
        yield Path(RESOLVER_FILE)
