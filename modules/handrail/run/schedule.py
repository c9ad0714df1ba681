"""Which of a run's visits have work to be done now, and when the next one will."""

from handrail.run.advance import next_deadline
from handrail.run.limits import seconds_left
from handrail.run.state import Run, Visit


def runnable(run: Run) -> list[Visit]:
    """The visits that need a task, now or after a pause. Those that share an agent's memory take turns."""
    waiting, threads, found = set(run.waits.values()), set(), []
    for visit in run.active.values():
        if visit.ready and not (visit.moved_by_rules or visit.is_chat or visit.error or visit.thread in threads):
            if visit.thread:
                threads.add(visit.thread)
            if visit.id not in waiting:
                found.append(visit)
    return found


def startable(run: Run) -> list[Visit]:
    """The runnable visits that may begin now. Past the budget of steps, only an open effect is still settled."""
    return [it for it in runnable(run) if it.since <= run.clock and (run.steps_left >= 0 or it.effect_open)]


def retry_times(run: Run) -> list[float]:
    """When the visits that pause before another try will begin it."""
    return [visit.since for visit in run.active.values() if not visit.error and visit.since > run.clock]


def next_tick(run: Run) -> float | None:
    """The latest time at which the run must be given a `Tick`."""
    times = [next_deadline(run), *retry_times(run)]
    if run.engine_has_work and (seconds := seconds_left(run)) is not None:
        times.append(run.clock + seconds)
    return min((at for at in times if at is not None), default=None)
