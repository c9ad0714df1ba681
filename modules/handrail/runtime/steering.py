"""What each of a person's commands does to the log."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from handrail.base.errors import ConflictError, NotFoundError
from handrail.base.events import MAIN, Fact, Notice, TurnEnded, TurnStarted
from handrail.base.requests import Withdrawn
from handrail.base.text import clip_tokens, mask
from handrail.chat.calls import MAX_RESULT_TOKENS, abandon
from handrail.chat.events import CallObserved, MessageAdded, Replied
from handrail.kinds.working import tell
from handrail.llm.messages import AssistantMessage, UserMessage
from handrail.run import halts
from handrail.run import inputs as i
from handrail.run.changes import FilesUndone
from handrail.run.conflicts import already_running, check_unmoved
from handrail.run.decide import decide
from handrail.run.events import Reason
from handrail.run.fold import as_started
from handrail.run.state import Run
from handrail.runtime import commands as c
from handrail.runtime.access import check_lineage, check_may_steer_alone
from handrail.runtime.activation import check_shown
from handrail.runtime.change_text import conversation_lines, joined
from handrail.runtime.engine import Engine
from handrail.runtime.planning import Planning
from handrail.runtime.plugin import WorkflowPlugin
from handrail.runtime.preconditions import address, answer, check_message, check_takes_messages, check_task_taken
from handrail.runtime.progress import describe_artifacts, describe_library, describe_run
from handrail.runtime.revisions import (
    feedback_cut,
    prepare_amendment,
    prepare_feedback,
    prepare_going_back,
    revision_for,
)
from handrail.runtime.state import State
from handrail.runtime.undoing import Undoing, describe, discarded, for_feedback, for_restart, meant_by, undone
from handrail.stages.context import RunContext
from handrail.stages.done_before import ask_again_if_done
from handrail.stages.project_instructions import reread_instructions
from handrail.tools.builtin import builtin_tools
from handrail.tools.tool import Tool

Decision = Callable[[], list[Fact]]


class Steering(ABC):
    """The half of a conversation that takes commands; `Conversation` adds the work that follows from them.

    Commands are handled while the chat's loop is not running or is between rounds. The engine may commit at any time.
    """

    def __init__(self, state: State, context: RunContext) -> None:
        self.state = state
        self.context = context
        self._journal = context.chat.journal
        self._render = context.chat.prompts.render
        self._wake_up = asyncio.Event()
        self._tools, names = self._own_tools(builtin_tools(context.settings, context.shell, confined=context.confined))
        self.workflows = WorkflowPlugin(context, names)
        self._starter = self.workflows.starter
        self._planning = Planning(state, self._starter, [it.name for it in self._tools])
        self._engine = Engine(context, self.workflows.start_permission, self._wake_up.set)

    async def handle(self, command: c.Command, *, taken: int | None = None) -> list[Fact]:
        """Log what the command does, or raise `UsageError`. `taken` is its number, if it comes from the inbox."""
        await self._journal.settled()
        await self.context.recorder.settle()
        # A host's tool may have read any file. A person's message does not wait for a look at every folder.
        observed = f"{command.arguments} {command.result}" if isinstance(command, c.Observe) else ""
        await self.context.chat.find_secrets(observed, near_only=not observed)
        decision, facts = await self._prepare(command), list[Fact]()

        def at_commit() -> list[Fact]:
            if isinstance(command, c.Control):
                check_unmoved(self.state.runs.current, command.run_id, command.visit)
            # What the user had read of an interrupted reply stays. A message that was queued behind the reply comes
            # after it, or it would pass for answered.
            draft = self.state.drafts.get(MAIN, "").strip()
            if draft and (command.interrupts or isinstance(command, c.Typed)):
                facts.append(Replied(message=AssistantMessage(text=draft)))
            facts.extend((*decision(), *about_files()))
            return facts

        async with self._taking_back(command, decision) as about_files:
            await self._journal.decide(at_commit, taken=taken)
        return facts

    @asynccontextmanager
    async def _taking_back(self, command: c.Command, decision: Decision) -> AsyncIterator[Decision]:
        """Takes back the files of the work that the command discards. They return unless the block logs the facts."""
        context, runs = self.context, self.state.runs
        is_repeat = isinstance(command, c.GiveFeedback) and revision_for(runs, command)
        if is_repeat or not isinstance(command, c.Undo | c.Restart | c.GiveFeedback):
            yield list
            return
        if isinstance(command, c.Restart):
            check_unmoved(runs.current, command.run_id, command.visit)
        decision()  # A refusal should touch no file.
        await self._engine.halt()
        await context.recorder.settle(must=isinstance(command, c.Undo))
        match command:
            case c.Undo():
                async with undone(context, undoing := meant_by(runs, command), command.token) as fact:
                    yield lambda: self._after_undo(command, undoing, fact)
                return
            case c.Restart():
                lost = for_restart(runs)
            case c.GiveFeedback():
                lost = for_feedback(runs, *feedback_cut(runs, command))
        async with discarded(context, lost) as facts:
            yield lambda: facts

    def _after_undo(self, command: c.Undo, undoing: Undoing, fact: FilesUndone | None) -> list[Fact]:
        run, facts = self.state.runs.current, list[Fact]()
        is_current = bool(run and undoing.run and undoing.run.id == run.id and not command.redo)
        if is_current or not self.state.runs.live:
            facts += self._interrupt("cancelled", "The user undid its changes.")
        if fact is None:
            return [*facts, Notice(text=f"There is nothing to {'redo' if command.redo else 'undo'}.")]
        if is_current and halts.holds_chat(run):
            facts += decide(run, i.Release())
        if fact.count:
            facts += self._dropping_open_work() if not facts else []
            facts.append(tell(self._render("undone", fact=fact)))
        return [*facts, fact, Notice(text=describe(fact, undoing))]

    async def handle_scripted(self, command: c.Command) -> None:
        """For an eval or a replay, whose answers are fixed: a request that is asked again gets the same one."""
        if isinstance(command, c.Respond):
            await ask_again_if_done(self.context, command.request_id)
            if again := self.state.requests.successor(command.request_id):
                command = command.model_copy(update={"request_id": again.id})
        await self.handle(command)

    async def check(self, feedback: c.GiveFeedback) -> None:
        """Raise what `handle` would, and log nothing."""
        (await self._prepare(feedback))()

    def _own_tools(self, builtin: list[Tool[Any]]) -> tuple[list[Tool[Any]], Collection[str] | None]:
        """The tools that Handrail runs for the chat's agent, and the names that `requires` is checked against."""
        return builtin, [tool.name for tool in builtin]

    @abstractmethod
    async def _compact(self) -> None: ...

    async def _prepare(self, command: c.Command) -> Decision:
        """Do the slow part now, and leave the rest for the commit. Either raises `UsageError` to refuse."""
        match command:
            case c.Typed(key=str(key)) | c.Tell(key=str(key)) if key in self.state.message_keys:
                return list
            case c.Say():
                if not self.state.runs.live:
                    check_takes_messages(self.state)
                    await reread_instructions(self.context)
                return lambda: self._say(command)
            case c.Retry():
                return lambda: self._retry(command)
            case c.Activate():
                return await self._activate(command)
            case c.Plan() | c.Replan():
                return lambda: self._plan(command)
            case c.EditPlan():
                changed = await self._planning.edit(command)
                return lambda: changed
            case c.Confirm():
                started = await self._planning.confirm(command)
                return lambda: self._dropping_open_work(*self._in_turn(*started)) if started else []
            case c.Respond():
                await self._engine.keep_time()
                if command.approve is not False:
                    await ask_again_if_done(self.context, command.request_id)
                return lambda: answer(self.state, command, self.context.model())
            case c.Resume():
                if run := self.state.runs.current:
                    await check_lineage(self.context, run)
                if run and run.finished_but_undone():
                    go_back = await prepare_going_back(self._starter, command.user)
                    return lambda: self._dropping_open_work(*go_back())
                return lambda: self._resume(command)
            case c.Restart():
                return await self._restart(command)
            case c.Amend():
                amend = await prepare_amendment(self._starter, self._run(), command)
                return lambda: self._dropping_open_work(*self._steer("amended", self._run()), *amend(self._run()))
            case c.GiveFeedback():
                if revision_for(self.state.runs, command):
                    return list
                redo = await prepare_feedback(self._starter, command)
                return lambda: self._dropping_open_work(*redo())
            case c.Tell():
                return lambda: self._address(command)
            case c.Pass():
                return lambda: self._pass(command)
            case c.Interrupt():
                return lambda: self._interrupt("paused", "The turn was interrupted.")
            case c.Deactivate():
                return self._deactivate
            case c.Save(name=name):
                return await self._save(name)
            case c.Show(what="diff"):
                diff = Notice(text=joined(await conversation_lines(self.state, command.stage)))
                return lambda: [diff]
            case c.Show(what=what):
                notice = Notice(text=await self._show(what))
                return lambda: [notice]
            case c.Observe():
                return lambda: self._observe(command)
            case c.Undo():
                return list
            case c.Compact():
                await self._compact()
                return list

    def _interrupt(self, reason: Reason, detail: str) -> list[Fact]:
        run = self.state.runs.live
        stopped = decide(run, i.Stop(reason, detail, "person")) if run else []
        ended = [TurnEnded(reason="interrupted")] * self.state.main.in_turn
        return self._dropping_open_work(*stopped, *ended, *self.state.plans.cancel())

    def _say(self, say: c.Say) -> list[Fact]:
        check_takes_messages(self.state)
        check_message(say, self.context.model())
        requests = self.state.requests
        waiting = next(iter(requests.own), None)
        # Where several ask at once, or only certain words will do, it is not plain that a message is the answer.
        if waiting is None and len(requests.open) == 1:
            waiting = next((it for it in requests.open.values() if it.kind == "question" and not it.strict), None)
        if waiting and waiting.kind == "question" and (say.seen is None or waiting.id in say.seen):
            respond = c.Respond(request_id=waiting.id, text=self._with_files(say.text, say), user=say.user)
            return answer(self.state, respond, self.context.model())
        if answered := halts.as_answer(self.state.runs.current, self._with_files(say.text, say), say.user, say.key):
            return answered
        facts = [*halts.on_message(self.state.runs.current), *self._in_turn(self._message(say))]
        if waiting and waiting in requests.own:
            how = "answered its question" if waiting.kind == "question" else "approved or refused its request"
            facts.append(Notice(text=f"The agent will read that once you have {how}."))
        return facts

    def _retry(self, retry: c.Retry) -> list[Fact]:
        check_takes_messages(self.state)
        cause = self.state.exchange.to_retry(retry.seq).cause
        resumed = halts.on_message(self.state.runs.current)
        if not self.state.main.at_rest:
            return [*resumed, TurnStarted()]
        return [*resumed, *self._in_turn(tell(self._render("retry", cause=cause)))]

    def _observe(self, seen: c.Observe) -> list[Fact]:
        run, secrets = self.state.runs.live, self._journal.secrets
        if run is None:
            return []
        arguments, text = (clip_tokens(mask(it, secrets), MAX_RESULT_TOKENS) for it in (seen.arguments, seen.result))
        observed = CallObserved(name=seen.name, arguments=arguments, text=text, failed=seen.failed)
        return [observed, *(decide(run, i.ToolUse(run.chat.id)) if run.chat else [])]

    async def _activate(self, activate: c.Activate) -> Decision:
        if already_running(self.state.runs, activate.name):
            check_task_taken(self.state, activate)
            return lambda: [Notice(text=describe_run(self.state.runs.current))]
        check_message(activate, self.context.model())
        library, request = self._starter.library, self.state.main.request
        path = Path(activate.path) if activate.path else (await asyncio.to_thread(library.get, activate.name)).path
        # With no task given, the job is whatever the user asked for last.
        last = request.text if request and not request.text.startswith("/workflow") else ""
        task = self._with_files(activate.task or re.sub(r"^/(re)?plan ", "", last), activate)
        started = await self._starter.prepare(
            path, task, activate.inputs, activate.user, approved=activate.approved, tests=activate.tests
        )
        check_shown(as_started(started).start, activate.hash)
        return lambda: self._dropping_open_work(*self._in_turn(self._message(activate)), *started)

    def _plan(self, command: c.Plan | c.Replan) -> list[Fact]:
        """It opens no turn: the chat's agent has no part in planning."""
        if command.plan_id in self.state.plans.all:
            return []
        started = self._planning.start(command, self._with_files(command.task, command))
        stopped = self._interrupt("cancelled", "The user changed direction.")
        return [*stopped, self._message(command), tell(self._render("plan-asked")), started]

    async def _restart(self, restart: c.Restart) -> Decision:
        """Start anew from the workflow as it is now, which was probably mended; if it is gone, from the pinned copy."""
        run = self.state.runs.all[self._run().first_id]
        origin = self.context.settings.home / run.start.origin
        path = origin if origin.exists() else self.context.pins / run.start.hash
        inputs = run.start.inputs | self.context.secret_inputs(run)
        started = await self._starter.prepare(
            path, run.start.task, inputs, restart.user, tests=run.start.tests, restarts=run.start
        )

        def restart_it() -> list[Fact]:
            stopped = decide(self._run(), i.Stop("cancelled", "It was restarted.", "person"))
            return self._dropping_open_work(*stopped, *self._steer("restarted", run), *started)

        return restart_it

    def _address(self, command: c.Tell) -> list[Fact]:
        addressed, run = address(self.state, command), self._run()
        check_message(c.Say(text=command.text), self.context.model_at(run, run.active[addressed.visit]))
        return [addressed]

    def _resume(self, command: c.Resume) -> list[Fact]:
        run = self.state.runs.current
        if self.state.has_work and (run is None or run.status == "done"):
            return []
        run = self._run()
        if command.answer:
            check_message(c.Say(text=command.answer), self.context.model())
        resumed = decide(run, i.Resume(answer=i.Message("", command.answer, command.user) if command.answer else None))
        return self._dropping_open_work(*self._steer("resumed", run), *resumed) if resumed else []

    def _pass(self, command: c.Pass) -> list[Fact]:
        run = self._run()
        if not (run.active and run.visit.is_chat):
            check_may_steer_alone(self.context, run.start, "have a stage passed by hand")
        passed = decide(run, i.Override(command.route, command.user))
        if not run.visit.is_chat:
            return passed
        return self._dropping_open_work(*self._steer("passed", run), *passed)

    def _deactivate(self) -> list[Fact]:
        if halts.holds_chat(self.state.runs.current):
            released = Notice(text="The run is set aside, so this is an ordinary chat again. You can still resume it.")
            return [*self._interrupt("cancelled", "The user stopped it."), *decide(self._run(), i.Release()), released]
        if not (self.state.runs.live or self.state.main.in_turn or self.state.plans.open):
            return [Notice(text="Nothing is running.")]
        return self._interrupt("cancelled", "The user stopped it.")

    async def _save(self, name: str) -> Decision:
        if self.state.runs.live or halts.holds_chat(self.state.runs.current):
            raise ConflictError(
                "A workflow is under way. Let it finish, or end it with /workflow stop, before you save one."
            )
        if await asyncio.to_thread(self._starter.library.entry, name):
            raise ConflictError(f"The library already has a workflow called {name}. Choose another name.")
        how = tell(self._render("save-workflow", workflow=name))
        return lambda: self._in_turn(MessageAdded(message=UserMessage(text=f"/workflow save {name}")), how)

    async def _show(self, what: str) -> str:
        if what == "library":
            return await asyncio.to_thread(describe_library, self._starter.library)
        if what == "status":
            runs = self.state.runs
            files = await asyncio.to_thread(describe_artifacts, self.context.settings.home, list(runs.all.values()))
            return f"{describe_run(runs.current)}\n\n{files}".strip()
        return "\n".join(f"{usage:<23}{meaning}" for usage, meaning in c.SLASH_COMMANDS.items())

    def _run(self) -> Run:
        if self.state.runs.current is None:
            raise NotFoundError("No workflow has been started in this conversation.")
        return self.context.run

    def _steer(self, how: str, run: Run) -> list[Fact]:
        return self._in_turn(tell(self._render("steered", how=how, run=run)))

    def _message(self, command: c.Say | c.Activate | c.Plan | c.Replan) -> MessageAdded:
        message, files = UserMessage(text=self._with_files(command.text, command)), command.attachments
        typed = command.text if files else None
        return MessageAdded(message=message, key=command.key, attachments=files, typed=typed)

    def _with_files(self, text: str, command: c.Typed) -> str:
        files = command.attachments
        return self._render("attached", text=text, files=files) if files else text

    def _in_turn(self, *facts: Fact) -> list[Fact]:
        """The facts, after the start of a turn if none is open."""
        return [*facts] if self.state.main.in_turn else [TurnStarted(), *facts]

    def _dropping_open_work(self, *then: Fact) -> list[Fact]:
        """Close whatever the chat's agent has open, so that the next message finds a sound history."""
        repeatable = {tool.name for tool in self.workflows.tools() if tool.repeatable}
        withdrawn = [Withdrawn(request_id=request.id) for request in self.state.requests.own]
        return [*withdrawn, *abandon(self.state.main, repeatable), *(fact for fact in then if fact not in withdrawn)]
