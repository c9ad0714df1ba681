"""bubblewrap: the command gets its own mounts, processes and network."""

import os
import shutil
from pathlib import Path

from handrail.tools.sandbox.policy import Mode, Policy, Rules

_SWITCHES = {
    "kernel/apparmor_restrict_unprivileged_userns": "1",
    "kernel/unprivileged_userns_clone": "0",
    "user/max_user_namespaces": "0",
}
"""The kernel's settings that can forbid user namespaces, each with the value that does."""
_SYSCTL = Path("/proc/sys")
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv")


def wrap(policy: Policy) -> list[str]:
    if not (program := _program()):
        raise FileNotFoundError("it is not installed")
    line = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if policy.network:
        line.append("--share-net")
    if policy.confined:
        # With namespaces of its own, a command could get out from under the mounts.
        line += ["--unshare-user", "--disable-userns"]
    # A mount point can't be renamed.
    anchors: Rules = dict.fromkeys(policy.anchors(), "write")
    for path, mode in sorted((anchors | policy.rules).items()):
        line += ["--perms", "0444"] * (path in policy.locked and os.path.isdir(path))
        line += _mount(policy.source(path), path, mode, policy.confined)
        if path == "/":
            line += ["--dev", "/dev", "--proc", "/proc"]
    for link, target in policy.links.items():
        line += ["--symlink", target, link]
    # Only now, since a run's folders are mounted inside the hidden data folder.
    for path, mode in policy.rules.items():
        if mode == "hidden" and os.path.isdir(path):
            line += ["--remount-ro", path]
    # To root, the kernel's settings are writable without any capability.
    if os.getuid() == 0:
        line += ["--ro-bind", "/proc/sys", "/proc/sys"]
    return [*line, "--chdir", policy.workspace, "--"]


def remedy() -> str:
    """Why bubblewrap does not work on this Linux machine, and what makes it work."""
    if not (program := _program()):
        return "bubblewrap is not installed. Install the package `bubblewrap`."
    lead = "bubblewrap is installed, but can't make a user namespace"
    for name, forbidding in _SWITCHES.items():
        if os.access(path := _SYSCTL / name, os.R_OK) and path.read_text().strip() == forbidding:
            setting = name.replace("/", ".")
            if "apparmor" in name:
                profile = f"profile bwrap {program} flags=(unconfined) {{ userns, }}"
                return (
                    f"{lead}: AppArmor forbids it ({setting}). As root, put `abi <abi/4.0>, {profile}` in "
                    "/etc/apparmor.d/bwrap and run `systemctl reload apparmor`."
                )
            value = 10000 if "max" in name else 1
            return f"{lead}: {setting} is {forbidding}. Run `sudo sysctl -w {setting}={value}`."
    if any(map(os.path.exists, _CONTAINER_MARKS)):
        options = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))
        return f"{lead} in this container. Start the container with `{options}`."
    return "bubblewrap is installed, but fails to run a command. Check that this machine allows user namespaces."


def _program() -> str | None:
    # The system's copy comes first, because PATH often starts with a folder in the workspace, which commands can write.
    return shutil.which("bwrap", path="/usr/bin:/usr/local/bin") or shutil.which("bwrap")


def _mount(source: str, path: str, mode: Mode, strict: bool) -> list[str]:
    match mode:
        case "write":
            return ["--bind", source, path]
        case "read" | "protected":
            return ["--ro-bind" if strict else "--ro-bind-try", path, path]
        case "hidden" | "shared":
            return ["--tmpfs", path] if os.path.isdir(path) else ["--dev-bind", os.devnull, path]
