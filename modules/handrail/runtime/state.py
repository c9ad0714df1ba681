"""Where a conversation stands, folded from its log: the whole state for its writer, and shorter forms for others."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

from handrail.authoring.planning.plan import Plans
from handrail.base.events import MAIN, Claimed, Event, ModelUsed, SecretKept, TurnEnded, TurnStarted, Usage
from handrail.base.files import replace_file
from handrail.base.requests import Requests
from handrail.base.text import one_line
from handrail.base.values import Value
from handrail.chat.events import CallFinished, HostJoined, HostTold, MessageAdded, Replied
from handrail.chat.thread import ReplyStatus, Thread, Threads
from handrail.run.events import Addressed, Reason, RunEnded, RunStarted
from handrail.run.fold import WITHIN_RUN, Runs
from handrail.run.snapshot import Snapshot, take_snapshot
from handrail.run.state import Run
from handrail.run.wording import stage_label
from handrail.runtime.projection import timestamp
from handrail.runtime.worktrees import Commits
from handrail.stages.artifacts import artifacts_in, folder_of
from handrail.stages.instructions import InstructionLog
from handrail.store.catalogue import Listing
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.worktree import worktree_of

_ARTIFACTS_LISTED = 500
_ENGINE_STEP_SECONDS = 0.25
"""The engine may do thousands of stages in a second, so the file follows those at intervals, which grow with it."""

_log = logging.getLogger(__name__)


class Summary:
    """It holds no messages, so it stays small however long the log is."""

    def __init__(self, listing: Listing, home: Path) -> None:
        self.id = listing.id
        self.workspace = listing.workspace
        self.owner = listing.owner
        self.seq = 0
        self.title = ""
        """Its first message."""
        self.in_turn = False
        self.served = False
        """Whether its last writer was a server."""
        self.host: HostJoined | None = None
        self.requests = Requests()
        self.runs = Runs()
        self.plans = Plans(listing.id)
        self.exchange = ReplyStatus()
        self.usage = Usage()
        self.started_with: dict[str, str] = {}
        """The runs that a command with a key began, by that key."""
        worktree = worktree_of(home, listing.workspace)
        self.commits = Commits(worktree) if worktree and worktree.id == listing.id else None
        """None unless it has a worktree of its own."""
        self._keyed = (0, "")
        self._home = home
        self._open_calls = 0

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self._home, self.workspace, holder=self.id, confined=self.owner is not None)

    @property
    def has_work(self) -> bool:
        if self.commits and self.commits.is_due(self.runs.current):
            return True
        run = self.runs.live
        return self.turn_has_work or bool(self.plans.open or (run and (run.engine_has_work or run.is_due(time.time()))))

    @property
    def turn_has_work(self) -> bool:
        """Whether Handrail has work in the chat's turn. In a host's turn, that is only to finish a tool call."""
        return bool(self._open_calls if self.host else self.in_turn or self.turn_is_due) and not self.requests.own

    @property
    def turn_is_due(self) -> bool:
        run = self.runs.current
        return run is not None and (run.chat is not None if run.live else run.owes_turn)

    @property
    def wake_at(self) -> float | None:
        return run.wake_at if (run := self.runs.current) else None

    def apply(self, events: Sequence[Event]) -> None:
        if folded := self.runs.apply_cached(events):
            self.seq = events[folded - 1].seq
        for event in events[folded:]:
            if isinstance(event.fact, WITHIN_RUN):
                self.seq = event.seq
                self.runs.apply(event)
            else:
                self._fold(event)

    def _fold(self, event: Event) -> None:
        self.seq, fact = event.seq, event.fact
        self.requests.apply(event)
        self.runs.apply(event)
        self.plans.apply(event)
        self.exchange.apply(event)
        if self.commits:
            self.commits.apply(event)
        if isinstance(fact, RunStarted):
            self.exchange.run_started(event.seq)
        if isinstance(fact, MessageAdded) and fact.key:
            self._keyed = (event.seq, fact.key)
        match fact:
            case RunStarted() if self._keyed[0] == event.seq - 1:
                self.started_with[self._keyed[1]] = fact.run_id
            case ModelUsed():
                self.usage += fact.usage
            case TurnStarted() | TurnEnded():
                self.in_turn = isinstance(fact, TurnStarted)
            case Replied() if fact.thread == MAIN:
                self._open_calls = len(fact.message.calls)
            case CallFinished() if fact.thread == MAIN:
                self._open_calls -= 1
            case HostJoined():
                self.host = fact
            case Claimed():
                self.served = fact.served
            case MessageAdded() if not self.title and fact.message.origin == "user":
                self.title = _title(fact.shown or " ".join(file.name for file in fact.attachments))

    def snapshot(self, *, busy: bool, earlier: Run | None = None) -> Snapshot:
        run = earlier or self.runs.current
        snapshot = take_snapshot(self.id, self.seq, run, () if earlier else self.requests.open.values(), self.usage)
        artifacts = tuple(islice(artifacts_in(folder_of(self._home, run)), _ARTIFACTS_LISTED)) if run else ()
        host = self.host.host if self.host else None
        worktree = self.commits and self.commits.view(self.runs.current)
        return snapshot.model_copy(update={"busy": busy, "artifacts": artifacts, "host": host, "worktree": worktree})


def _title(message: str) -> str:
    words = re.sub(r"[\x00-\x1f\x7f]", " ", message[:1000]).strip().removeprefix("/plan ")
    start = r"""^/workflow\s+(\S+)(?: --tests (?:'[^']*'|"'"|[^\s'"])+)?(\s+)?"""
    return one_line(re.sub(start, lambda it: it[1] + (": " if it[2] else ""), words.strip()), 80)


class Watcher:
    """Override the methods that you need. They run inside the conversation's work, so they must be quick."""

    def on_events(self, state: "State", events: list[Event]) -> None:
        """Called after the events are on disk and folded into the state."""

    def on_draft(self, thread: str, text: str) -> None:
        """Called with the text so far of the reply that is being written on a thread."""


