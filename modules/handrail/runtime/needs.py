"""What a run will need, looked for before it starts: tools, secrets, models and the makings of documents."""

import os
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from handrail.base.errors import UsageError
from handrail.base.events import MAIN
from handrail.base.settings import load_reviewer_settings
from handrail.kinds import effects_of
from handrail.llm.model import Model
from handrail.run.events import RunStarted
from handrail.run.state import place_of
from handrail.runtime.access import check_allowed
from handrail.stages.context import RunContext
from handrail.workflow.kinds import HumanStage
from handrail.workflow.schema import Workflow


async def check_needs(context: RunContext, started: RunStarted, tools: Collection[str] | None) -> None:
    """Raises `UsageError`. `tools` is None for a host that has not named its own."""
    name, stages = started.workflow.name, started.every_stage()
    check_allowed(context, started)
    for workflow in started.every_workflow().values():
        if workflow.requires and tools is not None:
            await _check_tools(context, workflow, tools)
    for stage in stages:
        has_effects = not (stage.moved_by_rules or stage.uses_chat)
        if has_effects and (check := getattr(effects_of(stage.kind), "check_needs", None)):
            await check(context, stage)
    if unset := sorted({secret for stage in stages for secret in stage.secrets if not os.environ.get(secret)}):
        raise UsageError(f"{name} needs these variables set: {', '.join(unset)}.")
    _check_approved(context, started)
    caps_cost = any(workflow.budget.cost for workflow in started.every_workflow().values())
    free = [model.name for model in _models(context, started) if caps_cost and not model.priced]
    if free:
        raise UsageError(f"{name} has a cost budget, but {free[0]} has no known price. Cap tokens instead.")


async def _check_tools(context: RunContext, workflow: Workflow, own: Collection[str]) -> None:
    def lacking(tools: Collection[str]) -> str:
        return ", ".join(glob for glob in workflow.requires if not any(fnmatchcase(tool, glob) for tool in tools))

    if missing := lacking([*own, *(tool.name for tool in await context.chat_agent.remote_tools() if tool.available)]):
        faults = context.mcp.faults(confined=context.confined)
        raise UsageError(" ".join([f"{workflow.name} requires tools that are not here: {missing}.", *faults]))
    prompt = context.chat.threads[MAIN].prompt if workflow.uses_chat else None
    if prompt and (missing := lacking([*own, *(spec.name for spec in prompt.tools)])):
        raise UsageError(
            f"{workflow.name} requires {missing}, which this conversation began without. Use /compact, or a new one."
        )


def _check_approved(context: RunContext, started: RunStarted) -> None:
    workflow = started.workflow
    signed = [stage.id for stage in workflow.stages if "approve" in stage.gates]
    for name in started.approved:
        if name not in signed:
            raise UsageError(f"{name!r} is not a stage with a sign-off. {workflow.name} has: {signed or 'none'}.")
        if isinstance(stage := workflow.stage(name), HumanStage):
            if context.confined:
                raise UsageError(f"On a multi-user server, stage {name} can't be approved in advance.")
            if any(field.required for field in stage.form.values()):
                raise UsageError(f"Stage {name} has a form to fill in, so it can't be approved in advance.")


def _models(context: RunContext, started: RunStarted) -> Iterator[Model]:
    """Raises for one that is misnamed or not set up."""
    reviewed = False
    for called, workflow in started.every_workflow().items():
        reviewed |= bool(workflow.end_conditions)
        for stage in workflow.stages:
            for need in stage.model_needs(started.agents.get(place_of(called, stage.id)), workflow.model):
                if need.role == "assistant":
                    yield from (context.model(), context.summary_model())
                elif need.role != "reviewer":
                    yield from (model := context.named_model(need.model), context.summary_model(model))
                elif need.model:
                    yield context.named_model(need.model)
                else:
                    reviewed = True
    if reviewed and not context.lacks_reviewer:
        yield _review_model(context)


def _review_model(context: RunContext) -> Model:
    try:
        model = context.review_model()
        if (variable := load_reviewer_settings(context.settings).api_key_env) and not os.environ.get(variable):
            raise UsageError(f"workflow_review.json takes the reviewer's key from {variable}, which is not set.")
    except UsageError as error:
        if context.confined:
            raise UsageError("This server's reviewer is not set up. Ask its operator to check the settings.") from error
        raise
    return model
