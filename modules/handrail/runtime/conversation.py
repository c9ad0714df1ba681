"""Driving one conversation, for as long as this process holds its lease."""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial

from handrail.base.errors import HandrailError, QuotaError, UsageError
from handrail.base.events import MAIN, Fact, Notice, Refused, TurnEnded, TurnStarted
from handrail.base.requests import Suspended
from handrail.chat.agent import Agent
from handrail.chat.compaction import compact
from handrail.chat.loop import Loop, TurnLimitError
from handrail.run.decide import decide
from handrail.run.events import Reason
from handrail.run.inputs import Stop
from handrail.runtime.commands import COMMANDS, Command, Deactivate, Interrupt, Respond, Revise, Say, Show, Tell
from handrail.runtime.state import State
from handrail.runtime.steering import Steering
from handrail.runtime.tasks import cancel_or_raise, failure_text, wait_for
from handrail.runtime.worktrees import commit_run
from handrail.stages.context import RunContext
from handrail.stages.project_instructions import ProjectInstructions


class Conversation(Steering):
    def __init__(self, state: State, context: RunContext) -> None:
        super().__init__(state, context)
        self._turn_task: asyncio.Task[None] | None = None
        self._taking = asyncio.Lock()
        self._committing = asyncio.Lock()
        self._inbox_changed = False
        self._draining = False
        """A revision waits for the engine's visits to end, so no more are begun."""
        self._journal.watchers.append(lambda _: self._wake_up.set())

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
        await self.context.recorder.settle()

    async def handle(self, command: Command, *, taken: int | None = None) -> list[Fact]:
        """A worktree's branch gets a finished run's work before a command can change that, and follows an undo."""
        worktree = self.state.commits and self.state.commits.worktree
        if worktree and not worktree.top.exists() and not isinstance(command, Show | Interrupt | Deactivate):
            raise UsageError(f"The worktree of {worktree.branch} has been removed. Go on in a new conversation.")
        await self._commit_if_due()
        facts = await super().handle(command, taken=taken)
        await self._commit_if_due()
        return facts

    async def _commit_if_due(self) -> None:
        if commits := self.state.commits:
            async with self._committing:
                if (run := self.state.runs.current) and commits.is_due(run):
                    await commit_run(self.context, commits, run)

    async def take_inbox(self, may_take: Callable[[Command], bool] = lambda _: True, *, messages: bool = True) -> None:
        """Handle the inbox in order, up to the first item that `may_take` refuses. Without `messages`, skip those."""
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
                except HandrailError as error:
                    text, refused = failure_text(error, "A command"), Refused.of(number, error)
                    await self._journal.commit(Notice(text=text, level="error", refused=refused), taken=number)

    async def _supervise(self, patience: float) -> None:
        state, wake_up = self.state, self._wake_up
        self._inbox_changed = True
        while True:
            wake_up.clear()
            if self._turn_task and self._turn_task.done():
                turn, self._turn_task, self._inbox_changed = self._turn_task, None, True
                turn.result()
            await self._commit_if_due()
            if self._inbox_changed or (self._draining and not self._engine.at_work):
                await self._check_inbox()
            await self._engine.reap()  # The chat's next stage must not find a cancelled branch's files.
            await self.context.person.grant_open()
            if self._turn_task is None and self._keep_turn():
                await self._journal.decide(self._keep_turn)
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
            await wait_for(wake_up, delay)

    async def _check_inbox(self) -> None:
        """A turn takes its own inbox items between rounds. Only what cuts it short, or answers another, can't wait."""
        self._inbox_changed = False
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
            self._inbox_changed = True
            self._wake_up.set()

    async def _end_turn_task(self) -> None:
        if turn := self._turn_task:
            try:
                await cancel_or_raise(turn)
            finally:
                self._turn_task = None

    async def _inbox(self) -> list[tuple[int, Command]]:
        items = await self.context.store.inbox(self.state.id)
        return [(number, COMMANDS.validate_json(item)) for number, item in items]

    async def _turn(self) -> None:
        reason: Reason = "error"
        try:
            if not self.state.workspace.is_dir():
                raise UsageError(f"The workspace {self.state.workspace} is gone. Put it back, then resume.")
            if not await self._run_turn(await self._agent()):
                return
            ended = TurnEnded()
        except Suspended:
            return
        except TurnLimitError as limit:
            ended, reason = TurnEnded(reason="limit", detail=str(limit)), "max_rounds"
        except QuotaError as limit:
            ended, reason = TurnEnded(reason="limit", detail=str(limit)), "budget"
        except Exception as error:
            ended = TurnEnded(reason="error", detail=failure_text(error, f"A turn of conversation {self.state.id}"))
        await self._journal.decide(lambda: self._end_turn(ended, reason))

    async def _run_turn(self, agent: Agent) -> bool:
        """Do Handrail's part of the open turn. Returns whether the turn is over."""
        if not self.state.main.replies:
            faults = self.context.mcp.faults(confined=self.context.confined)
            await self._journal.commit(*(Notice(text=fault, level="error") for fault in faults))
        await Loop(self.context.chat, agent).run(partial(self.take_inbox, lambda it: not it.interrupts))
        return True

    def _keep_turn(self) -> list[Fact]:
        """While the loop is not running: begin a turn that the run calls for, or end one that has nothing to say."""
        state, main = self.state, self.state.main
        if state.requests.own:
            return []
        if not main.in_turn:
            return [TurnStarted()] if state.turn_is_due else []
        return [] if main.open_calls or self.workflows.wants_reply(main) else [TurnEnded()]

    def _end_turn(self, ended: TurnEnded, reason: Reason) -> list[Fact]:
        """The facts that end a turn. One that broke off also stops the run, if that was at a stage of the chat's."""
        if ended.reason == "finished" and self.workflows.holds_turn(self.state.main):
            return []
        at_stage = self.context.current is not None
        stopped = decide(self.context.run, Stop(reason, ended.detail or "The turn ended.")) if at_stage else []
        return self._dropping_open_work(*stopped, *([ended] if self.state.main.in_turn else []))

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
        if self.state.main.open_calls:
            raise UsageError("Answer the agent's request first, then compact.")
        if not await compact(self.context.chat, await self._agent(), everything=True):
            await self._journal.commit(Notice(text="There is nothing to compact yet."))
