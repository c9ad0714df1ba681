"""The library and a run's progress, in words."""

from handrail.base.text import one_line
from handrail.run.state import Run
from handrail.workflow.library import Library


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
    for done in run.history:
        how = "passed by hand" if done.verdict == "override" else "passed"
        lines.append(f"- {done.visit.stage.name}, {how}: {one_line(done.report.summary, 200)}")
    for visit in run.active:
        counts = f"{visit.rounds} of {run.max_rounds(visit)} rounds used, {visit.rejections} rejected"
        lines.append(f"- {visit.stage.name}, not passed: {counts}")
    return "\n".join(lines)
