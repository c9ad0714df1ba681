"""The conversations that one server has open, and who is listening to each."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from handrail.hosts.workflows import Workflows
from handrail.runtime.projection import PublicEvent

_KEPT_OPEN = 16

Listener = Callable[[PublicEvent], None]


class Address(NamedTuple):
    conversation_id: str
    workspace: str


class Conversations:
    """Calls that overlap must share one `Workflows`, which is how it knows that one of them has gone stale."""

    def __init__(self, user: str) -> None:
        self._user = user
        self._open: dict[Address, tuple[Workflows, list[Listener]]] = {}

    @asynccontextmanager
    async def using(self, address: Address, listener: Listener = lambda _: None) -> AsyncIterator[Workflows]:
        # Putting it back last keeps them in order of use.
        self._open[address] = self._open.pop(address) if address in self._open else self._connect(address)
        workflows, listeners = self._open[address]
        listeners.append(listener)
        try:
            idle = [known for known, (_, users) in self._open.items() if not users]
            if len(idle) > _KEPT_OPEN:
                await self._open.pop(idle[0])[0].aclose()
            yield workflows
        finally:
            listeners.remove(listener)

    async def aclose(self) -> None:
        while self._open:
            await self._open.popitem()[1][0].aclose()

    def _connect(self, address: Address) -> tuple[Workflows, list[Listener]]:
        listeners: list[Listener] = []

        def tell(event: PublicEvent) -> None:
            for listener in listeners:
                listener(event)

        workflows = Workflows(
            address.workspace,
            conversation_id=address.conversation_id,
            host="mcp",
            lend=["run_command"],
            on_event=tell,
            user=self._user,
        )
        return workflows, listeners
