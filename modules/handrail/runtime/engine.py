"""Does a run's engine stages: a task for each visit that waits for the world, and a `Tick` for all the others.

It keeps nothing that matters but in the log. Cancelling its tasks is like a crash, and the next `step` carries on.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from handrail.base.errors import HandrailError, QuotaError
from handrail.base.events import Fact
from handrail.base.requests import Suspended
from handrail.chat.loop import TurnLimitError
from handrail.gate.rechecks import pass_join
from handrail.kinds import effects_of
from handrail.run import inputs as i
from handrail.run.decide import decide
from handrail.run.schedule import next_tick, startable
from handrail.runtime.access import StartPermission
from handrail.runtime.tasks import cancel, failure_text
from handrail.runtime.undoing import take_back_cancelled
from handrail.stages.context import Focus, MovedOn, RunContext, focus_of
from handrail.tools.tool import ToolError
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.kinds import EngineStage


@dataclass
class Engine:
    context: RunContext
    start_permission: StartPermission
    on_task_done: Callable[[], None]
    _tasks: dict[Focus, asyncio.Task[None]] = field(default_factory=dict)
    _cancelled: tuple[int, int] = (0, 0)
    """How many visits had been cancelled, and calls recorded, when files were last taken back."""

    @property
    def at_work(self) -> bool:
        return bool(self._tasks)

    async def step(self, *, draining: bool = False) -> float | None:
        """Make the due moves, and match the tasks to the visits. Returns the latest time to call it again.

        Call it after each commit and each task's end too. While `draining`, it starts nothing.
        """
        await self.reap()
        run, journal = self.context.runs.live, self.context.chat.journal
        if run is None or draining:
            return None
        if not (run.engine_has_work or run.is_due(time.time())):
            return run.wake_at
        if not await self._may_start():
            return None
        await journal.decide(self._tick)
        await self.reap()
        if not (run := self.context.run).live:
            return None
        for visit in startable(run):
            if (focus := focus_of(run, visit)) not in self._tasks:
                self._tasks[focus] = asyncio.create_task(self._do(self.context.at(visit)))
                self._tasks[focus].add_done_callback(lambda _: self.on_task_done())
        return next_tick(run)

    async def keep_time(self) -> None:
        """Make the moves that have fallen due while nobody worked on the run, so that a late answer finds them made."""
        if (run := self.context.runs.live) and run.is_due(time.time()):
            await self.context.chat.journal.decide(self._tick)

    async def halt(self, but: Collection[Focus] = ()) -> None:
        ending = {focus: task for focus, task in self._tasks.items() if focus not in but}
        await cancel(*ending.values())
        for focus in ending:
            del self._tasks[focus]

    def _tick(self) -> list[Fact]:
        context = self.context
        context.runs.cache(facts := decide(context.run, i.Tick(), context.chat.journal.seq))
        return facts

    async def _may_start(self) -> bool:
        context, journal = self.context, self.context.chat.journal
        try:
            await self.start_permission.get()
        except Suspended:
            await journal.decide(lambda: decide(context.run, i.Wait()) if context.person.requests.own else [])
            return False
        except HandrailError as error:
            await context.stop("error", failure_text(error, "Checking that a run may start"))
        return context.runs.live is not None

    async def reap(self) -> None:
        """Raises what a task could not log, ends the tasks of visits that are over, and takes back their files."""
        for focus, task in list(self._tasks.items()):
            if task.done():
                self._tasks.pop(focus).result()
        if self._tasks:
            run = self.context.runs.live
            wanted = {focus_of(run, visit) for visit in run.active.values() if not visit.error} if run else set()
            await self.halt(but=wanted)
        await self.context.recorder.settle()
        run = self.context.runs.current
        if (cancelled := (len(run.cancelled) if run else 0, len(self.context.runs.changes.all))) != self._cancelled:
            self._cancelled = cancelled
            await take_back_cancelled(self.context)
        await self.context.recorder.run_files.note_end()

    async def _do(self, context: RunContext) -> None:
        with suppress(Suspended, MovedOn):
            await context.give(await _work(context))


async def _work(context: RunContext) -> i.Failure | i.Stop:
    """Do the visit. What is returned says why that gave no result. Raises `MovedOn` once it has given one."""
    stage, retryable = context.visit.stage, True
    seconds = stage.timeout if isinstance(stage, EngineStage) and stage.timeout_covers == "task" else None
    try:
        if not context.workspace.is_dir():
            raise HandrailError(f"The workspace {context.workspace} is gone. Put it back, then resume.")
        async with asyncio.timeout(seconds):
            await (pass_join(context) if stage.moved_by_rules else effects_of(stage.kind).do(context, stage))
        detail = "It ended with no result."
    except (Suspended, MovedOn):
        raise
    except QuotaError as error:
        return i.Stop("budget", str(error))
    except TurnLimitError as error:
        return i.Stop("max_rounds", f"Stage {stage.id}: {error}")
    except TimeoutError:
        detail = f"It did not finish within its `timeout` of {seconds:g} s."
    except ToolError as error:
        detail = str(error)
    except Exception as error:
        detail, retryable = failure_text(error, f"Stage {stage.id}"), not isinstance(error, ExpressionError)
    return i.Failure(context.visit.id, detail, context.visit.effect_open, retryable)
