"""Which process may write to a conversation, and which processes are up."""

import asyncio
import os
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import NamedTuple

from handrail.base.errors import BusyError

_POLL_SECONDS = 0.05


def this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def held_by(holder: str | None, conversation_id: str) -> BusyError:
    who = holder or "another process"
    return BusyError(f"Conversation {conversation_id} is held by {who}. Wait for it, or stop it.")


class Drafts(NamedTuple):
    """The replies that are being written, by thread."""

    seq: int
    """The number of the last event before the drafts."""
    texts: dict[str, str]


class Lease(ABC):
    lost = False
    """Whether the lease ran out while its holder was cut off or paused."""

    @abstractmethod
    async def release(self) -> None: ...

    async def schedule(self, at: float | None, seq: int) -> None:
        """Say when, with the log at `seq`, a worker is next needed. One machine's server keeps that in memory."""
        return

    def share_drafts(self, drafts: Drafts) -> None:
        """Let other servers see the replies that are being written."""
        return


class Leases(ABC):
    @abstractmethod
    async def take(self, name: str) -> Lease:
        """Take the lease, or raise `BusyError`, which names its holder."""

    @abstractmethod
    async def drafts_of(self, name: str) -> Drafts | None:
        """The drafts that the lease's holder shares, or None if nobody holds the lease."""

    @abstractmethod
    def serving(self, *, multi_user: bool) -> AbstractAsyncContextManager[None]:
        """Let terminals know, for as long as this lasts, that what they leave in an inbox will be taken."""

    @abstractmethod
    async def has_server(self, *, multi_user: bool) -> bool: ...

    async def confirm(self, name: str) -> None:
        """Raises `BusyError` if this process has been away for so long that it has lost the lease."""
        return

    async def is_held(self, name: str) -> bool:
        return await self.drafts_of(name) is not None

    async def held_among(self, names: Collection[str]) -> set[str]:
        return {name for name in names if await self.is_held(name)}

    @asynccontextmanager
    async def locked(self, kind: str, key: str) -> AsyncIterator[None]:
        """Wait until no other process is at work on the key."""
        while True:
            try:
                lease = await self.take(f".{kind}/{key}")
                break
            except BusyError:
                await asyncio.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            await lease.release()
