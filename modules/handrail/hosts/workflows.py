"""`handrail.Workflows`: what another agent's loop calls to gain workflows. All that is public here is a promise."""

import asyncio
import inspect
import json
import os
import secrets
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_json

from handrail.authoring.library import Library
from handrail.base.errors import UsageError
from handrail.base.events import Notice, Usage
from handrail.base.prompts import Prompts
from handrail.base.requests import Request
from handrail.base.settings import load_settings
from handrail.chat.events import HostJoined
from handrail.gate.gate import ReportTool
from handrail.hosts.connection import STALE, TIMER_SECONDS, HostConnection, Rounds
from handrail.hosts.limits import LOOKING, refusal
from handrail.hosts.tools import NOT_RUN, Shape, ToolReply, host_specs, not_run, shaped
from handrail.llm.model import HOST_MODEL
from handrail.run.halts import why_no_calls
from handrail.run.snapshot import Snapshot
from handrail.runtime.change_text import asked_lines, joined
from handrail.runtime.commands import Activate, Command, Observe, Respond, parse
from handrail.runtime.handrail import Handrail
from handrail.runtime.hosted import HostedConversation, limits_of, untold, waiting_text
from handrail.runtime.plugin import ActivateWorkflow, ReadWorkflow, describe_startable
from handrail.runtime.projection import PublicEvent
from handrail.stages.brief import mark_of
from handrail.store.coordination import OUTSIDE
from handrail.tools.builtin import builtin_tools

Arguments = Mapping[str, Any] | str
"""As the provider gives them: parsed, or as JSON text."""

