"""A `review` stage: the gate's reviewer, set to all the work since the last such stage passed."""

from handrail.base.errors import ModelError
from handrail.gate.dossier import work_dossier
from handrail.gate.protect import look_at_unchecked_files
from handrail.gate.reviewer import audit
from handrail.llm.model import Model
from handrail.run.inputs import Failure, Result
from handrail.run.state import ROOT
from handrail.stages.context import RunContext
from handrail.workflow.kinds import ReviewStage


def reviewing_model(context: RunContext, stage: ReviewStage) -> Model:
    run, visit = context.run, context.visit
    named = stage.reviewer_model(run.agent(visit), run.definition(visit.scope).workflow.model)
    return context.named_model(named) if named else context.review_model()


async def do(context: RunContext, stage: ReviewStage) -> None:
    run, visit = context.run, context.visit
    role = run.agent(visit)
    if visit.audit and visit.scope == ROOT and (changed := await look_at_unchecked_files(context)):
        await context.give(changed)
        return
    if visit.audit and not run.definition(visit.scope).workflow.end_conditions:
        await context.give(Result(visit.id, "The protected files are as they were."))
        return
    try:
        model = reviewing_model(context, stage)
        task = await work_dossier(context, run, visit, stage, model)
        key = f"{run.id}.{visit.id}.{visit.tries}"
        verdict = await audit(context, key, model, task, final=visit.audit, role=role)
    except ModelError as error:
        await context.give(Failure(visit.id, f"The reviewer gave no verdict. {error}"))
        return
    if verdict:
        await context.give(verdict)
