"""A revision goes on only under the definition that was logged, and from the parent that was amended."""

import asyncio

from handrail.base.errors import ConflictError
from handrail.run.state import Run
from handrail.stages.context import RunContext
from handrail.workflow.folder import is_intact


async def check_lineage(context: RunContext, run: Run) -> None:
    start = run.start
    if start.parent is None or run.status == "done":
        return
    about = f"Revision {start.revision} of {run.workflow.name} can't go on"
    parent = context.runs.all.get(start.parent)
    if parent is None or parent.start.hash != start.parent_hash:
        raise ConflictError(f"{about}: the log does not have the definition that it amended. Restart the run.")
    for pinned in (start.hash, *(it.hash for it in start.workflows.values())):
        if not await asyncio.to_thread(is_intact, context.pins / pinned, pinned):
            raise ConflictError(
                f"{about}: its pinned copy no longer has the hash {pinned[:12]}. Restart the run, or amend it with "
                "a whole folder."
            )