_ACCOUNT = "account"
"""Marks a request that is in the model's words."""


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
        # It is chosen before it is stored, so it has to be too long to be anyone else's.
        name = f"c{secrets.token_hex(6)}" if conversation_id is None else conversation_id
        self._connection = HostConnection(name, handrail, self._workspace, HostJoined(host=host, tools=names), on_event)
        self._lent, self._ask, self._user = set(lend), ask, user
        self._asked: set[str] = set()
        self._rounds = Rounds()
        self._begun: dict[str, list[str]] = {}
        """For each of the host's tools, the keys of its calls that were vetted and have yet to be recorded."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._handrail.__aexit__()

    @property
    def conversation_id(self) -> str:
        return self._connection.id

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
        is_command = text.split()[:1] == ["/workflow"]
        self._rounds.end_round()
        self._begun.clear()
        if calls := await self._connection.host_calls():
            await asyncio.to_thread(calls.drop_stretch)
        self._connection.unlogged = None if is_command else text
        if not is_command:
            await self._connection.catch_up()
            return text
        async with self._connection.held(finish_calls=False) as conversation:
            await conversation.end_turn()
            try:
                facts = await conversation.handle(parse(text, self._user))
                said = [fact.text for fact in facts if isinstance(fact, Notice)]
            except UsageError as error:
                said = [str(error)]
            reply = await self._tell(conversation, *(f"[Handrail] Tell the user this:\n{it}" for it in said))
        return f"{text}\n\n{(await self._asking(reply)).text}".strip()

    async def activate(
        self, name: str, task: str = "", inputs: Mapping[str, Any] | None = None, *, tests: str | None = None
    ) -> ToolReply:
        """Start a workflow as the user. Returns what to tell the model. Raises `HandrailError` if it can't start.

        `tests` is the command for `tests` gates that name none. Never take it from a model.
        """
        command = Activate(name=name, task=task, inputs=dict(inputs or {}), tests=tests, user=self._user)
        return await self._asking(await self._command(command, brief_again=True))

    async def before_model(self, messages: object = ()) -> str | None:
        """Before each request: a user message to append first, if the brief is not in `messages` or there is news."""
        reply = ToolReply("")
        self._begun.clear()
        if await self._connection.listing():
            async with self._connection.held() as conversation:
                await conversation.begin_round()
                run = conversation.state.runs.live
                reply = await self._tell(conversation, brief_again=bool(run and mark_of(run) not in str(messages)))
        if reply.waiting and reply.waiting.id not in self._asked:
            reply = await self._asking(reply)
        self._rounds.begin_round()
        return None if reply.waiting else reply.text or None

    async def call(self, name: str, arguments: Arguments, run: Callable[[str, Any], object] | None = None) -> ToolReply:
        """Answer a tool call. One of your own is vetted, given to `run(name, arguments)`, and recorded."""
        if self.owns(name):
            return await self._asking(await self._call_own(name, _as_text(arguments)))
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
        rounds, self._connection.tells_calls = self._rounds, True
        if (calls := await self._connection.host_calls()) is None:
            return None
        if rounds.is_stale(rounds.written_at()):
            return STALE
        if (limits := await self._connection.settled_limits()) is None:
            async with self._connection.held(finish_calls=False) as conversation:
                state = conversation.state
                if untold(state) and not (state.requests.open or state.main.open_calls):
                    return f"{STALE}\n\n{(await self._tell(conversation)).text}"
                limits = limits_of(state)
        alias, harmless = self._aliases.get(name), name in self._harmless
        if refused := refusal(limits, name, alias, harmless=harmless):
            await self._observe(None)
        elif limits["run_dir"] and not (harmless or (alias or name) in LOOKING):
            self._begun.setdefault(name, []).append(key := secrets.token_hex(6))
            await asyncio.to_thread(calls.begin, key, Path(limits["run_dir"]).name)
        return refused

    async def record(self, name: str, arguments: Arguments, result: object, *, is_error: bool = False) -> None:
        """After one of your own tools has run: put it in the reviewer's record. Outside a run nothing is kept."""
        seen = Observe(name=name, arguments=_as_text(arguments), result=_as_text(result), failed=is_error)
        key = self._begun[name].pop(0) if self._begun.get(name) else None
        if key and (calls := await self._connection.host_calls()):
            await asyncio.to_thread(calls.end, key)
        await self._observe(seen)

    async def before_stop(self, text: str = "") -> str | None:
        """After a reply with no call: a user message to send the model back with, or None if it may stop."""
        if await self._connection.listing() is None:
            return None
        async with self._connection.held() as conversation:
            state = conversation.state
            if not (state.runs.live and untold(state) and not state.requests.open):
                await self._rounds.count(conversation, calls=0)
                if await conversation.stop(text):
                    self._rounds.end_round()
                    return None
            return (await self._tell(conversation)).text

    async def snapshot(self) -> Snapshot:
        if await self._connection.listing() is None:
            return Snapshot(conversation_id=self.conversation_id, seq=0, usage=Usage(), own_usage=Usage())
        return await self._handrail.snapshot(self.conversation_id)

    async def changes_for(self, request: Request) -> str:
        """The plan and the diff that a sign-off is about, as text for the person. Empty for any other request."""
        if request.changes is None:
            return ""
        state = await self._handrail.read(self.conversation_id)
        return joined(await asked_lines(state, request))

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
        given = {"approve": approve, "text": text, "fields": dict(fields or {}), "remember": remember}
        respond = Respond.model_validate({"request_id": request_id, "user": self._user, **given})
        return await self._command(respond, peek=self._BRIEFS_ITSELF)

    async def wait(self, seconds: float) -> ToolReply | None:
        """Wait that long for a person to answer elsewhere. Returns what to tell the model, or None if they have not."""
        with self._handrail.store.notifications.listening(OUTSIDE) as subscription, suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (await self.snapshot()).requests:
                    await subscription.wait()
                    subscription.clear()
        return None if (await self.snapshot()).requests else await self._command(None, peek=self._BRIEFS_ITSELF)

    async def _command(self, command: Command | None, *, brief_again: bool = False, peek: bool = False) -> ToolReply:
        """Carry out the command, and return the news for the model. With `peek`, it is given again next time."""
        async with self._connection.held() as conversation:
            if command:
                await conversation.handle(command)
            return await self._tell(conversation, brief_again=brief_again, peek=peek)

    async def _call_own(self, name: str, arguments: str) -> ToolReply:
        """One of Handrail's tools. One that is lent does the agent's work, so it is held up as the host's own are."""
        rounds, written_at, is_report = self._rounds, self._rounds.written_at(), name == ReportTool.name
        if is_report:
            self._begun.clear()
        elif name == ReadWorkflow.name and (calls := await self._connection.host_calls()):
            await asyncio.to_thread(calls.drop_stretch, if_unsure=True)
        async with self._connection.held() as conversation:
            state = conversation.state
            if rounds.is_stale(written_at) or (is_report and rounds.reported):
                return ToolReply("Only the first report in a reply counts." if is_report else STALE, True)
            # A report that is repeated after a sign-off must not be taken for the next stage's.
            if is_report and untold(state) and not state.requests.open:
                return await self._tell(conversation, "This call was not run, since there is news that comes first.")
            if not rounds.in_round:
                await conversation.begin_round()
            if state.requests.open:
                return await self._tell(conversation, *([] if name == ReadWorkflow.name else [NOT_RUN]))
            if name in self._lent and (blocked := limits_of(state)["blocked"]):
                return ToolReply(blocked, True)
            if name == ActivateWorkflow.name:
                # Starting again must not be a way round a limit.
                if stopped := why_no_calls(state.runs.current):
                    return ToolReply(f"{stopped} They can go on with `handrail resume {state.id}`.", True)
                arguments = await _take_task(conversation, arguments, sees_turns=rounds.in_round)
            rounds.reported |= is_report and rounds.in_round
            await rounds.count(conversation, calls=1)
            await conversation.open_call(name, arguments)
            return await self._tell(conversation, brief_again=name == ReadWorkflow.name and "name" not in arguments)

    async def _observe(self, seen: Observe | None) -> None:
        """Record a call to one of the host's tools. None stands for a refused call, which still counts as a round."""
        if await self._connection.listing() and (seen or (self._rounds.in_round and not self._rounds.counted)):
            async with self._connection.held(finish_calls=False) as conversation:
                if seen:
                    await conversation.handle(seen)
                if self._rounds.in_round:
                    await self._rounds.count(conversation, calls=1)

    async def _tell(
        self, conversation: HostedConversation, *first: str, brief_again: bool = False, peek: bool = False
    ) -> ToolReply:
        """Nothing is handed over while a person is awaited: their answer may change it."""
        await conversation.work(TIMER_SECONDS)
        if waiting := waiting_text(conversation.state):
            request = conversation.state.snapshot(busy=False).requests[0]
            return ToolReply("\n\n".join([*first, waiting]), waiting=request)
        text, failed = await conversation.tell(brief_again=brief_again, peek=peek)
        if not peek:
            self._rounds.note_told(conversation)
        return ToolReply("\n\n".join(filter(None, [*first, text])), failed)

    async def _asking(self, reply: ToolReply) -> ToolReply:
        skipped = reply.text.startswith(NOT_RUN)
        while (request := reply.waiting) and self._ask:
            self._asked.add(request.id)
            if (said := await self._ask(request)) is None:
                break
            text, fields = said if isinstance(said, str) else None, said if isinstance(said, Mapping) else None
            approve = None if request.kind == "question" else said is True or fields is not None
            respond = Respond(
                request_id=request.id, approve=approve, text=text, fields=dict(fields or {}), user=self._user
            )
            try:
                reply = await self._command(respond)
            except UsageError:
                if any(it.id == request.id for it in (await self.snapshot()).requests):
                    raise
                reply = await self._command(None)  # It was settled elsewhere meanwhile, and that stands.
        return not_run(reply) if skipped else reply


async def _take_task(conversation: HostedConversation, arguments: str, *, sees_turns: bool) -> str:
    """The arguments less `task`. The model's account of the request is used only where the user's own is not known."""
    with suppress(ValueError, RecursionError):
        given = json.loads(arguments)
        if isinstance(given, dict) and "task" in given:
            task, main, run = given.pop("task"), conversation.state.main, conversation.state.runs.current
            own = main.request is not None and main.request.mark != _ACCOUNT and main.request_seq == main.asked_seq
            # Where the end of a turn goes unseen, words that an earlier run was for may be from long ago.
            known = own and (sees_turns or main.request_seq > (run.start_seq if run else 0))
            if isinstance(task, str) and task.strip() and not known:
                await conversation.hear(task, _ACCOUNT)
            return json.dumps(given, ensure_ascii=False)
    return arguments


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return to_json(value, fallback=str, bytes_mode="base64").decode()
    except ValueError:
        return repr(value)
