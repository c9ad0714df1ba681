"""Driving one conversation, for as long as this process holds its lease."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from handrail.base.errors import BusyError, HandrailError, QuotaError, StoreError, UsageError, own_fault
from handrail.base.events import MAIN, Event, Fact, Notice, Refused, TurnEnded
from handrail.base.requests import Suspended
from handrail.chat.agent import Agent
from handrail.chat.compaction import compact
from handrail.chat.events import Replied
from handrail.chat.loop import TurnLimitError
from handrail.llm.messages import AssistantMessage
from handrail.run.events import Reason
from handrail.runtime.commands import (
    COMMANDS,
    Command,
    Compact,
    GiveFeedback,
    Observe,
    Respond,
    Revise,
    Say,
    Tell,
    Typed,
)
from handrail.runtime.engine import Engine
from handrail.runtime.planning import Planning
from handrail.runtime.plugin import WorkflowPlugin
from handrail.runtime.preconditions import check_speakable
from handrail.runtime.state import State, Watcher
from handrail.runtime.steering import Steering
from handrail.stages.context import RunContext
from handrail.stages.done_before import ask_again_if_done
from handrail.stages.project_instructions import ProjectInstructions, reread_instructions
from handrail.tools.builtin import builtin_tools

_log = logging.getLogger(__name__)


class Conversation(Watcher):
    def __init__(self, state: State, context: RunContext) -> None:
        self.state = state
        self.context = context
        self._journal = context.chat.journal
        self._wake_up = asyncio.Event()
        builtin = builtin_tools(context.settings, context.shell, confined=context.confined)
        self._tools = context.chat_agent.tools(builtin)
        self.workflows = WorkflowPlugin(context, context.chat_agent.tool_names(self._tools))
        self._planning = Planning(state, context, self.workflows, [it.name for it in self._tools])
        self._steering = Steering(state, context, self.workflows, self._planning)
        self._engine = Engine(context, self.workflows.clearance, self._wake_up.set)
        self._turn_task: asyncio.Task[None] | None = None
        self._taking = asyncio.Lock()
        self._has_mail = False
        self._draining = False
        """A revision waits for the engine's visits to end, so no more are begun."""
        state.watchers.insert(0, self)

    def on_events(self, state: State, events: list[Event]) -> None:
        self._wake_up.set()

    async def handle(self, command: Command, *, taken: int | None = None) -> list[Fact]:
        """Log what the command does, or raise `UsageError`. Any work that follows from it is left for `work`."""
        await self._journal.settled()
        # A host's tool may have read any file. A person's message does not wait for a look at every folder.
        observed = f"{command.arguments} {command.result}" if isinstance(command, Observe) else ""
        await self.context.chat.find_secrets(observed, near_only=not observed)
        if isinstance(command, Compact):
            await self._compact()
        elif isinstance(command, Respond):
            await self._engine.keep_time()
            if command.approve is not False:
                await ask_again_if_done(self.context, command.request_id)
        elif isinstance(command, Say) and not self.state.runs.live:
            check_speakable(self.state)
            await reread_instructions(self.context)
        decision, facts = await self._steering.decide(command), list[Fact]()

        def decide() -> list[Fact]:
            # A message that was queued behind the reply comes after it, or it would pass for answered.
            ends_draft = command.interrupts or isinstance(command, Typed)
            facts.extend([*(self._keep_draft() if ends_draft else []), *decision()])
            return facts

        await self._journal.decide(decide, taken=taken)
        return facts

    async def handle_scripted(self, command: Command) -> None:
        """For an eval or a replay, whose answers are fixed: a request that is asked again gets the same one."""
        if isinstance(command, Respond):
            await ask_again_if_done(self.context, command.request_id)
            if again := self.state.requests.successor(command.request_id):
                command = command.model_copy(update={"request_id": again.id})
        await self.handle(command)

    async def check_feedback(self, feedback: GiveFeedback) -> None:
        """Raise what `handle` would, and log nothing."""
        (await self._steering.decide(feedback))()

    async def work(self, patience: float = math.inf) -> None:
        """Go on until there is nothing to do, a person is needed, or the next timer is over `patience` seconds off.

        The chat's turn, the planner and the engine run side by side. Cancelling this is like a crash: the log stays as
        it is, and the next call carries on. To stop for good, handle an `Interrupt` afterwards.
        """
        with self.context.store.notifications.listening(self.state.id) as subscription:
            listener = asyncio.create_task(self._listen(subscription))
            try:
                await self._supervise(patience)
            finally:
                listener.cancel()
                ends = self._end_turn_task(), self._planning.halt(), self._engine.halt()
                await asyncio.gather(listener, *ends, return_exceptions=True)
        await self._journal.settled()
        await self.context.chat_agent.after_work(self.workflows.prepare_stage)

    async def take_inbox(self, may_take: Callable[[Command], bool] = lambda _: True, *, messages: bool = True) -> None:
        """In order, up to the first that may not be taken now. Without `messages`, those are passed over."""
        async with self._taking:
            for number, command in await self._inbox():
                if isinstance(command, Say) and not messages:
                    continue
                if not may_take(command):
                    return
                self._draining = isinstance(command, Revise) and self._engine.at_work
                if self._draining:
                    return
                try:
                    await self.handle(command, taken=number)
                except (StoreError, BusyError):
                    raise
                except HandrailError as error:
                    notice = Notice(text=str(error), level="error", refused=Refused.of(number, error))
                    await self._journal.commit(notice, taken=number)

    async def _supervise(self, patience: float) -> None:
        state, wake_up = self.state, self._wake_up
        self._has_mail = True
        while True:
            wake_up.clear()
            if self._turn_task and self._turn_task.done():
                turn, self._turn_task, self._has_mail = self._turn_task, None, True
                turn.result()
            if self._has_mail or (self._draining and not self._engine.at_work):
                await self._read_mail()
            await self.context.person.grant_open()
            if self._turn_task is None and self._steering.keep_turn():
                await self._journal.decide(self._steering.keep_turn)
            if self._turn_task is None and state.turn_has_work and (state.in_turn or state.main.open_calls):
                self._turn_task = asyncio.create_task(self._turn())
                self._turn_task.add_done_callback(lambda _: wake_up.set())
            await self._planning.step(wake_up.set)
            due = await self._engine.step(draining=self._draining)
            delay = None if due is None else due - time.time()
            if wake_up.is_set():
                continue
            lingers = delay is not None and (state.has_work or (delay <= patience and not state.requests.open))
            if not (lingers or self._turn_task or self._planning.at_work or self._engine.at_work or self._draining):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await wake_up.wait()

    async def _read_mail(self) -> None:
        """A turn takes its own mail between rounds. Only what cuts it short, or answers another, can't wait."""
        self._has_mail = False
        if not (commands := [command for _, command in await self._inbox()]):
            self._draining = False
        elif any(command.interrupts for command in commands):
            await self._end_turn_task()
            if any(isinstance(command, Revise) for command in commands):
                await self._engine.halt()
            await self.take_inbox()
        elif self._turn_task is None:
            await self.take_inbox()
        elif not self._taking.locked():
            await self.take_inbox(lambda command: isinstance(command, Respond | Tell), messages=False)

    async def _listen(self, subscription: asyncio.Event) -> None:
        while await subscription.wait():
            subscription.clear()
            self._has_mail = True
            self._wake_up.set()

    async def _end_turn_task(self) -> None:
        if turn := self._turn_task:
            turn.cancel()
            await asyncio.wait([turn])
            self._turn_task = None
            if not turn.cancelled():
                turn.result()

    async def _inbox(self) -> list[tuple[int, Command]]:
        items = await self.context.store.inbox(self.state.id)
        return [(number, COMMANDS.validate_json(item)) for number, item in items]

    async def _turn(self) -> None:
        reason: Reason = "error"
        try:
            if not self.state.workspace.is_dir():
                raise UsageError(f"The workspace {self.state.workspace} is gone. Put it back, then resume.")
            take_messages = partial(self.take_inbox, lambda it: not it.interrupts)
            if not await self.context.chat_agent.run_turn(self.context.chat, await self._agent(), take_messages):
                return
            ended = TurnEnded()
        except Suspended:
            return
        except (StoreError, BusyError):
            raise
        except TurnLimitError as limit:
            ended, reason = TurnEnded(reason="limit", detail=str(limit)), "max_rounds"
        except QuotaError as limit:
            ended, reason = TurnEnded(reason="limit", detail=str(limit)), "budget"
        except HandrailError as error:
            ended = TurnEnded(reason="error", detail=str(error))
        except Exception as error:
            _log.exception("A turn of conversation %s failed", self.state.id)
            detail = own_fault(error)
            ended = TurnEnded(reason="error", detail=detail)
        await self._journal.decide(lambda: self._steering.end_turn(ended, reason))

    async def _agent(self) -> Agent:
        context, model = self.context, self.context.model()
        remote = await context.chat_agent.remote_tools()
        return Agent(
            thread=MAIN,
            model=model,
            summary_model=context.summary_model(),
            instructions=context.chat.prompts.render("system", guided=model.guided, workspace=context.workspace),
            tools=[*self._tools, *remote],
            access=context.chat_access(),
            plugins=[self.workflows, ProjectInstructions(context, model)],
            person=context.person,
        )

    async def _compact(self) -> None:
        self.context.chat_agent.check_compactable()
        if self.state.main.open_calls:
            raise UsageError("Answer the agent's request first, then compact.")
        if not await compact(self.context.chat, await self._agent(), everything=True):
            await self._journal.commit(Notice(text="There is nothing to compact yet."))

    def _keep_draft(self) -> list[Fact]:
        """What the user had already read of an interrupted reply stays in the conversation."""
        text = self.state.drafts.get(MAIN, "").strip()
        return [Replied(message=AssistantMessage(text=text))] if text else []
