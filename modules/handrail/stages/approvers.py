"""Who may answer for a stage on a multi-user server."""

from typing import Any

from handrail.stages.context import RunContext
from handrail.workflow.kinds import AnyStage, HumanStage


def needs_others(stage: HumanStage) -> bool:
    """Whether, on a multi-user server, the starter can't pass it alone. A form that names nobody is theirs to fill."""
    return bool(stage.approvers) or stage.quorum > 1 or not (stage.allow_self or stage.form)


def who_may_answer(context: RunContext, stage: AnyStage) -> dict[str, Any]:
    """The fields of an `Ask` that say so. Empty if it is for the conversation's owner alone."""
    if context.owner is None or not (isinstance(stage, HumanStage) and needs_others(stage)):
        return {}
    approvers = (*stage.approvers, context.owner) if stage.approvers and stage.allow_self else stage.approvers
    return {"approvers": approvers, "barred": None if stage.allow_self else context.owner, "quorum": stage.quorum}
