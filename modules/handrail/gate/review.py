"""The gate's steps that have a reviewer audit a report: the stage's own review, and the final review of the run.

The reviewer is the same loop as the agent's, on a fresh thread, with tools that can't change anything.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from pydantic import Field

from handrail.base.errors import BusyError, HandrailError, ModelError, QuotaError, StoreError
from handrail.base.settings import load_reviewer_settings
from handrail.chat.agent import Agent, Plugin
from handrail.chat.loop import get_answer
from handrail.chat.thread import Thread
from handrail.gate.dossier import Dossier, dossier
from handrail.gate.work_diff import ReadDiff
from handrail.llm.messages import ToolSpec
from handrail.llm.model import Model
from handrail.run.inputs import Failure, NextReply, ReviewStart, Stop, Verdict
from handrail.stages.context import MovedOn, RunContext
from handrail.stages.project_instructions import ProjectInstructions
from handrail.tools.builtin import reviewer_tools
from handrail.tools.tool import Access, Arguments, CallContext, Tool, ToolError, ToolOutput
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds import ReviewStage
from handrail.workflow.terms import allows
from handrail.workspace.checkpoints import Checkpoint


async def review(
    context: RunContext, call: CallContext, now: Checkpoint, *, final: bool = False
) -> Verdict | Failure | Stop:
    run, visit = context.run, context.visit
    try:
        model = context.review_model()
        task = await dossier(context, run, visit, model, final=final)
        verdict = await audit(
            context, visit.at_gate.key, model, task, routes=visit.stage.exits, final=final, checkpoint=now.id
        )
    except (StoreError, BusyError):
        raise
    except QuotaError as error:
        return Stop("budget", str(error))
    except HandrailError as error:
        return Failure(visit.id, f"The reviewer gave no verdict. {error}")
    if verdict is None:
        raise ToolError("budget", "The run's budget ran out during the review.")
    return verdict


async def audit(
    context: RunContext,
    key: str,
    model: Model,
    task: Dossier,
    *,
    routes: Sequence[str] = (),
    final: bool,
    role: AgentSpec | None = None,
    checkpoint: str | None = None,
) -> Verdict | None:
    """None if the run's budget ran out. Raises `ModelError` if the reviewer gives no verdict.

    `key` names this audit, so that it carries on after a crash. `role` adds to what the reviewer is told.
    `checkpoint` is of the files that the verdict will be about, taken before `task` was made.
    """
    run, visit, settings = context.run, context.visit, load_reviewer_settings(context.settings)
    thread, role = f"{'final-review' if final else 'review'}:{visit.for_these_files(key)}", role or AgentSpec()
    if not (visit.attempt and visit.attempt.reviewing):
        await context.give(ReviewStart(visit.id, thread, checkpoint=checkpoint))
    active = run.definition(visit.scope).workflow.review_mode == "active"
    system = context.chat.prompts.render("review-system", guided=model.guided, active=active)
    tools = await reviewer_tools(context.settings, context.shell, confined=context.confined) if active else []
    read_on = [ReadDiff(task.diff)] if task.diff and task.diff.is_cut else []
    # A report's writer is not given the project's instructions, so its report is not held to them.
    of_report = isinstance(visit.stage, ReviewStage) and not visit.stage.audits_work
    project = [] if of_report else [ProjectInstructions(context, model, run, reviewer=True)]
    agent = Agent(
        thread=thread,
        model=model,
        summary_model=context.summary_model(model),
        instructions=f"{system}\n\n{role.instructions}".strip(),
        tools=[*(tool for tool in tools if allows(role.tools, tool.name)), *read_on],
        access=context.reviewer_access(run, visit),
        plugins=[WithinBudget(context), *project],
        temperature=role.temperature,
    )
    try:
        async with asyncio.timeout(settings.timeout):
            verdict = await get_answer(context.chat, agent, task.text, GiveVerdict(routes), settings.max_rounds)
    except TimeoutError as error:
        raise ModelError(f"It took more than {settings.timeout:g} seconds.") from error
    if verdict is None:
        return None
    passed = verdict.status != "retry"
    suggested = None if passed else verdict.suggested_stage_id or None
    return Verdict(visit.id, passed, verdict.feedback, suggested)


class _Verdict(Arguments):
    status: Literal["pass", "retry", "complete"]
    feedback: str = Field("", description="Your findings. With retry: exactly what must be put right.")
    suggested_stage_id: str | None = Field(None, description="With retry: a better route than the chosen one.")


class GiveVerdict(Tool[_Verdict]):
    name = "report_workflow_stage_status"
    description = "Give your verdict: pass lets the work go on, retry sends it back."
    arguments = _Verdict
    repeatable = True

    def __init__(self, routes: Sequence[str]) -> None:
        self._routes = routes

    async def run(self, arguments: _Verdict, context: CallContext) -> ToolOutput:
        if arguments.status == "retry":
            if not arguments.feedback.strip():
                raise ToolError("bad_arguments", "With retry, say in `feedback` what must be put right.")
            if arguments.suggested_stage_id and arguments.suggested_stage_id not in self._routes:
                choices = f", or name one of {', '.join(self._routes)}" if self._routes else ""
                raise ToolError("bad_route", f"That is not a route from here. Leave out suggested_stage_id{choices}.")
        return ToolOutput("Recorded.")

    def narrow(self, access: Access) -> ToolSpec:
        # Findings come first, so that a small model has looked before it judges.
        properties = {"feedback": {"type": "string", "minLength": 1}, "status": {"enum": ["pass", "retry"]}}
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        return ToolSpec(name=self.name, description=self.description, parameters=parameters)


class WithinBudget(Plugin):
    def __init__(self, context: RunContext) -> None:
        self._context = context

    async def before_model(self, thread: Thread) -> bool:
        with suppress(MovedOn):
            await self._context.give(NextReply(self._context.visit.id, reviewer=True))
        return self._context.current is not None
