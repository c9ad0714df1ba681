"""A `review` stage: the gate's reviewer, set to all the work since the last such stage passed."""

from collections.abc import Awaitable, Callable
from functools import partial

from handrail.base.errors import ModelError
from handrail.gate.dossier import Dossier, work_dossier
from handrail.gate.review import audit
from handrail.llm.model import Model
from handrail.run.inputs import Failure, Result, Verdict
from handrail.run.state import ROOT
from handrail.stages.context import RunContext
from handrail.stages.protection import look_at_unchecked_files
from handrail.workflow.kinds import ReviewStage


async def do(context: RunContext, stage: ReviewStage) -> None:
    run, visit = context.run, context.visit
    if visit.audit and visit.scope == ROOT and (changed := await look_at_unchecked_files(context)):
        await context.give(changed)
    elif visit.audit and not run.definition(visit.scope).workflow.end_conditions:
        await context.give(Result(visit.id, "The protected files are as they were."))
    elif verdict := await get_verdict(context, stage, partial(work_dossier, context, run, visit, stage)):
        await context.give(verdict)


async def get_verdict(
    context: RunContext, stage: ReviewStage, task_for: Callable[[Model], Awaitable[Dossier]]
) -> Verdict | None:
    """From the stage's reviewer. None if it gave none, which the run has then been told."""
    run, visit = context.run, context.visit
    role, key = run.agent(visit), f"{run.id}.{visit.id}.{visit.tries}"
    named = stage.reviewer_model(role, run.definition(visit.scope).workflow.model)
    try:
        model = context.named_model(named) if named else context.review_model()
        return await audit(context, key, model, await task_for(model), final=visit.audit, role=role)
    except ModelError as error:
        await context.give(Failure(visit.id, f"The reviewer gave no verdict. {error}"))
        return None
