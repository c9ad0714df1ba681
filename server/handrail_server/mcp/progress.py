"""Running one request's work while the host is told how it goes. Hosts give up on a call that is silent for long."""

import asyncio
from collections.abc import Coroutine
from itertools import count
from typing import Any, TypeVar

import anyio
from mcp.server.session import ServerSession

from handrail.app.projection import PublicEvent
from handrail.base.text import one_line

HEARTBEAT_SECONDS = 10.0

Result = TypeVar("Result")


class Progress:
    def __init__(self, session: ServerSession) -> None:
        self._session = session
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()

    def say(self, line: str) -> None:
        self._lines.put_nowait(line)

    def on_event(self, event: PublicEvent) -> None:
        match event.data if event.type == "workflow_review_progress" else None:
            case {"step": "reported", "stage": stage}:
                self.say(f"At the gate of {stage}")
            case {"step": "checked", "command": command, "exit_code": code}:
                self.say(f"Check {'passed' if code == 0 else 'failed'}: {one_line(command, 200)}")
            case {"step": "reviewing"}:
                self.say("The reviewer is at work")
            case {"step": "reviewed", "passed": passed}:
                self.say("The review passed" if passed else "The reviewer sent the work back")

    async def during(self, work: Coroutine[Any, Any, Result]) -> Result:
        """The work gets a task of its own: the SDK cancels at every await, which would cut its cleaning up short."""
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._lines.put_nowait(None))
        try:
            await self._relay()
            return task.result()
        finally:
            task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])

    async def _relay(self) -> None:
        line: str | None = "Working"
        for number in count(1):
            with anyio.move_on_after(HEARTBEAT_SECONDS):
                line = await self._lines.get()
            if line is None:
                return
            await self._session.report_progress(number, message=line)
