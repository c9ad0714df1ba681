"""What the user is told of a run's `tests` gates when it starts, restarts or is amended."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from handrail.base.events import Notice
from handrail.run.events import RunStarted
from handrail.run.state import Run
from handrail.stages.context import RunContext
from handrail.stages.hidden_tests import files_in, hiding_notes
from handrail.workflow.hidden import folder_name
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import GatedStage
from handrail.workflow.terms import Tests


async def tests_warnings(context: RunContext, started: RunStarted, replaced: Run | None) -> list[Notice]:
    """An agent can edit a workflow that lies in its workspace, so a gate that asks less than before is pointed out."""
    if not any(
        it.has_tests
        for start in (started, replaced and replaced.start)
        if start
        for it in start.every_workflow().values()
    ):
        return []
    loosened = await asyncio.to_thread(list, _loosened(replaced.start, started, context.pins)) if replaced else []
    return [Notice(text=f"Warning: {it}") for it in (*loosened, *await hiding_notes(context, started))]


def _loosened(old: RunStarted, new: RunStarted, pins: Path) -> Iterator[str]:
    later = _gates(new, pins)
    for name, (was, old_pin) in _gates(old, pins).items():
        if name not in later:
            yield f"Stage {name} had a `tests` gate, which is gone."
            continue
        now, new_pin = later[name]
        if now.run != was.run:
            yield f"Stage {name} now runs its tests with {code(now.run) if now.run else 'the usual command'}."
        if now.expect not in (was.expect, "green") or (was.expect == "red" and now.expect != "red"):
            yield f"Stage {name} now expects {code(now.expect)} of its tests, and no longer {code(was.expect)}."
        if added := [glob for glob in now.may_change if glob not in was.may_change]:
            yield f"At stage {name}, changes to {listing(added)} no longer need your approval."
        if dropped := [glob for glob in was.may_change if glob.startswith("!") and glob not in now.may_change]:
            yield f"At stage {name}, `may_change` has lost its exception {listing(dropped)}."
        if not _hidden(was, old_pin).items() <= _hidden(now, new_pin).items():
            yield f"Hidden tests of stage {name} have been changed or removed."


def _gates(start: RunStarted, pins: Path) -> dict[str, tuple[Tests, Path]]:
    """Each gate with its workflow's pin, by the stage's name."""
    return {
        stage.id + f" of {called}" * bool(called): (
            stage.tests,
            pins / (start.workflows[called] if called else start).hash,
        )
        for called, workflow in start.every_workflow().items()
        for stage in workflow.stages
        if isinstance(stage, GatedStage) and stage.tests
    }


def _hidden(tests: Tests, pin: Path) -> dict[str, bytes]:
    folder = tests.hidden and folder_name(tests.hidden)
    return files_in(pin, folder) if folder and pin.exists() else {}
