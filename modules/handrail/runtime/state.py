"""The state that a conversation's writer keeps, and what may watch it."""

from collections.abc import Callable
from pathlib import Path

from handrail.base.events import MAIN, Event, SecretKept, TurnEnded
from handrail.chat.events import HostTold, MessageAdded, Replied
from handrail.chat.thread import Thread, Threads
from handrail.run.events import Addressed, RunEnded
from handrail.runtime.summary import Summary
from handrail.stages.instructions.log import InstructionLog
from handrail.store.catalogue import Listing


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
