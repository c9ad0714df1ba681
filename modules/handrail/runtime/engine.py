"""Does a run's engine stages: a task for each visit that waits for the world, and `run/advance` for all the others.

It keeps nothing that matters but in the log. Cancelling its tasks is like a crash, and the next `step` carries on.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from handrail.base.errors import BusyError, HandrailError, QuotaError, StoreError, own_fault
from handrail.base.events import Fact
from handrail.base.requests import Suspended
from handrail.chat.loop import TurnLimitError
from handrail.kinds.agent import do_agent
from handrail.kinds.command import do_command
from handrail.kinds.evidence import do_evidence
from handrail.kinds.human import do_human
from handrail.kinds.report import do_report
from handrail.kinds.report_qa import do_report_qa
from handrail.kinds.review import do_review
from handrail.kinds.tool import do_tool
from handrail.run import rules
from handrail.run.advance import advance, next_deadline
from handrail.run.events import Reason, RunSettled
from handrail.run.moves import Moves
from handrail.run.state import Run, Visit
from handrail.runtime.access import Clearance
from handrail.stages.context import Focus, MovedOn, RunContext, focus_of
from handrail.tools.tool import ToolError
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.kinds import AgentStage, ReportStage, ReviewStage

KINDS: dict[str, Callable[[RunContext, Any], Awaitable[None]]] = {
    "agent": do_agent,
    "review": do_review,
    "report": do_report,
    "report_qa": do_report_qa,
    "command": do_command,
    "tool": do_tool,
    "human": do_human,
    "evidence": do_evidence,
}

_log = logging.getLogger(__name__)


class Engine:
    def __init__(self, context: RunContext, clearance: Clearance, on_task_done: Callable[[], None]) -> None:
        self._context = context
        self._clearance = clearance
        self._on_task_done = on_task_done
        self._tasks: dict[Focus, asyncio.Task[None]] = {}

    @property
    def at_work(self) -> bool:
        return bool(self._tasks)

    async def step(self, *, draining: bool = False) -> float | None:
        """Make the due moves, and match the tasks to the visits. Returns the latest time to call it again.

        Call it after each commit and each task's end too. While `draining`, it starts nothing.
        """
        await self._reap()
        run, journal = self._context.runs.live, self._context.chat.journal
        if run is None or draining:
            return None
        if not (run.engine_has_work or run.is_due(time.time())):
            return run.wake_at
        if not await self._is_cleared():
            return None
        await journal.decide(self._moves)
        await self._reap()
        if not (run := self._context.run).live:
            return None
        for visit in _runnable(run):
            if (focus := focus_of(run, visit)) not in self._tasks and visit.since <= run.clock:
                if run.steps_left < 0 and not visit.effect_open:
                    continue
                self._tasks[focus] = asyncio.create_task(self._do(self._context.at(visit)))
                self._tasks[focus].add_done_callback(lambda _: self._on_task_done())
        return _next_time(run)

    async def keep_time(self) -> None:
        """Make the moves that have fallen due while nobody worked on the run, so that a late answer finds them made."""
        if (run := self._context.runs.live) and run.is_due(time.time()):
            await self._context.chat.journal.decide(self._moves)

    async def halt(self) -> None:
        await self._end(list(self._tasks))

    def _moves(self) -> list[Fact]:
        if not (run := self._context.run).live:
            return []
        if (moves := advance(run, self._context.chat.journal.seq)).facts:
            self._context.runs.foresee(moves.facts, moves.run)
            return moves.facts
        if _runnable(run) or any(_is_backing_off(visit, run.clock) for visit in run.active.values()):
            return []
        return [RunSettled(run_id=run.id, wake_at=next_deadline(run))] if run.engine_has_work else []

    async def _is_cleared(self) -> bool:
        context, journal = self._context, self._context.chat.journal
        try:
            await self._clearance.get()
        except Suspended:
            settled = RunSettled(run_id=context.run.id)
            await journal.decide(
                lambda: [settled] * bool(context.person.requests.own and context.run.settled != settled)
            )
            return False
        except (StoreError, BusyError):
            raise
        except HandrailError as error:
            detail = str(error)
            await journal.decide(lambda: rules.stop(context.run, "error", detail))
        return context.runs.live is not None

    async def _reap(self) -> None:
        """Raises what a task could not log, and ends the tasks of visits that are over."""
        for focus, task in list(self._tasks.items()):
            if task.done():
                self._tasks.pop(focus).result()
        if self._tasks:
            run = self._context.runs.live
            wanted = {focus_of(run, visit) for visit in run.active.values() if not visit.error} if run else set()
            await self._end([focus for focus in self._tasks if focus not in wanted])

    async def _end(self, foci: list[Focus]) -> None:
        if tasks := [self._tasks[focus] for focus in foci]:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for focus in foci:
                del self._tasks[focus]

    async def _do(self, context: RunContext) -> None:
        if (visit := context.current) is None:
            return
        stage, retry = visit.stage, True
        # A command or a tool keeps its own time, since only it knows what a timeout leaves in doubt.
        seconds = stage.timeout if isinstance(stage, AgentStage | ReportStage | ReviewStage) else None
        try:
            if not context.workspace.is_dir():
                raise HandrailError(f"The workspace {context.workspace} is gone. Put it back, then resume.")
            async with asyncio.timeout(seconds):
                await KINDS[stage.kind](context, stage)
            detail = "It ended with no result."
        except (Suspended, MovedOn):
            return
        except (StoreError, BusyError):
            raise
        except QuotaError as error:
            await _stop(context, "budget", str(error))
            return
        except TurnLimitError as error:
            await _stop(context, "max_rounds", f"Stage {stage.id}: {error}")
            return
        except TimeoutError:
            detail = f"It did not finish within its `timeout` of {seconds:g} s."
        except (HandrailError, ToolError) as error:
            detail, retry = str(error), not isinstance(error, ExpressionError)
        except Exception as error:
            _log.exception("Stage %s failed", stage.id)
            detail = own_fault(error)

        def fail() -> list[Fact]:
            if (visit := context.current) is None:
                return []
            return Moves(context.run).fail(visit, detail, retry=retry, unknown=visit.effect_open).facts

        if context.current:
            await context.chat.journal.decide(fail)


async def _stop(context: RunContext, reason: Reason, detail: str) -> None:
    await context.chat.journal.decide(lambda: rules.stop(context.run, reason, detail) if context.current else [])


def _runnable(run: Run) -> list[Visit]:
    """The visits that need a task, now or after a pause. Those that share an agent's memory take turns."""
    waiting, threads, found = set(run.waits.values()), set(), []
    for visit in run.active.values():
        if visit.stage.kind in KINDS and visit.ready and not (visit.error or visit.thread in threads):
            if visit.thread:
                threads.add(visit.thread)
            if visit.id not in waiting:
                found.append(visit)
    return found


def _is_backing_off(visit: Visit, now: float) -> bool:
    return not visit.error and visit.since > now


def _next_time(run: Run) -> float | None:
    now = run.clock
    times = [next_deadline(run), *(visit.since for visit in run.active.values() if _is_backing_off(visit, now))]
    if (seconds := run.workflow.budget.seconds) is not None and run.engine_has_work:
        times.append(now + seconds - rules.seconds_used(run))
    return min((at for at in times if at is not None), default=None)
