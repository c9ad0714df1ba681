"""Amending a run: it goes on from where it stands, as a revision with another definition."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from handrail.base.errors import UsageError
from handrail.base.events import Fact
from handrail.plugin.activation import new_run_id, pin_all
from handrail.plugin.commands import Amend
from handrail.plugin.hooks import WorkflowPlugin
from handrail.plugin.needs import check_needs
from handrail.run import rules
from handrail.run.state import Run
from handrail.stages.access import check_own_say
from handrail.stages.context import RunContext


async def prepare_amendment(
    context: RunContext, workflows: WorkflowPlugin, run: Run, amend: Amend
) -> Callable[[Run], list[Fact]]:
    """Validate and pin the new definition. What is returned gives the facts, from the run as it is at the commit."""
    check_own_say(context, run.start, "be amended")
    if amend.path is None:
        raise UsageError("Name the edited workflow's file or folder.")
    pinned = await asyncio.to_thread(pin_all, Path(amend.path), workflows.library, context.pins)
    lineage = {"revision": run.start.revision + 1, "parent": run.id, "parent_hash": run.start.hash}
    revised = run.start.model_copy(update={**pinned, **lineage, "run_id": new_run_id(), "amended_by": amend.user})
    await check_needs(context, revised, workflows.tool_names)
    return lambda run: rules.amend(run, revised)
