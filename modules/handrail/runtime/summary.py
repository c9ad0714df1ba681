"""Where a conversation stands, folded from its log. It holds no messages, so it stays small however long the log is."""

import re
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from handrail.authoring.planning.fold import Plans
from handrail.base.events import MAIN, Claimed, Event, ModelUsed, TurnEnded, TurnStarted, Usage
from handrail.base.requests import Requests
from handrail.base.text import one_line
from handrail.chat.events import CallFinished, HostJoined, MessageAdded, Replied
from handrail.chat.reply_status import ReplyStatus
from handrail.run.events import RunStarted
from handrail.run.fold import WITHIN_RUN, Runs
from handrail.run.snapshot import Snapshot, take_snapshot
from handrail.run.state import Run
from handrail.stages.artifacts import artifacts_in, folder_of
from handrail.store.catalogue import Listing

_ARTIFACTS_LISTED = 500


class Summary:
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
        self._keyed = (0, "")
        self._home = home
        self._open_calls = 0

    @property
    def has_work(self) -> bool:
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
        return snapshot.model_copy(update={"busy": busy, "artifacts": artifacts, "host": host})


def _title(message: str) -> str:
    words = re.sub(r"[\x00-\x1f\x7f]", " ", message[:1000]).strip().removeprefix("/plan ")
    return one_line(re.sub(r"^/workflow\s+(\S+)(\s+)?", lambda it: it[1] + (": " if it[2] else ""), words.strip()), 80)
