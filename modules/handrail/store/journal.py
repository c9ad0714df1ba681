"""The writer's end of one conversation's log."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from handrail.base.errors import HandrailError
from handrail.base.events import Event, Fact
from handrail.store.codec import encode
from handrail.store.store import Store

_log = logging.getLogger(__name__)


class Journal:
    def __init__(
        self, store: Store, conversation_id: str, seq: int, on_commit: Callable[[list[Event], int | None], None]
    ) -> None:
        """`on_commit` is told of the events, and of the inbox item that they settled."""
        self.conversation_id = conversation_id
        self.secrets: dict[str, str] = {}
        """Values that are masked in everything logged, by name."""
        self.seq = seq
        """Of the log's last event."""
        self._store = store
        self._on_commit = on_commit
        self._turn = asyncio.Lock()
        self._stamp: float | None = None

    @property
    def now(self) -> float:
        """Within a decision, the very time that its events will bear, so that the log alone can repeat it."""
        return self._stamp or time.time()

    async def commit(self, *facts: Fact, taken: int | None = None) -> None:
        await self.decide(lambda: facts, taken=taken)

    async def decide(self, decision: Callable[[], Sequence[Fact]], *, taken: int | None = None) -> None:
        """Decide, append and fold, with no other commit in between. `taken` is the inbox item that this settles.

        Once begun it finishes even if the caller is cancelled, so the state in memory always matches the log.
        """
        commit = asyncio.create_task(self._commit(decision, taken))
        try:
            await asyncio.shield(commit)
        except asyncio.CancelledError:
            commit.add_done_callback(_log_any_bug)
            raise

    async def settled(self) -> None:
        """Wait for commits whose callers were cancelled."""
        await self.commit()

    async def _commit(self, decision: Callable[[], Sequence[Fact]], taken: int | None) -> None:
        async with self._turn:
            now = self._stamp = time.time()
            try:
                entries = [encode(seq, now, fact, self.secrets) for seq, fact in enumerate(decision(), self.seq + 1)]
            finally:
                self._stamp = None
            if entries or taken is not None:
                await self._store.append(self.conversation_id, [row for _, row in entries], taken)
                self.seq += len(entries)
                self._on_commit([event for event, _ in entries], taken)
            if any(event.fact.INTENT for event, _ in entries):
                await self._store.leases.confirm(self.conversation_id)


def _log_any_bug(commit: asyncio.Task[None]) -> None:
    """Its caller was cancelled, so a refusal has nobody to tell."""
    if not commit.cancelled() and (error := commit.exception()) and not isinstance(error, HandrailError):
        _log.error("A commit failed after its caller had left", exc_info=error)
