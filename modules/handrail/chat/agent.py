"""Who takes part in a loop: the agent, its plugins and the person whom it may ask, and what all its loops share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from handrail.base.events import Fact
from handrail.base.prompts import Prompts
from handrail.base.requests import (
    Answer,
    Answered,
    Ask,
    Flag,
    PastEffect,
    Request,
    Requested,
    Requests,
    Suspended,
    Withdrawn,
)
from handrail.base.text import FoundSecret, with_secrets
from handrail.chat.thread import Call, Thread, Threads
from handrail.llm.model import Guide, Model, Payer
from handrail.store.journal import Journal
from handrail.tools.env_files import EnvFiles
from handrail.tools.tool import Access, CallContext, Tool, Writes


@dataclass(frozen=True)
class Person:
    """Asks a person, in a way that survives a restart."""

    journal: Journal
    requests: Requests
    flag_for: Callable[[Request], Flag | None] = lambda _: None
    """The command-line flag that grants a request in the person's place, if one does."""
    on_behalf: Callable[[], tuple[str, str]] | None = None
    """The visit and the stage that ask, if the engine does. It raises once they no longer want to know."""

    async def ask(self, key: str, ask: Ask) -> Answer:
        """The answer to what was asked under `key`. While there is none, this raises `Suspended`."""
        requests = self.requests
        request_id = requests.ids.get(key, "")
        if request_id in requests.answers:
            return requests.answers[request_id]
        if request_id in requests.open:
            raise Suspended
        if requests.grants.cover(ask):
            return Answer(approve=True, remember=True)
        await self.journal.decide(lambda: [self._request(key, ask)])
        await self.grant_open()
        if requests.ids[key] not in requests.answers:
            raise Suspended
        return requests.answers[requests.ids[key]]

    async def ask_again(self, request_id: str, done_before: tuple[PastEffect, ...]) -> None:
        """Replace an open request. With its new id, no answer that was given to the old one counts for it."""

        def decide() -> list[Fact]:
            if (old := self.requests.open.get(request_id)) is None:
                return []
            key = next(key for key, name in self.requests.ids.items() if name == request_id)
            ask = Ask(**{name: getattr(old, name) for name in Ask.model_fields} | {"done_before": done_before})
            return [Withdrawn(request_id=request_id), self._request(key, ask, (*old.replaces, request_id))]

        await self.journal.decide(decide)

    async def grant_open(self) -> None:
        """Grant the waiting permissions that a flag covers. Each is logged like any other answer."""
        if self._flag_answers():
            await self.journal.decide(self._flag_answers)

    def _flag_answers(self) -> list[Fact]:
        flags = {request.id: self.flag_for(request) for request in self.requests.open.values()}
        return [Answered(request_id=name, answer=Answer(approve=True, by=by)) for name, by in flags.items() if by]

    def _request(self, key: str, ask: Ask, replaces: tuple[str, ...] = ()) -> Fact:
        visit, stage = self.on_behalf() if self.on_behalf else (None, ask.stage)
        name = f"{self.journal.conversation_id}.q{self.requests.count + 1}"
        request = Request(id=name, replaces=replaces, **dict(ask) | {"stage": stage})
        return Requested(key=key, request=request, visit=visit)


class Plugin:
    """How something outside the loop takes part in it. Override the hooks that you need.

    A hook decides from the log, not from what it remembers: after a crash or a wait for a person it is simply asked
    again. Unless it says otherwise, a hook that raises ends the turn with that error.
    """

    def tools(self) -> Sequence[Tool[Any]]:
        """Asked once. Offer the same tools all the time, and refuse calls in `before_tool`."""
        return ()

    async def instructions(self) -> str:
        """A section of the system prompt. Asked before the first request, and after each compaction."""
        return ""

    async def before_model(self, thread: Thread) -> bool:
        """Before each request. False ends the turn."""
        return True

    async def context(self, thread: Thread) -> Sequence[Fact]:
        """Before each request, after any compaction: what to log first, such as a message that is out of view."""
        return ()

    def guide(self, guide: Guide) -> Guide:
        """Before each request to a guided model: narrow what it may do."""
        return guide

    def limit(self, access: Access) -> Access:
        """What calls may touch now."""
        return access

    def before_tool(self, call: Call) -> None:
        """Before each call. Raise `ToolError` to refuse it; any other exception refuses it too."""

    def on_stop(self, thread: Thread) -> Sequence[Fact]:
        """After a reply with no call: what to log. The turn goes on if that adds a message."""
        return ()


def _unrecorded(context: CallContext, writes: Writes, thread: str) -> AbstractAsyncContextManager[CallContext]:
    return nullcontext(context)


@dataclass(frozen=True)
class Chat:
    journal: Journal
    threads: Threads
    prompts: Prompts
    on_draft: Callable[[str, str], None]
    """Called with a thread's name and the text of the reply that is streaming on it."""
    payer: Payer | None = None
    stand_in: Callable[[Tool[Any]], Tool[Any]] = lambda tool: tool
    """Gives the tool that takes a call. A shadow run puts its own in place of those that reach the world."""
    env_files: EnvFiles | None = None
    recording: Callable[[CallContext, Writes, str], AbstractAsyncContextManager[CallContext]] = _unrecorded
    """Goes around each call on a thread, to record what it changes in the files."""

    async def find_secrets(self, about: str = "", *, near_only: bool = False) -> dict[str, str]:
        """Mask what the workspace's .env files hold now, from here on. Returns all that is masked.

        Call it before anything that reads the workspace, and again after anything that may have changed it.
        """
        if self.env_files:
            found = await self.env_files.secrets(about, near_only=near_only)
            # A wider look may have shown that a value is an ordinary name too.
            ordinary = {it.value for _, it in found if it.before} - {it for _, it in found}
            known = self.journal.secrets.items()
            staying = {name: it for name, it in known if not (isinstance(it, FoundSecret) and it in ordinary)}
            self.journal.secrets = with_secrets(staying, found)
        return self.journal.secrets


@dataclass(frozen=True)
class Agent:
    thread: str
    model: Model
    summary_model: Model
    instructions: str
    tools: Sequence[Tool[Any]]
    access: Access
    plugins: Sequence[Plugin] = ()
    person: Person | None = None
    """Whom the agent's calls may ask. Without one, a call that needs permission fails."""
    temperature: float | None = None
    whole_text: bool = False
    """Whether a reply that was cut off is a failure, because the agent's text is its result."""

    def access_now(self) -> Access:
        access = self.access
        for plugin in self.plugins:
            access = plugin.limit(access)
        return access
