"""The library and a run's progress, in words."""

from itertools import islice

from handrail.base.text import one_line
from handrail.run.state import Run, Visit
from handrail.workflow.kinds import GatedStage
from handrail.workflow.library import Library

_VISITS_SHOWN = 50


def describe_library(library: Library) -> str:
    lines = ["Workflows:"]
    for entry in library.entries():
        errors = [problem for problem in entry.loaded.problems if problem.level == "error"]
        about = f"broken (line {errors[0].line}): {errors[0].message}" if errors else entry.description
        lines.append(f"- {entry.name} ({entry.source}): {one_line(about, 300)}")
    return "\n".join(lines)


def describe_run(run: Run | None) -> str:
    if run is None:
        return "No workflow has been started in this conversation."
    lines = [f"{run.workflow.name}: {run.status}" + (f". {run.end.detail}" if run.end and run.end.detail else "")]
    finished = list(islice(reversed(run.history), _VISITS_SHOWN))[::-1]
    if earlier := len(run.history) - len(finished):
        lines.append(f"- {earlier:,} earlier visits")
    for done in finished:
        how = "passed by hand" if done.verdict == "override" else "passed" if done.status == "done" else done.status
        lines.append(f"- {done.visit.stage.name}, {how}: {one_line(done.report.summary, 200)}")
    lines += [f"- {visit.stage.name}, {_standing(run, visit)}" for visit in islice(run.active.values(), _VISITS_SHOWN)]
    return "\n".join(lines)


def _standing(run: Run, visit: Visit) -> str:
    if visit.error:
        return f"failed: {one_line(visit.error, 200)}"
    if isinstance(visit.stage, GatedStage):
        return f"not passed: {visit.rounds} of {run.max_rounds(visit)} rounds used, {visit.rejections} rejected"
    return "waits for a person" if visit.id in run.waits.values() else "not finished"