class State(Summary):
    """The summary, and the messages of every thread."""

    def __init__(self, listing: Listing, home: Path) -> None:
        super().__init__(listing, home)
        self.threads = Threads()
        self.instructions = InstructionLog()
        self.message_keys: set[str] = set()
        self.told = 0
        """How many of the main thread's messages a host has been given."""
        self.kept_secrets: list[SecretKept] = []
        self.drafts: dict[str, str] = {}
        """The replies that are being written, by thread. They are not logged."""
        self.draft_watchers: list[Callable[[str, str], None]] = []
        self.taken: int | None = None
        """The inbox item that the latest commit settled."""

    @property
    def main(self) -> Thread:
        return self.threads[MAIN]

    def on_commit(self, events: list[Event], taken: int | None) -> None:
        """Fold what the journal has appended."""
        self.apply(events)
        self.taken = taken
        for event in events if self.drafts else ():
            drop_drafts(self.drafts, event)

    def on_draft(self, thread: str, text: str) -> None:
        self.drafts[thread] = text
        for watcher in self.draft_watchers:
            watcher(thread, text)

    def _fold(self, event: Event) -> None:
        super()._fold(event)
        self.threads.apply(event)
        self.instructions.apply(event)
        if isinstance(event.fact, MessageAdded | Addressed) and event.fact.key:
            self.message_keys.add(event.fact.key)
        elif isinstance(event.fact, HostTold):
            self.told = event.fact.messages
        elif isinstance(event.fact, SecretKept):
            self.kept_secrets.append(event.fact)


def drop_drafts(drafts: dict[str, str], event: Event) -> None:
    """Remove the drafts that the event has finished, and those that nobody will finish now."""
    match event.fact:
        case Replied(thread=thread):
            drafts.pop(thread, None)
        case TurnEnded():
            drafts.pop(MAIN, None)
        case RunEnded():
            for thread in drafts.keys() - {MAIN}:
                del drafts[thread]


# One line's worth, for lists. The last writer leaves it, so a list need not fold every log.
class Digest(Value):
    conversation_id: str
    title: str = ""
    workspace: str = ""
    updated_at: str = ""
    run_id: str | None = None
    workflow: str | None = None
    stage: str | None = None
    stage_name: str | None = None
    status: Literal["none", "running", "waiting", "done", "stopped", "failed"] = "none"
    reason: Reason | None = None
    detail: str | None = None
    waiting: bool = False
    """Whether it waits for a person, with or without a run."""
    busy: bool = False
    host: str | None = None
    served: bool = False
    """A server worked on it last."""
    unfinished: bool = False
    """It has work that could go on. If it is not busy too, that work was cut short."""
    wake_at: float | None = None

    def as_of(self, listing: Listing, *, busy: bool) -> "Digest":
        now = {"workspace": str(listing.workspace), "updated_at": timestamp(listing.updated_at), "busy": busy}
        return self.model_copy(update=now | {"conversation_id": listing.id, "title": listing.title or self.title})


def digest_of(state: Summary) -> Digest:
    run = state.runs.current
    visit = run.visit if run and run.active else None
    return Digest(
        conversation_id=state.id,
        title=state.title or (run.workflow.name if run else ""),
        host=state.host.host if state.host else None,
        run_id=run.id if run else None,
        workflow=run.workflow.name if run else None,
        stage=visit.stage.id if visit else None,
        stage_name=stage_label(visit.workflow, visit.stage.name) if visit else None,
        status=run.status if run else "none",
        reason=run.end.reason if run and run.end else None,
        detail=run.end.detail if run and run.end else None,
        waiting=bool(state.requests.open),
        served=state.served,
        unfinished=state.has_work,
        wake_at=state.wake_at,
    )


def snapshot_file(home: Path, conversation_id: str) -> Path:
    return home / "workflow_states" / f"{conversation_id}.json"


class SnapshotFile:
    """Shows people and scripts where the run stands. Nothing reads it back, so a failed write stops nothing."""

    def __init__(self, state: State, home: Path) -> None:
        self._state = state
        self._path = snapshot_file(home, state.id)
        self._written: tuple[object, object] = (None, None)
        self._rest_until = 0.0
        self._later: asyncio.TimerHandle | None = None

    def write(self, *, busy: bool) -> None:
        run = self._state.runs.current
        progress = run and (run.id, run.status, run.moved_seq, busy), run and (run.spent.steps, len(run.history))
        if progress == self._written:
            return
        began = time.monotonic()
        if progress[0] == self._written[0] and began < self._rest_until:
            self._later = self._later or asyncio.get_running_loop().call_later(self._rest_until - began, self._catch_up)
            return
        if self._later:
            self._later.cancel()
        self._later = None
        try:
            replace_file(self._path, self._state.snapshot(busy=busy).model_dump_json(indent=2) + "\n")
            rest = max(_ENGINE_STEP_SECONDS, 50 * (time.monotonic() - began))
            self._written, self._rest_until = progress, time.monotonic() + rest
        except OSError as error:
            _log.warning("Can't write %s: %s", self._path, error)

    def _catch_up(self) -> None:
        self._rest_until = 0.0
        self.write(busy=True)
