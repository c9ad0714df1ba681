"""Telling the outside what a held conversation is doing."""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path

from handrail.base.events import MAIN, Event, TurnEnded
from handrail.base.files import replace_file
from handrail.chat.events import Replied
from handrail.run.events import RunEnded
from handrail.runtime.state import State

_ENGINE_STEP_SECONDS = 0.25
"""The engine may do thousands of stages in a second, so the file follows those at intervals, which grow with it."""

_log = logging.getLogger(__name__)


def snapshot_file(home: Path, conversation_id: str) -> Path:
    return home / "workflow_states" / f"{conversation_id}.json"


def drop_drafts(drafts: dict[str, str], event: Event) -> None:
    """Those that the event has finished, or that nobody will finish now."""
    match event.fact:
        case Replied(thread=thread):
            drafts.pop(thread, None)
        case TurnEnded():
            drafts.pop(MAIN, None)
        case RunEnded():
            for thread in drafts.keys() - {MAIN}:
                del drafts[thread]


class Watcher:
    """Override what you want to hear of. They run inside the work, so they must be quick."""

    def on_events(self, state: State, events: list[Event]) -> None:
        """After they are on disk and folded."""

    def on_draft(self, thread: str, text: str) -> None:
        """The reply that is being written on a thread, so far."""

    def on_taken(self, number: int) -> None:
        """An inbox item is settled, by the events that were told just before."""


class Feed:
    """Takes each commit to the state, the snapshot file and the watcher."""

    def __init__(
        self, state: State, watcher: Watcher, home: Path, trace: Callable[[list[Event]], None] | None = None
    ) -> None:
        self.drafts: dict[str, str] = {}
        self._state = state
        self._trace = trace
        self.watcher = watcher
        self.share: Callable[[], None] = lambda: None
        """Lets other processes see the drafts."""
        self._path = snapshot_file(home, state.id)
        self.wake_up = asyncio.Event()
        """Set by each commit."""
        self._written: tuple[object, object] = (None, None)
        self._rest_until = 0.0
        self._later: asyncio.TimerHandle | None = None

    def on_commit(self, events: list[Event], taken: int | None) -> None:
        self._state.apply(events)
        self.wake_up.set()
        if self._trace:
            self._trace(events)
        for event in events:
            drop_drafts(self.drafts, event)
        if self.drafts:
            self.share()
        self.write_snapshot(busy=True)
        try:
            self.watcher.on_events(self._state, events)
            if taken is not None:
                self.watcher.on_taken(taken)
        except Exception:
            _log.exception("A watcher failed")

    def on_draft(self, thread: str, text: str) -> None:
        self.drafts[thread] = text
        self.share()
        self.watcher.on_draft(thread, text)

    def write_snapshot(self, *, busy: bool) -> None:
        """For people and scripts. Nothing reads it back, so a failure to write it stops nothing."""
        run = self._state.runs.current
        standing = run and (run.id, run.status, run.moved_seq, busy), run and (run.spent.steps, len(run.history))
        if standing == self._written:
            return
        began = time.monotonic()
        if standing[0] == self._written[0] and began < self._rest_until:
            self._later = self._later or asyncio.get_running_loop().call_later(self._rest_until - began, self._catch_up)
            return
        if self._later:
            self._later.cancel()
        self._later = None
        try:
            replace_file(self._path, self._state.snapshot(busy=busy).model_dump_json(indent=2) + "\n")
            rest = max(_ENGINE_STEP_SECONDS, 50 * (time.monotonic() - began))
            self._written, self._rest_until = standing, time.monotonic() + rest
        except OSError as error:
            _log.warning("Can't write %s: %s", self._path, error)

    def _catch_up(self) -> None:
        self._rest_until = 0.0
        self.write_snapshot(busy=True)
