"""What Handrail asks of the keeper, and what it gets back."""

from typing import NamedTuple

NOT_STARTED = 126


class Overlay(NamedTuple):
    """A folder that commands seem to change, while their changes really go to a layer over it."""

    lower: str
    layer: str
    """The folder that holds the changes."""
    merged: str
    """Where the keeper shows the two together, for a sandbox to mount."""
    covers: tuple[str, ...] = ()
    """Read-only layers between the two, the highest first."""


class Guard(NamedTuple):
    """Git folders whose changes are undone after a command, where the sandbox can't prevent them."""

    repositories: list[str]
    folder: str
    """Holds their copy, and whatever an undo replaced."""
    allow_git: bool
    """The command may change what git itself keeps there, such as commits and branches, but no setting or hook."""


class Job(NamedTuple):
    line: list[str]
    environment: dict[str, str]
    folder: str
    temp: str
    """The keeper makes this folder and the placeholders, and removes them."""
    placeholders: tuple[str, ...] = ()
    stdin: bytes = b""
    caches: tuple[Overlay, ...] = ()
    """Overlays whose layers last, and which commands that run at the same time share."""
    scratch: Overlay | None = None
    """An overlay whose layer is removed when the command ends."""
    lent: tuple[Overlay, ...] = ()
    """Overlays for this command alone, which lend a view its environment and the user's caches. Their layers stay."""
    guard: Guard | None = None
    touch_log: str | None = None
    """Where the keeper notes that the command has ended: see `workspace/touches.py`."""
    traced: tuple[str, ...] | None = None
    """The folders in which the command's writes are logged too. With None, the log leaves them unknown."""


class JobResult(NamedTuple):
    status: int
    """The exit status, as a shell gives it."""
    unmountable: Overlay | None = None
    """An overlay that could not be mounted. The command was then not started."""
    discarded: tuple[str, ...] = ()
    """Some of the files that the command changed in the scratch layer."""
    notes: tuple[str, ...] = ()
