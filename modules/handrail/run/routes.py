"""Going from one stage to the next: skipping, opening a visit, or reaching the end."""

from handrail.base.events import Fact
from handrail.run.events import RunEnded, StageOpened, StageSkipped
from handrail.run.fold import preview
from handrail.run.state import Run
from handrail.workflow.expressions import ExpressionError, evaluate


def arrive(run: Run, stage_id: str | None) -> list[Fact]:
    """What follows from reaching a stage, or the end. Stages whose `if` is false are left along their first route."""
    facts: list[Fact] = []
    passed: set[str] = set()
    while stage_id is not None:
        stage = run.workflow.stage(stage_id)
        opened = StageOpened(run_id=run.id, visit=f"v{run.spent.steps + 1}", stage=stage_id)
        if stage_id in passed:
            return [*facts, opened, _fail(run, f"Stage {stage_id} is in a loop whose stages are all skipped.")]
        try:
            if stage.if_ is None or evaluate(stage.if_, _scope(run)):
                return [*facts, opened]
        except ExpressionError as error:
            return [*facts, opened, _fail(run, f"The `if` of stage {stage_id} can't be worked out: {error}")]
        facts.append(StageSkipped(run_id=run.id, stage=stage_id))
        run = preview(run, facts[-1:])
        passed.add(stage_id)
        stage_id = stage.next[0].to if stage.next else None
    return [*facts, RunEnded(run_id=run.id, status="done")]


def is_done(facts: list[Fact]) -> bool:
    return isinstance(facts[-1], RunEnded) and facts[-1].status == "done"


def _fail(run: Run, detail: str) -> RunEnded:
    return RunEnded(run_id=run.id, status="failed", reason="error", detail=detail)


def _scope(run: Run) -> dict[str, object]:
    steps = {stage.id: {"status": "pending", "visits": 0} for stage in run.workflow.stages}
    visits: dict[str, int] = {}
    for finished in run.history:
        stage, report = finished.visit.stage.id, finished.report
        visits[stage] = visits.get(stage, 0) + 1
        steps[stage] = {"status": "done", "visits": visits[stage], "summary": report.summary, "output": report.output}
    for stage in run.skipped:
        steps[stage] = {"status": "skipped", "visits": visits.get(stage, 0)}
    return {
        "input": {"task": run.start.task, **run.start.inputs},
        "steps": steps,
        "system": {"user": run.start.user, "elapsed_ms": int(run.spent.seconds * 1000)},
    }
