"""What a conversation has done to files, call by call, and how much of that has been taken back."""

from dataclasses import dataclass, replace
from typing import Literal

from handrail.base.events import Claimed, Event, Fact, TurnStarted
from handrail.base.test_results import Names
from handrail.run.events import RunEnded

Author = Literal["agent", "stage", "check", "host"]
Cause = Literal["undo", "feedback", "restart", "cancel"]
NAMES_LOGGED = 100


class FileFact(Fact):
    run_id: str | None = None


class FilesChanged(FileFact):
    """One call changed files. Names are as people are shown them; the exact ones are among the checkpoints."""

    TYPE = "files_changed"
    id: str
    key: str = ""
    """The key of the tool call, if an agent made it."""
    change: str
    """Names the stored list of its changes."""
    visit: str | None = None
    stage: str | None = None
    by: Author = "agent"
    files: tuple[str, ...] = ()
    """The first few of the `count` files that it changed."""
    count: int = 0
    only_folders: bool = False
    """It changed no file, but made or removed folders."""
    uncovered: tuple[str, ...] = ()
    """What it wrote that no checkpoint holds."""
    outside: str | None = None
    """What it may have done beyond the workspace, which no undo takes back."""
    unsure: tuple[str, ...] = ()
    """It was cut short, and someone else may have changed these before Handrail could look."""
    moved: tuple[str, ...] = ()
    """These may be ignored files under a new name, of which there is no other copy."""
    hidden: str | None = None
    """Names the stored list of the files that it made git ignore."""

    @property
    def can_be_undone(self) -> bool:
        return bool(self.count) or self.only_folders


class CallUntraced(FileFact):
    """A call has run whose writes were not traced, so it may have changed what no checkpoint holds.

    It is logged only in a run that has passed a check, which may then have to run again.
    """

    TYPE = "call_untraced"
    visit: str | None = None


class FilesUndone(FileFact):
    """The changes of those calls were taken back, or with `redo` put back."""

    TYPE = "files_undone"
    id: str
    calls: tuple[str, ...]
    change: str
    """Names the stored list of what this did to the files."""
    cause: Cause = "undo"
    redo: bool = False
    visits: tuple[str, ...] = ()
    """The finished ones whose work a person has undone. They must be done again before the run can go on."""
    files: tuple[str, ...] = ()
    count: int = 0
    kept: tuple[str, ...] = ()
    """The files that were left as they are."""


class WorkspaceTooLarge(FileFact):
    """Checkpoints leave the workspace out. It is logged once for each run, and once for the chat outside runs."""

    TYPE = "workspace_too_large"
    reason: str

    @property
    def text(self) -> str:
        return (
            f"This workspace is too large for checkpoints: {self.reason}. So a reviewer gets no diff of it, no gate "
            "can tell that its files moved, and what commands change there can't be undone. Edits by the file tools "
            "still can. Work in a project's own folder, or list what is large in .gitignore."
        )


class RunBeganOn(FileFact):
    """The files just before a run's first stage that could change any. A revision has those of the first run."""

    TYPE = "run_began_on"
    checkpoint: str
    base: str | None = None
    """The commit that was checked out."""
    folder: str = "."
    """The workspace's place in its repository."""


class RunEndedOn(FileFact):
    """The files with which a run was done. It also has what a receipt could not find out later."""

    TYPE = "run_ended_on"
    checkpoint: str
    added: Names = Names()
    changed: Names = Names()
    deleted: Names = Names()
    """With `added` and `changed`: how the workspace differs from the run's start, whoever made it so."""
    equivalent: tuple[str, ...] = ()
    """Earlier checkpoints of its gates, from which it differs only by new files in `$RUN_DIR`."""
    large: dict[str, str] = {}
    """Git's id for each file that is too large to store, by the id that the checkpoint has for it."""
    submodules: dict[str, str] = {}
    """The commit of each."""
    sandbox: str | None = None
    """What confined its commands, or `none`. None if it ran no command."""


@dataclass(frozen=True)
class Recorded:
    fact: FilesChanged
    seq: int
    turn: int
    only: frozenset[str] | None = None
    """The files for which it still stands, after an undo that kept them. None: all."""
    undone_seq: int = 0
    """The event that took it back."""

    @property
    def stands(self) -> bool:
        return self.only is None or bool(self.only)


class ChangeLog:
    def __init__(self) -> None:
        self.all: dict[str, Recorded] = {}
        """By id, oldest first."""
        self.undone: list[tuple[FilesUndone, list[Recorded]]] = []
        """What a redo can put back, the latest last, each with its calls as they stood."""
        self.undo_ids: set[str] = set()
        self.too_large: dict[str | None, str] = {}
        """Why the workspace was too large for checkpoints, by run."""
        self.unseen: list[tuple[int, str | None]] = []
        """The event and the visit of each call, other than a check, that may have written what no checkpoint holds."""
        self.began_on: dict[str | None, RunBeganOn] = {}
        self.ended_on: dict[str | None, RunEndedOn] = {}
        self.just_done: tuple[str, int] | None = None
        """A run that this writer saw done, whose files are yet to be logged, and the event that ended it."""
        self.changed_seq = 0
        """The latest event that changed files or took changes back."""
        self.turn = 0
        self._unrecorded_until = 0
        self._records = True

    def note_intent(self, seq: int) -> None:
        """A call or an effect is about to run."""
        if not self._records:
            self._unrecorded_until = seq

    def is_partial(self, since: int) -> bool:
        """Whether a writer that recorded no changes has worked since that event."""
        return self._unrecorded_until > since

    @property
    def standing(self) -> list[FilesChanged]:
        return [it.fact for it in self.all.values() if it.stands]

    def apply(self, event: Event) -> None:
        match fact := event.fact:
            case Claimed():
                self._records, self.just_done = fact.records_changes, None
            case RunBeganOn():
                self.began_on[fact.run_id] = fact
            case RunEnded(status="done"):
                self.just_done = fact.run_id, event.seq
            case RunEndedOn():
                self.ended_on[fact.run_id], self.just_done = fact, None
            case TurnStarted():
                self.turn += 1
            case FilesChanged():
                self.all[fact.id], self.changed_seq = Recorded(fact, event.seq, self.turn), event.seq
                if fact.uncovered and fact.by != "check":
                    self.unseen.append((event.seq, fact.visit))
            case CallUntraced():
                self.unseen.append((event.seq, fact.visit))
            case WorkspaceTooLarge():
                self.too_large[fact.run_id] = fact.reason
            case FilesUndone():
                self.undo_ids.add(fact.id)
                self.changed_seq = event.seq
                self.all |= {
                    it.fact.id: it for it in (self.undone.pop()[1] if fact.redo else self._undo(fact, event.seq))
                }

    def _undo(self, fact: FilesUndone, seq: int) -> list[Recorded]:
        calls = [self.all[name] for name in fact.calls]
        if fact.cause != "cancel":
            self.undone.append((fact, calls))
        return [replace(it, only=_kept_of(it, frozenset(fact.kept)), undone_seq=seq) for it in calls]


def _kept_of(call: Recorded, kept: frozenset[str]) -> frozenset[str]:
    if call.only is not None:
        return kept & call.only
    return kept.intersection(call.fact.files) if call.fact.count <= len(call.fact.files) else kept
