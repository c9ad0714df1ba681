"""bubblewrap: the command gets its own mounts, processes and network."""

import os
import shutil
from pathlib import Path

from handrail.tools.sandbox.policy import Mode, Policy


def wrap(policy: Policy) -> list[str]:
    # The system's copy comes first, because PATH often starts with a folder in the workspace, which commands can write.
    program = shutil.which("bwrap", path="/usr/bin:/usr/local/bin") or shutil.which("bwrap")
    if not program:
        raise FileNotFoundError("bwrap is not installed")
    line = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if policy.network:
        line.append("--share-net")
    if policy.confined:
        # With namespaces of its own, a command could get out from under the mounts.
        line += ["--unshare-user", "--disable-userns"]
    # A mount point can't be renamed.
    anchors: dict[Path, Mode] = dict.fromkeys(policy.anchors(), "write")
    for path, mode in sorted({**anchors, **policy.rules}.items()):
        line += _mount(str(path), mode, policy.confined)
        if path == path.parent:
            line += ["--dev", "/dev", "--proc", "/proc"]
    for link, target in policy.links.items():
        line += ["--symlink", str(target), str(link)]
    # Only now, since a run's folders are mounted inside the hidden data folder.
    for path, mode in policy.rules.items():
        if mode == "hidden" and path.is_dir():
            line += ["--remount-ro", str(path)]
    # To root, the kernel's settings are writable without any capability.
    line += ["--ro-bind", "/proc/sys", "/proc/sys"]
    return [*line, "--chdir", str(policy.workspace), "--"]


def _mount(path: str, mode: Mode, strict: bool) -> list[str]:
    match mode:
        case "write":
            return ["--bind", path, path]
        case "read" | "protected":
            return ["--ro-bind" if strict else "--ro-bind-try", path, path]
        case "hidden" | "shared":
            return ["--tmpfs", path] if os.path.isdir(path) else ["--dev-bind", os.devnull, path]
