"""What each of a person's commands does to the log."""

import asyncio
from pathlib import Path

from handrail.app.state import State
from handrail.base.errors import ConflictError, NotFoundError, UsageError
from handrail.base.events import Fact, Notice, TurnEnded, TurnStarted
from handrail.base.requests import Answer, Answered, Withdrawn
from handrail.base.text import estimate_tokens
from handrail.chat.calls import abandon
from handrail.chat.events import MessageAdded
from handrail.llm.messages import UserMessage
from handrail.plugin import commands as c
from handrail.plugin.activation import already_running, prepare
from handrail.plugin.hooks import WorkflowPlugin
from handrail.plugin.progress import describe_library, describe_run
from handrail.run import rules
from handrail.run.events import Reason
from handrail.run.state import Run
from handrail.stages.context import RunContext


class Steering:
    """Used only while the loop is not running or is between rounds, so the state holds still while it decides."""

    def __init__(self, state: State, context: RunContext, workflows: WorkflowPlugin) -> None:
        self._state = state
        self._context = context
        self._workflows = workflows

    async def decide(self, command: c.Command) -> list[Fact]:
        """The facts to log. Raises `UsageError` if the command can't be carried out."""
        match command:
            case c.Say():
                return self._say(command)
            case c.Activate():
                return await self._activate(command)
            case c.Respond():
                return self._respond(command)
            case c.Resume():
                return self._resume()
            case c.Restart():
                return await self._restart(command)
            case c.Pass():
                return self._pass(command)
            case c.Interrupt():
                return self.end_turn(TurnEnded(reason="interrupted"), "paused", "The turn was interrupted.")
            case c.Deactivate():
                return self._deactivate()
            case c.Save(name=name):
                return await self._save(name)
            case c.Show(what=what):
                return [Notice(text=await self._show(what))]
            case c.Compact():
                return []

    def end_turn(self, ended: TurnEnded, reason: Reason, detail: str) -> list[Fact]:
        """Close whatever is open, so that the next message finds a sound history. A live run stops."""
        run = self._state.runs.live
        stopped = rules.stop(run, reason, detail, "person" if ended.reason == "interrupted" else None) if run else []
        return [*self._drop_open_work(), *stopped, *([ended] if self._state.main.in_turn else [])]

    def _say(self, say: c.Say) -> list[Fact]:
        self._check_size(say.text)
        if not say.text.strip():
            raise UsageError("The message is empty.")
        waiting = next(iter(self._state.requests.open.values()), None)
        if waiting and waiting.kind == "question":
            return self._respond(c.Respond(request_id=waiting.id, text=say.text, user=say.user))
        facts = self._tell(say.text, by_user=True)
        if waiting:
            facts.append(Notice(text="The agent will read that once you have approved or refused its request."))
        return facts

    def _respond(self, respond: c.Respond) -> list[Fact]:
        requests = self._state.requests
        answer = Answer(approve=respond.approve, text=respond.text, remember=respond.remember, by=respond.user)
        if requests.answers.get(respond.request_id) == answer:
            return []
        request = requests.open.get(respond.request_id)
        if request is None:
            raise ConflictError(f"Request {respond.request_id} is not waiting for an answer.")
        if request.kind == "question" and not (respond.text or "").strip():
            raise UsageError(f"This is a question, so answer it with text: {request.prompt}")
        if request.kind != "question" and respond.approve is None:
            raise UsageError(f"This needs --approve or --reject; text alone is neither: {request.prompt}")
        self._check_size(respond.text or "")
        return [Answered(request_id=request.id, answer=answer)]

    async def _activate(self, activate: c.Activate) -> list[Fact]:
        if already_running(self._state.runs, activate.name):
            return [Notice(text=describe_run(self._state.runs.live))]
        self._check_size(activate.task)
        library, request = self._workflows.library, self._state.main.request
        path = Path(activate.path) if activate.path else (await asyncio.to_thread(library.get, activate.name)).path
        # With no task given, the job is whatever the user asked for last.
        task = activate.task or (request.text if request and not request.text.startswith("/workflow") else "")
        started = await self._prepare(path, task, activate.inputs, activate.user, activate.approved)
        line = f"/workflow {activate.name} {activate.task}".strip()
        return [*self._drop_open_work(), *self._tell(line, by_user=True), *started]

    async def _restart(self, restart: c.Restart) -> list[Fact]:
        """From the workflow as it is now, since mending it is the usual reason; if it is gone, from the pinned copy."""
        run = self._run()
        origin = Path(run.start.origin)
        path = origin if origin.exists() else self._context.pins / run.start.hash
        inputs = run.start.inputs | self._context.secret_inputs(run)
        started = await self._prepare(path, run.start.task, inputs, restart.user, ())
        stopped = rules.stop(run, "cancelled", "It was restarted.", "person")
        return [*self._drop_open_work(), *stopped, *self._steer("restarted", run), *started]

    def _resume(self) -> list[Fact]:
        run = self._run()
        resumed = rules.resume(run)
        return [*self._drop_open_work(), *self._steer("resumed", run), *resumed] if resumed else []

    def _pass(self, command: c.Pass) -> list[Fact]:
        run = self._run()
        passed = rules.override(run, command.route, command.user)
        return [*self._drop_open_work(), *self._steer("passed", run), *passed]

    def _deactivate(self) -> list[Fact]:
        if not (self._state.runs.live or self._state.main.in_turn):
            return [Notice(text="Nothing is running.")]
        return self.end_turn(TurnEnded(reason="interrupted"), "cancelled", "The user stopped it.")

    async def _save(self, name: str) -> list[Fact]:
        if self._state.runs.live:
            raise ConflictError("A workflow is running. Let it finish, or stop it, before you save one.")
        if any(entry.name == name for entry in await asyncio.to_thread(self._workflows.library.entries)):
            raise ConflictError(f"The library already has a workflow called {name}. Choose another name.")
        how = UserMessage(text=self._context.chat.prompts.render("save-workflow", workflow=name), origin="handrail")
        return [*self._tell(f"/workflow save {name}", by_user=True), MessageAdded(message=how)]

    async def _show(self, what: str) -> str:
        if what == "library":
            return await asyncio.to_thread(describe_library, self._workflows.library)
        if what == "status":
            return describe_run(self._state.runs.current)
        return "\n".join(f"{usage:<23}{meaning}" for usage, meaning in c.SLASH_COMMANDS.items())

    async def _prepare(
        self, path: Path, task: str, inputs: dict[str, object], user: str, approved: tuple[str, ...]
    ) -> list[Fact]:
        tools = self._workflows.tool_names
        return await prepare(
            self._context,
            path,
            task=task,
            inputs=inputs,
            started_by="person",
            user=user,
            tools=tools,
            approved=approved,
        )

    def _run(self) -> Run:
        if self._state.runs.current is None:
            raise NotFoundError("No workflow has been started in this conversation.")
        return self._state.runs.current

    def _steer(self, how: str, run: Run) -> list[Fact]:
        return self._tell(self._context.chat.prompts.render("steered", how=how, run=run), by_user=False)

    def _tell(self, text: str, *, by_user: bool) -> list[Fact]:
        message = MessageAdded(message=UserMessage(text=text, origin="user" if by_user else "handrail"))
        return [message] if self._state.main.in_turn else [TurnStarted(), message]

    def _drop_open_work(self) -> list[Fact]:
        repeatable = {tool.name for tool in self._workflows.tools() if tool.repeatable}
        withdrawn = [Withdrawn(request_id=name) for name in self._state.requests.open]
        return [*withdrawn, *abandon(self._state.main, repeatable)]

    def _check_size(self, text: str) -> None:
        """Compaction keeps the latest message word for word, so it has to leave room for the rest."""
        limit = self._context.models.get().context_tokens // 3
        if (size := estimate_tokens(text)) > limit:
            raise UsageError(
                f"That is about {size:,} tokens, and this model has room for {limit:,}. Put it in a file instead."
            )
