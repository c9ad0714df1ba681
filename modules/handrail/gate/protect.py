"""The gate's guard: the files that a stage protects must be as they were."""

from handrail.base.text import clip
from handrail.run.inputs import ProtectedChanged
from handrail.stages.context import RunContext
from handrail.stages.survey import broken_protection


async def look_at_protected_files(context: RunContext) -> ProtectedChanged | None:
    run, visit = context.run, context.visit
    if not (
        visit.gated.protect and (broken := await broken_protection(context, run.baselines[run.baseline_key(visit)]))
    ):
        return None
    files = clip("\n".join(broken), 2000)
    return ProtectedChanged(visit.id, f"Protected files differ from when the stage began. Put them back:\n{files}")


async def look_at_unchecked_files(context: RunContext) -> ProtectedChanged | None:
    """For the run's final review: the files of the stages that never reached their gate."""
    for place, baseline in context.run.unchecked.items():
        if broken := await broken_protection(context, baseline):
            stage, files = place.rpartition("\n")[2], clip("\n".join(broken), 2000)
            problem = f"Stage {stage} did not finish, and left protected files changed. Put them back, then resume"
            return ProtectedChanged(context.visit.id, f"{problem}:\n{files}")
    return None
