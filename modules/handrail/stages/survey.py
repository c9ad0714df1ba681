"""Noting how the files stand just before a visit's work begins, if anything will ask what it changed."""

import asyncio
import json
from typing import NamedTuple

from handrail.run import inputs
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext
from handrail.stages.ignored import Digest, digests
from handrail.stages.protection import baselines_at_start
from handrail.workspace.checkpoints import Checkpoint


class LeftOut(NamedTuple):
    """What a checkpoint does not hold."""

    too_large: str | None
    ignored: dict[str, Digest]


async def survey(context: RunContext, run: Run, visit: Visit) -> inputs.Survey:
    # Otherwise the run's first write does this, and a run that only reads is spared it.
    if visit.stage.gates or is_watched(run, visit) or not context.chat_agent.is_recorded:
        await context.recorder.note_start()
    protected, tampered = await baselines_at_start(context, run, visit)
    checkpoint = await context.checkpoint() if is_watched(run, visit) else None
    if has_tests(run) and not context.recorded_tests:
        from handrail.stages.baseline import begin_tests  # The runners take a while to load.

        await begin_tests(context.at(visit), checkpoint)
    left_out = checkpoint and await context.keep_blob(json.dumps(await left_out_of(context, checkpoint)).encode())
    name = checkpoint and checkpoint.id
    return inputs.Survey(visit.id, checkpoint=name, left_out=left_out, protected=protected, tampered=tampered)


def is_watched(run: Run, visit: Visit) -> bool:
    """Whether a reviewer or a person may ask what has changed since this visit began."""
    if "approve" in visit.stage.gates or _is_reviewed(run, visit) or (run.tests is None and has_tests(run)):
        return True
    return run.files is None and any(it.asks_a_person for it in run.start.every_workflow().values())


def has_tests(run: Run) -> bool:
    return any(it.has_tests for it in run.start.every_workflow().values())


def _is_reviewed(run: Run, visit: Visit) -> bool:
    workflows = run.start.every_workflow().values()
    if "review" in visit.stage.gates or any(workflow.has_audits for workflow in workflows):
        return True
    if visit.workflow and run.definition(visit.scope).workflow.end_conditions:
        return True
    return run.files is None and any(workflow.has_reviews for workflow in workflows)


async def left_out_of(context: RunContext, checkpoint: Checkpoint) -> LeftOut:
    return LeftOut(checkpoint.too_large, await asyncio.to_thread(digests, context.checkpoints, checkpoint.ignored))


async def left_out_at_start(context: RunContext, visit: Visit) -> LeftOut | None:
    """What the checkpoint at the visit's start left out. None if none was taken."""
    if visit.left_out is None:
        return None
    too_large, ignored = json.loads(await context.blob(visit.left_out))
    return LeftOut(too_large, {path: Digest(*it) for path, it in ignored.items()})
