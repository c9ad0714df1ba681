"""Which sandbox to use. One counts as present only when it has run a command."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from handrail.base.errors import UsageError
from handrail.base.text import one_line
from handrail.tools.sandbox import bubblewrap, landlock, seatbelt
from handrail.tools.sandbox.policy import Policy


@dataclass(frozen=True)
class Sandbox:
    name: str
    platform: str
    wrap: Callable[[Policy], list[str]]
    """The arguments that go before the command's own."""
    mounts: bool = False
    """Whether it works by mounting. Then it can show one folder at another's path, but can protect only what exists."""
    protects_inside: bool = True
    """Whether it can keep a folder read-only inside a writable one."""


BUBBLEWRAP = Sandbox("bubblewrap", "linux", bubblewrap.wrap, mounts=True)
SANDBOXES = (
    BUBBLEWRAP,
    Sandbox("landlock", "linux", landlock.wrap, protects_inside=False),
    Sandbox("seatbelt", "darwin", seatbelt.wrap),
)


def choose(setting: str) -> Sandbox | None:
    if setting == "auto":
        return next((sandbox for sandbox in SANDBOXES if not _fault(sandbox)), None)
    named = next((sandbox for sandbox in SANDBOXES if sandbox.name == setting), None)
    if named and (fault := _fault(named)):
        raise UsageError(
            f"The settings ask for the {setting} sandbox, which does not work here: {fault}. "
            f"{bubblewrap.remedy() if named.mounts else 'Mend that.'} Or set `sandbox` (HANDRAIL_SANDBOX) to auto."
        )
    return named


def upgrade_advice(setting: str) -> str:
    """What keeps this machine from its best sandbox, and the remedy. For when a weaker one is in use, or none."""
    if setting != "auto":
        return f"The `sandbox` setting is {setting}; set it to auto."
    return bubblewrap.remedy() if sys.platform == "linux" else "Only Linux and macOS have a sandbox."


def confinement_fault(setting: str) -> str | None:
    """Why users of a multi-user server can't have commands. Landlock won't do: chmod and sockets get through it."""
    if setting not in ("auto", BUBBLEWRAP.name):
        return f"they need bubblewrap, and the `sandbox` setting is {setting}"
    fault = _fault(BUBBLEWRAP, confined=True)
    return f"they need bubblewrap 0.8 or later, which does not work here: {fault}" if fault else None


def _fault(sandbox: Sandbox, *, confined: bool = False) -> str | None:
    if sys.platform != sandbox.platform:
        return "it is for another operating system"
    root = "/"
    try:
        line = [*sandbox.wrap(Policy(root, {root: "read"}, network=False, confined=confined)), "/bin/sh", "-c", ":"]
        trial = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, env={}, cwd=root, timeout=20)
    except subprocess.TimeoutExpired:
        return "a trial command did not finish"
    except OSError as error:
        return str(error)
    if trial.returncode == 0:
        return None
    return one_line(trial.stderr.decode(errors="replace"), 300).rstrip(".") or f"exit status {trial.returncode}"
