"""The writer's end of one conversation's log."""

import asyncio
import time
from collections.abc import Callable, Sequence

from handrail.base.events import Event, Fact
from handrail.store.codec import encode
from handrail.store.store import Store


class Journal:
    def __init__(
        self, store: Store, conversation_id: str, seq: int, on_commit: Callable[[list[Event], int | None], None]
    ) -> None:
        """`on_commit` is told of the events, and of the inbox item that they settled."""
        self.conversation_id = conversation_id
        self.secrets: dict[str, str] = {}
        """Values that are masked in everything logged, by name."""
        self._store = store
        self._seq = seq
        self._on_commit = on_commit
        self._turn = asyncio.Lock()

    async def commit(self, *facts: Fact, taken: int | None = None) -> None:
        await self.decide(lambda: facts, taken=taken)

    async def decide(self, decision: Callable[[], Sequence[Fact]], *, taken: int | None = None) -> None:
        """Decide, append and fold, with no other commit in between. `taken` is the inbox item that this settles.

        Once begun it finishes even if the caller is cancelled, so the state in memory always matches the log.
        """
        await asyncio.shield(self._commit(decision, taken))

    async def settled(self) -> None:
        """Wait for commits whose callers were cancelled."""
        await self.commit()

    async def _commit(self, decision: Callable[[], Sequence[Fact]], taken: int | None) -> None:
        async with self._turn:
            now = time.time()
            entries = [encode(seq, now, fact, self.secrets) for seq, fact in enumerate(decision(), self._seq + 1)]
            if entries or taken is not None:
                await self._store.append(self.conversation_id, [row for _, row in entries], taken)
                self._seq += len(entries)
                self._on_commit([event for event, _ in entries], taken)
            if any(event.fact.INTENT for event, _ in entries):
                await self._store.leases.confirm(self.conversation_id)
