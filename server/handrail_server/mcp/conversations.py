"""The conversations that one server has open, and how their events reach the calls that are listening."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from itertools import count
from typing import Any, NamedTuple, TypeVar

import anyio
from mcp.server.session import ServerSession

from handrail.base.events import agent_of
from handrail.base.text import one_line
from handrail.hosts.workflows import Workflows
from handrail.run.wording import repeated_steps
from handrail.runtime.projection import PublicEvent
from handrail_server.hooks import session

_KEPT_OPEN = 16
HEARTBEAT_SECONDS = 10.0
_LINES_FOR_A_STAGE = 20
"""In one call. A loop may visit it thousands of times."""

Listener = Callable[[PublicEvent], None]
Result = TypeVar("Result")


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
        workflows._connection.tells_calls = address.conversation_id.startswith(session.PREFIX)
        return workflows, listeners


class Progress:
    """Runs one request's work while the host is told how it goes. Hosts give up on a call that is silent for long."""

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
        case {"step": "files_differed", "files": files, "voids": [_, *_] as voids}:
            return f"Files changed ({one_line(', '.join(files), 200)}), so the gate repeats its {repeated_steps(voids)}"
        case {"step": "reviewing"}:
            return "The reviewer is at work"
        case {"step": "reviewed", "passed": passed}:
            return "The review passed" if passed else "The reviewer sent the work back"
    return None
