"""How a revision begins: what its `RunStarted` keeps of the run that it replaces, and what it may not change."""

import json
from collections.abc import Mapping
from typing import Any

from handrail.base.errors import ConflictError, UsageError
from handrail.run.data import MAX_VALUE_BYTES
from handrail.run.events import Feedback, RunStarted
from handrail.run.feedback import cut_at
from handrail.run.revision import still_approved
from handrail.run.state import ROOT, Run, Visit
from handrail.workflow.expressions import kind_of
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.schema import Workflow


def after_amendment(run: Run, run_id: str, by: str, pinned: Mapping[str, Any], values: Mapping[str, Any]) -> RunStarted:
    """`pinned` has the fields that fix the new definition, and `values` the variables that are to be set."""
    start = run.start
    if pinned["workflow"].name != start.workflow.name:
        # Stored results are filed under the name, so another would let an effect happen twice.
        raise UsageError(f"The run is of {code(start.workflow.name)}, and an amendment can't rename it. Keep `name`.")
    _check_variables(run, pinned["workflow"], values)
    if not values and all(getattr(start, key) == pinned[key] for key in ("hash", "workflows", "agents")):
        raise ConflictError("That changes nothing: the run has this definition already.")
    revised = _revision(run, run_id, by, **pinned, vars=dict(values), feedback=None)
    return revised.model_copy(update={"approved": still_approved(start, revised)})


def after_feedback(run: Run, run_id: str, by: str, target: Visit, text: str, passage: str | None) -> RunStarted:
    cut = cut_at(run, target)
    starts = tuple(it.id for it in cut.starts)
    kept = tuple(done.visit.id for done in run.history if cut.keeps(done.visit))
    said = Feedback(
        visit=target.id, stage=target.stage.id, text=text, passage=passage, by=by, starts=starts, reused=kept
    )
    # A sign-off in advance was not for work that is done anew.
    return _revision(run, run_id, by, feedback=said, vars={}, approved=(), started_by="person")


def _revision(run: Run, run_id: str, by: str, **changes: Any) -> RunStarted:
    lineage = {"revision": run.start.revision + 1, "parent": run.id, "parent_hash": run.start.hash, "amended_by": by}
    return run.start.model_copy(update={"run_id": run_id, **lineage, **changes})


def _check_variables(run: Run, workflow: Workflow, wanted: Mapping[str, Any]) -> None:
    now = run.scopes[ROOT].vars
    known = {*now, *(name for stage in workflow.stages for name in stage.assignments)}
    for name, value in wanted.items():
        if name not in known:
            remedy = did_you_mean(name, known) or f" It has {listing(sorted(known)) or 'none'}."
            raise UsageError(f"{workflow.name} has no variable {code(name)}.{remedy}")
        if None not in (value, old := now.get(name)) and kind_of(value) != kind_of(old):
            raise UsageError(f"The variable {code(name)} is {kind_of(old)}, so it can't be set to {kind_of(value)}.")
        if len(json.dumps(value, ensure_ascii=False).encode()) > MAX_VALUE_BYTES:
            raise UsageError(f"The value for {code(name)} is larger than 1 MB. Keep it in a file, and pass the path.")
