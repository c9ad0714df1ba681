"""What agents did to the tests before a run began, which its `tests` gates take for the user's own."""

import asyncio

from handrail.base.text import first_few
from handrail.stages.context import RunContext
from handrail.stages.writes import standing_changes
from handrail.suite.project import Project
from handrail.suite.rig import Rig
from handrail.suite.running import Suite
from handrail.workspace.checkpoints import Checkpoint
from handrail.workspace.entries import Entry, files_only, shown
from handrail.workspace.lending import is_cache
from handrail.workspace.view import view_of


async def earlier_changes(context: RunContext, suite: Suite, now: Checkpoint) -> list[str]:
    """A note, if the baseline holds changes of the rig or an environment by the chat or by a run that was not done.

    Otherwise an agent could weaken a test and then start the workflow, or have a restart accept what a gate refused.
    """
    runs, found = context.runs, context.run.tests
    assert found and found.checkpoint
    baseline = found.checkpoint
    done = {it.first_id for it in runs.all.values() if it.status == "done"} - {context.run.first_id}
    accepted = {it.id for it in runs.all.values() if it.first_id in done}
    earlier = (it for it in runs.changes.all.values() if it.seq < runs.all[found.run_id].start_seq)
    if not (calls := [it for it in earlier if it.fact.run_id not in accepted and it.fact.by != "check"]):
        return []

    def changed_rig() -> list[str]:
        first: dict[str, Entry | None] = {}
        for call in reversed(calls):
            first |= {it.path: it.old for it in files_only(standing_changes(context.checkpoints, call))}
        start = view_of(context.checkpoints, baseline, now)
        before = start.changed({path: it for path, it in first.items() if path[0] != "/" and (not it or it.is_stored)})
        rig = Rig(context.checkpoints, suite.runners, Project(start, context.workspace))
        lent = {shown(it) for it in start.lent}
        ignored = (name for call in calls for name in call.fact.uncovered if not is_cache(name))
        tops = (top for name in ignored for top in lent if f"{name.rstrip('/')}/".startswith(f"{top}/"))
        return list(dict.fromkeys([*map(shown, rig.differences(before.files, start.files)), *tops]))

    if not (names := await asyncio.to_thread(changed_rig)):
        return []
    return [
        f"Earlier in this conversation, the agent changed {first_few(names, 5)}. "
        "The run began with those changes, so the gate took them as given."
    ]
