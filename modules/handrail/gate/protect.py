"""The gate's guard: the files that a stage protects must be as they were."""

from handrail.base.text import clip
from handrail.run.inputs import ProtectedChanged
from handrail.stages.context import RunContext
from handrail.stages.survey import broken_protection


async def look_at_protected_files(context: RunContext) -> ProtectedChanged | None:
    visit = context.visit
    if not (broken := await broken_protection(context, context.run, visit)):
        return None
    files = clip("\n".join(broken), 2000)
    return ProtectedChanged(visit.id, f"Protected files differ from when the stage began. Put them back:\n{files}")
