"""All that a conversation's writer knows: where it stands, and its threads."""

from pathlib import Path

from handrail.base.events import MAIN, Event, SecretKept
from handrail.chat.events import MessageAdded
from handrail.chat.host_events import HostTold
from handrail.chat.thread import Thread, Threads
from handrail.run.events import Addressed
from handrail.runtime.summary import Summary
from handrail.stages.instructions.log import InstructionLog
from handrail.store.catalogue import Listing


class State(Summary):
    def __init__(self, listing: Listing, home: Path) -> None:
        super().__init__(listing, home)
        self.threads = Threads()
        self.instructions = InstructionLog()
        self.message_keys: set[str] = set()
        self.told = 0
        self.kept_secrets: list[SecretKept] = []

    @property
    def main(self) -> Thread:
        return self.threads[MAIN]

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
