"""Running one request's work while the host is told how it goes. Hosts give up on a call that is silent for long."""

import asyncio
from collections import Counter
from collections.abc import Coroutine
from itertools import count
from typing import Any, TypeVar

import anyio
from mcp.server.session import ServerSession

from handrail.base.events import agent_of
from handrail.base.text import one_line
from handrail.runtime.projection import PublicEvent

HEARTBEAT_SECONDS = 10.0
_LINES_FOR_A_STAGE = 20
"""In one call. A loop may visit it thousands of times."""

Result = TypeVar("Result")


class Progress:
    def __init__(self, session: ServerSession) -> None:
        self._session = session
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self._said: Counter[str] = Counter()

    def say(self, line: str) -> None:
        self._lines.put_nowait(line)

    def on_event(self, event: PublicEvent) -> None:
        if event.type in ("workflow_progress", "workflow_review_progress") and (line := _line_of(event.data)):
            self._said[event.data["stage"]] += 1
            if self._said[event.data["stage"]] <= _LINES_FOR_A_STAGE:
                self.say(line)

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


def _line_of(data: dict[str, Any]) -> str | None:
    match data:
        case {"step": "entered", "stage": stage, "thread": str(thread)} if agent_of(thread):
            return f"An agent is at work on {stage}"
        case {"step": "routed", "stage": stage, "label": str(label)}:
            return f"{stage} chose {one_line(label)}"
        case {"step": "effect_started", "stage": stage}:
            return f"Running {stage}"
        case {"step": "errored", "stage": stage, "detail": detail}:
            return f"{stage} failed: {one_line(detail, 200)}"
        case {"step": "reported", "stage": stage}:
            return f"At the gate of {stage}"
        case {"step": "checked", "command": command, "exit_code": code}:
            return f"Check {'passed' if code == 0 else 'failed'}: {one_line(command, 200)}"
        case {"step": "reviewing"}:
            return "The reviewer is at work"
        case {"step": "reviewed", "passed": passed}:
            return "The review passed" if passed else "The reviewer sent the work back"
    return None
