"""`handrail.Workflows`: what another agent's loop calls to gain workflows. All that is public here is a promise."""

import asyncio
import inspect
import json
import os
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_json

from handrail.authoring.library import Library
from handrail.base.errors import UsageError
from handrail.base.events import Usage
from handrail.base.prompts import Prompts
from handrail.base.requests import Request
from handrail.base.settings import load_settings
from handrail.chat.events import HostJoined
from handrail.hosts.connection import HostConnection
from handrail.hosts.limits import refusal
from handrail.hosts.rounds import STALE
from handrail.hosts.steps import NOT_RUN, Steps, ToolReply, not_run
from handrail.hosts.tools import Shape, host_specs, shaped
from handrail.llm.model import HOST_MODEL
from handrail.run.snapshot import Snapshot
from handrail.runtime.commands import Activate, Observe, Respond
from handrail.runtime.handrail import Handrail
from handrail.runtime.plugin import describe_startable
from handrail.runtime.projection import PublicEvent
from handrail.store.notifications import OUTSIDE
from handrail.tools.builtin import builtin_tools

Arguments = Mapping[str, Any] | str
"""As the provider gives them: parsed, or as JSON text."""


class Workflows:
    """One conversation of a host. See docs/hosts.md."""

    _BRIEFS_ITSELF = False
    """A framework's model hears only what `before_model` gives, so `answer` and `wait` must leave the news for that."""

    def __init__(
        self,
        workspace: str | os.PathLike[str] = ".",
        *,
        conversation_id: str | None = None,
        host: str = "python",
        tools: Mapping[str, str | None] | None = None,
        read_only_tools: Collection[str] = (),
        lend: Collection[str] = (),
        ask: Callable[[Request], Awaitable[bool | str | Mapping[str, Any] | None]] | None = None,
        on_event: Callable[[PublicEvent], None] | None = None,
        user: str = "user",
    ) -> None:
        self._workspace = Path(workspace).resolve()
        if not self._workspace.is_dir():
            raise UsageError(f"The workspace {self._workspace} is not a folder.")
        self._handrail = handrail = Handrail(load_settings())
        own = {tool.name: tool for tool in builtin_tools(handrail.settings, handrail.shell) if tool.name != "ask_user"}
        if unknown := set(lend) - set(own):
            raise UsageError(f"Handrail has no tool {min(unknown)} to lend. It has: {', '.join(own)}.")
        self._specs = {spec.name: spec for spec in host_specs([own[name] for name in lend])}
        self._aliases, self._harmless = dict(tools or {}), set(read_only_tools)
        names = None if tools is None else tuple(sorted({*tools, *filter(None, tools.values()), *lend}))
        self._link = HostConnection(
            handrail, self._workspace, conversation_id, HostJoined(host=host, tools=names), on_event
        )
        self._lent, self._ask, self._user = set(lend), ask, user
        self._asked: set[str] = set()
        self._steps = Steps(self._link, user)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._handrail.__aexit__()

    @property
    def conversation_id(self) -> str:
        return self._link.id

    def tools(self, shape: Shape) -> list[dict[str, Any]]:
        """The schemas to offer the model beside your own. They never change."""
        return [shaped(spec, shape) for spec in self._specs.values()]

    def owns(self, name: str) -> bool:
        return name in self._specs

    async def instructions(self) -> str:
        """A section for the system prompt, with the workflows that the model may start."""
        home = self._handrail.settings.home
        return await describe_startable(Library(home, self._workspace), Prompts(home), HOST_MODEL)

    async def user_message(self, text: str) -> str:
        """Begin a turn. Returns what to send: the text, and for a `/workflow` command what came of it too."""
        if text.split()[:1] != ["/workflow"]:
            await self._steps.hear(text)
            return text
        return f"{text}\n\n{(await self._asking(await self._steps.slash_command(text))).text}".strip()

    async def activate(self, name: str, task: str = "", inputs: Mapping[str, Any] | None = None) -> ToolReply:
        """Start a workflow as the user. Returns what to tell the model. Raises `HandrailError` if it can't start."""
        command = Activate(name=name, task=task, inputs=dict(inputs or {}), user=self._user)
        return await self._asking(await self._steps.command(command, brief_again=True))

    async def before_model(self, messages: object = ()) -> str | None:
        """Before each request: a user message to append first, if the brief is not in `messages` or there is news."""
        reply = await self._steps.begin_round(messages)
        if reply.waiting and reply.waiting.id not in self._asked:
            reply = await self._asking(reply)
        self._steps.rounds.begin_round()
        return None if reply.waiting else reply.text or None

    async def call(self, name: str, arguments: Arguments, run: Callable[[str, Any], object] | None = None) -> ToolReply:
        """Answer a tool call. One of your own is vetted, given to `run(name, arguments)`, and recorded."""
        if self.owns(name):
            return await self._asking(await self._steps.call(name, _as_text(arguments), lent=name in self._lent))
        if run is None:
            return ToolReply(f"There is no tool {name}.", True)
        if refused := await self.vet(name):
            return ToolReply(refused, True)
        try:
            result = run(name, json.loads(arguments or "{}") if isinstance(arguments, str) else arguments)
            reply = ToolReply(_as_text(await result if inspect.isawaitable(result) else result))
        except Exception as error:
            reply = ToolReply(f"{type(error).__name__}: {error}", True)
        await self.record(name, arguments, reply.text, is_error=reply.is_error)
        return reply

    async def vet(self, name: str) -> str | None:
        """Before one of your own tools runs: why it may not, to give the model as its result; else None."""
        rounds = self._steps.rounds
        if await self._link.listing() is None:
            return None
        if rounds.is_stale(rounds.written_at()):
            return STALE
        if (limits := await self._link.settled_limits()) is None:
            if news := await self._steps.news():
                return news
            limits = await self._link.limits()
        if refused := refusal(limits, name, self._aliases.get(name), harmless=name in self._harmless):
            await self._steps.observe(None)
        return refused

    async def record(self, name: str, arguments: Arguments, result: object, *, is_error: bool = False) -> None:
        """After one of your own tools has run: put it in the reviewer's record. Outside a run nothing is kept."""
        seen = Observe(name=name, arguments=_as_text(arguments), result=_as_text(result), failed=is_error)
        await self._steps.observe(seen)

    async def before_stop(self, text: str = "") -> str | None:
        """After a reply with no call: a user message to send the model back with, or None if it may stop."""
        return await self._steps.stop(text)

    async def snapshot(self) -> Snapshot:
        if await self._link.listing() is None:
            return Snapshot(conversation_id=self.conversation_id, seq=0, usage=Usage(), own_usage=Usage())
        return await self._handrail.snapshot(self.conversation_id)

    async def answer(
        self,
        request_id: str,
        approve: bool | None = None,
        text: str | None = None,
        *,
        fields: Mapping[str, Any] | None = None,
        remember: bool = False,
    ) -> ToolReply:
        """A person's answer to what the run waits for. Returns what to tell the model. Never let a model call it.

        With `remember`, a permission holds for the rest of the conversation, as far as the request's `prefixes` say.
        """
        respond = self._respond(request_id, approve, text, fields).model_copy(update={"remember": remember})
        return await self._steps.command(respond, peek=self._BRIEFS_ITSELF)

    async def wait(self, seconds: float) -> ToolReply | None:
        """Wait that long for a person to answer elsewhere. Returns what to tell the model, or None if they have not."""
        with self._handrail.store.notifications.listening(OUTSIDE) as subscription, suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (await self.snapshot()).requests:
                    await subscription.wait()
                    subscription.clear()
        return None if (await self.snapshot()).requests else await self._steps.command(None, peek=self._BRIEFS_ITSELF)

    def _respond(
        self, request_id: str, approve: bool | None, text: str | None, fields: Mapping[str, Any] | None
    ) -> Respond:
        return Respond(request_id=request_id, approve=approve, text=text, fields=dict(fields or {}), user=self._user)

    async def _asking(self, reply: ToolReply) -> ToolReply:
        skipped = reply.text.startswith(NOT_RUN)
        while (request := reply.waiting) and self._ask:
            self._asked.add(request.id)
            if (said := await self._ask(request)) is None:
                break
            text, fields = said if isinstance(said, str) else None, said if isinstance(said, Mapping) else None
            approve = None if request.kind == "question" else said is True or fields is not None
            try:
                reply = await self._steps.command(self._respond(request.id, approve, text, fields))
            except UsageError:
                if any(it.id == request.id for it in (await self.snapshot()).requests):
                    raise
                reply = await self._steps.command(None)  # It was settled elsewhere meanwhile, and that stands.
        return not_run(reply) if skipped else reply


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return to_json(value, fallback=str, bytes_mode="base64").decode()
    except ValueError:
        return repr(value)
