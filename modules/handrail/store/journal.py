"""The writer's end of one conversation's log."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from handrail.base.errors import HandrailError
from handrail.base.events import Event, Fact, SecretKept
from handrail.base.text import FoundSecret, found_secrets, given_secrets, json_escaped, with_secrets
from handrail.store.codec import Row, encode
from handrail.store.store import Store

_log = logging.getLogger(__name__)


class Journal:
    def __init__(
        self, store: Store, conversation_id: str, seq: int, on_commit: Callable[[list[Event], int | None], None]
    ) -> None:
        """`on_commit` is told of the events, and of the inbox item that they settled."""
        self.conversation_id = conversation_id
        self.secrets: dict[str, str] = {}
        """Values that are masked in what is logged, by name. A run's data keeps those that were found in a file."""
        self._kept: set[str] = set()
        """The found secrets that the log has a `SecretKept` for."""
        self.seq = seq
        """Of the log's last event."""
        self.watchers: list[Callable[[list[Event]], None]] = []
        """Each is given a commit's events once `on_commit` has folded them. One that fails stops nothing."""
        self._store = store
        self._on_commit = on_commit
        self._turn = asyncio.Lock()
        self._stamp: float | None = None

    @property
    def now(self) -> float:
        """Within a decision, the very time that its events will bear, so that the log alone can repeat it."""
        return self._stamp or time.time()

    def recall(self, kept: Sequence[SecretKept]) -> None:
        """Go on masking the secrets that earlier writers left in the log."""
        found = [(it.name, FoundSecret(it.value, it.before, it.after)) for it in kept]
        self.secrets = with_secrets(self.secrets, found)
        self._kept.update(secret for _, secret in found)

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
            kept = self._newly_kept([row for _, row in entries])
            for name, secret in kept.items():
                note = SecretKept(name=name, value=secret.value, before=secret.before, after=secret.after)
                entries.append(encode(self.seq + len(entries) + 1, now, note, given_secrets(self.secrets)))
            if entries or taken is not None:
                await self._store.append(self.conversation_id, [row for _, row in entries], taken)
                self.seq += len(entries)
                self._kept.update(kept.values())
                self._on_commit(events := [event for event, _ in entries], taken)
                self._tell_watchers(events)
            if any(event.fact.INTENT for event, _ in entries):
                await self._store.leases.confirm(self.conversation_id)

    def _tell_watchers(self, events: list[Event]) -> None:
        for watcher in self.watchers:
            try:
                watcher(events)
            except Exception:
                _log.exception("A watcher failed")

    def _newly_kept(self, rows: Sequence[Row]) -> dict[str, FoundSecret]:
        found, data = found_secrets(self.secrets), "\n".join(row.data for row in rows)
        return {name: it for name, it in found.items() if it not in self._kept and json_escaped(it) in data}


def _log_any_bug(commit: asyncio.Task[None]) -> None:
    """Its caller was cancelled, so a refusal has nobody to tell."""
    if not commit.cancelled() and (error := commit.exception()) and not isinstance(error, HandrailError):
        _log.error("A commit failed after its caller had left", exc_info=error)
