"""The rules for a request that meets another run, or another visit, than its sender had in mind."""

from handrail.base.errors import ConflictError
from handrail.run.events import Actor
from handrail.run.fold import Runs
from handrail.run.refusal import Refusal
from handrail.run.state import Run


def already_running(runs: Runs, name: str) -> bool:
    """Whether that workflow is the live run. Refuses if another one is."""
    run = runs.live
    if run and run.workflow.name != name.partition("@")[0]:
        raise Refusal("run_live", f"The workflow {run.workflow.name} is running here. Finish or stop it first.")
    return run is not None


def check_none_live(runs: Runs) -> None:
    if runs.live:
        raise ConflictError(f"Run {runs.live.id} is live in this conversation. Let it finish, or stop it.")


def abandoned_in_turn(runs: Runs, name: str) -> Run | None:
    """A run of that workflow which the agent gave up in this turn. A new start would wipe its counts."""
    ended = (run for run in runs.all.values() if run.end and run.end.by == "agent" and run.in_turn)
    return next((run for run in ended if run.workflow.name == name), None)


def starts_over(last: Run | None, name: str, by: Actor, task: str) -> bool:
    """Whether a new run counts as a restart of the last, unfinished one. An agent can't avoid that by rewording."""
    if last is None or last.status == "done" or last.workflow.name != name:
        return False
    return by == "agent" or task == last.start.task


def check_files_stand(run: Run) -> None:
    """A run that went on without the files of a finished stage would end `done` with that work missing."""
    if undone := run.finished_but_undone():
        advice = "Resume the run to do it again, or redo to have them back."
        raise Refusal("undone", f"The changes of stage {undone[0].visit.stage.id} have been undone. {advice}")


def check_unmoved(run: Run | None, run_id: str | None, visit: str | None) -> None:
    """A person's command belongs to the run and the visit that they were shown."""
    if (change := _change_since(run, run_id, visit)) is not None:
        raise ConflictError(f"Nothing was done, because {change}. Look at the run as it is now, then decide.")


def _change_since(run: Run | None, run_id: str | None, visit: str | None) -> str | None:
    if run is None:
        return "this conversation has no run" if run_id or visit else None
    if run_id not in (None, run.id):
        how = f"revision {run.start.revision}" if run.start.parent else "a new run"
        return f"{how} of {run.workflow.name} ({run.id}) has taken the place of run {run_id}"
    if visit is None or (run.active and run.visit.id == visit):
        return None
    known = (*run.active.values(), *(it.visit for it in run.history), *run.cancelled)
    then = next((f"{it.stage.name} ({it.id})" for it in known if it.id == visit), f"visit {visit}")
    now = f"at {run.visit.stage.name} ({run.visit.id})" if run.active else run.status
    return f"the run is {now} now, and no longer at {then}"
