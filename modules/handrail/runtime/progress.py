"""The library and a run's progress, in words."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from handrail.authoring.library import Library
from handrail.base.text import one_line
from handrail.run.record import outcome_of
from handrail.run.snapshot import latest_tests
from handrail.run.state import Run, Visit
from handrail.run.wording import outcome_label, state_label
from handrail.stages.artifacts import files_of_runs
from handrail.workflow.kinds import GatedStage

_VISITS_SHOWN = 50
_ARTIFACTS_SHOWN = 20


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
    state = state_label(run.state, run.end.reason if run.end else None)
    lines = [f"{run.workflow.name}: {state}" + (f". {run.end.detail}" if run.end and run.end.detail else "")]
    finished = list(islice(reversed(run.history), _VISITS_SHOWN))[::-1]
    if earlier := len(run.history) - len(finished):
        lines.append(f"- {earlier:,} earlier visits")
    for done in finished:
        how = "passed" if outcome_of(done) == "done" else outcome_label(outcome_of(done))
        lines.append(f"- {done.visit.stage.name}, {how}: {one_line(done.report.summary, 200)}")
    lines += [
        f"- {visit.stage.name}, {_progress_of(run, visit)}" for visit in islice(run.active.values(), _VISITS_SHOWN)
    ]
    if ran := run.tests and latest_tests(run):
        how = ran.summary.problem or ran.summary.counts
        lines.append(f"Tests of {(ran.origin or ran).stage}: {one_line(how, 300)}")
    return "\n".join(lines)


def describe_artifacts(home: Path, runs: Iterable[Run]) -> str:
    """The path of each file that the runs have made, the earliest run first. Empty if there is none."""
    lines = []
    for files in reversed(list(files_of_runs(home, runs, _ARTIFACTS_SHOWN))):
        lines.append(f"Files of {files.run.workflow.name} (run {files.run.id}):")
        lines += [f"  {it.path}" for it in files.artifacts] + [f"  … and more in {files.folder}"] * files.more
    return "\n".join(lines)


def _progress_of(run: Run, visit: Visit) -> str:
    if visit.error:
        return f"failed: {one_line(visit.error, 200)}"
    if isinstance(visit.stage, GatedStage):
        return f"not passed: {visit.rounds} of {run.max_rounds(visit)} rounds used, {visit.rejections} rejected"
    return "waits for a person" if visit.id in run.waits.values() else "not finished"
