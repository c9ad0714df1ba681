"""A `review` stage: the gate's reviewer, set to all the work since the last such stage passed."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from handrail.base.errors import ModelError
from handrail.gate.dossier import Dossier, work_dossier
from handrail.gate.rechecks import settle
from handrail.gate.review import audit
from handrail.llm.model import Model
from handrail.run.inputs import Failure, Result, Verdict
from handrail.run.state import ROOT
from handrail.stages.context import RunContext
from handrail.stages.protection import look_at_unchecked_files
from handrail.workflow.kinds import ReviewStage


async def do(context: RunContext, stage: ReviewStage) -> None:
    """It goes round until the files are still those that its reviewer saw."""
    verdict, voided = None, 0
    while True:
        now = await settle(context)
        run, visit = context.run, context.visit
        if visit.audit and visit.scope == ROOT and (changed := await look_at_unchecked_files(context)):
            return await context.give(replace(changed, checkpoint=now.id))
        if visit.audit and not run.definition(visit.scope).workflow.end_conditions:
            return await context.give(Result(visit.id, "The files are in order.", checkpoint=now.id))
        if verdict and voided == len(visit.voided):
            return await context.give(replace(verdict, checkpoint=now.id))
        task_for, voided = partial(work_dossier, context, run, visit, stage), len(visit.voided)
        if (verdict := await get_verdict(context, stage, task_for, now.id)) is None:
            return None
        if not verdict.passed:
            return await context.give(verdict)


async def get_verdict(
    context: RunContext,
    stage: ReviewStage,
    task_for: Callable[[Model], Awaitable[Dossier]],
    checkpoint: str | None = None,
) -> Verdict | None:
    """From the stage's reviewer. None if it gave none, which the run has then been told."""
    run, visit = context.run, context.visit
    role, key = run.agent(visit), f"{run.id}.{visit.id}.{visit.tries}"
    named = stage.reviewer_model(role, run.definition(visit.scope).workflow.model)
    try:
        model = context.named_model(named) if named else context.review_model()
        return await audit(
            context, key, model, await task_for(model), final=visit.audit, role=role, checkpoint=checkpoint
        )
    except ModelError as error:
        await context.give(Failure(visit.id, f"The reviewer gave no verdict. {error}"))
        return None
