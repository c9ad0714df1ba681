"""A held conversation's plans: what a person's commands do to them, and the task that makes one."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from handrail.authoring.planning import building, plan
from handrail.authoring.planning.planner import CandidateChecker, make_plan
from handrail.base.errors import ConflictError, UsageError, own_fault
from handrail.base.events import Fact
from handrail.kinds.working import tell
from handrail.run.conflicts import check_none_live
from handrail.run.events import RunStarted
from handrail.run.fold import as_started
from handrail.runtime import commands as c
from handrail.runtime.activation import Starter, check_given, pin_all
from handrail.runtime.preconditions import check_plannable
from handrail.runtime.state import Summary
from handrail.runtime.tasks import cancel_or_raise, failure_text


class Planning:
    def __init__(self, state: Summary, starter: Starter, tools: Collection[str]) -> None:
        self._state = state
        self._starter = starter
        self._context = context = starter.context
        fits = partial(check_given, workspace=context.workspace)
        self._checker = CandidateChecker(context, starter.library, tools, self._rehearse, fits)
        self._making: tuple[plan.PlanState, asyncio.Task[None]] | None = None

    @property
    def at_work(self) -> bool:
        return self._making is not None

    async def step(self, on_done: Callable[[], None]) -> None:
        """See that the open plan has a task, and that no other has."""
        if self._making and (self._making[0] is not self._state.plans.open or self._making[1].done()):
            await self.halt()
        if (planned := self._state.plans.open) and not self._making:
            self._making = planned, asyncio.create_task(self._make(planned))
            self._making[1].add_done_callback(lambda _: on_done())

    async def halt(self) -> None:
        """Cancel the planner. As after a crash, the plan stays open."""
        if self._making:
            try:
                await cancel_or_raise(self._making[1])
            finally:
                self._making = None

    def start(self, command: c.Plan | c.Replan, request: str) -> plan.PlanStarted:
        """`request` is the task with its attachments."""
        state, earlier = self._state, None
        check_plannable(state, command, self._context.model())
        if isinstance(command, c.Replan) and (run := state.runs.current):
            earlier = plan.EarlierRun(task=run.start.task, run_id=run.id, workflow=run.workflow.name)
            # A change of direction that has no run yet is not lost to the next one.
            asked = [it.start.request for it in state.plans.all.values() if it.start.earlier == earlier]
            before = asked[-1] if asked else earlier.task
            request = self._context.chat.prompts.render("plan-redirected", earlier=before, request=request)
        plan_id = command.plan_id or plan.new_plan_id(state.id)
        return plan.PlanStarted(plan_id=plan_id, task=command.task, request=request, user=command.user, earlier=earlier)

    async def edit(self, command: c.EditPlan) -> list[Fact]:
        planned = self._state.plans.get(command.plan_id)
        option = planned.option(command.candidate)
        planned.check_ready()
        if command.hash != option.blueprint.hash:
            raise ConflictError("The candidate has changed since you opened it, in another tab.")
        if command.source == option.blueprint.source:
            return []
        return [
            plan.PlanChanged(plan_id=planned.id, option=await self._checker.edited(planned, option, command.source))
        ]

    async def confirm(self, command: c.Confirm) -> list[Fact]:
        """The facts that tell the agent and start the run; none if it has been started."""
        context, library, planned = self._context, self._starter.library, self._state.plans.get(command.plan_id)
        option = planned.option(command.candidate)
        if planned.plan.confirmed == command.candidate:
            return []
        planned.check_ready()
        check_none_live(self._state.runs)
        path = await asyncio.to_thread(building.pinned, option.blueprint, context.pins, library)
        inputs, origin = option.card.inputs | command.inputs, option.blueprint.origin
        started = await self._starter.prepare(
            path,
            planned.start.request,
            inputs,
            command.user,
            tests=command.tests,
            made_from=Path(origin) if origin else None,
        )
        run = as_started(started)
        told = tell(context.chat.prompts.render("plan-confirmed", workflow=run.workflow.name))
        return [told, plan.PlanConfirmed(plan_id=planned.id, candidate=option.card.id, run_id=run.id), *started]

    async def _rehearse(self, path: Path) -> RunStarted:
        pinned = await asyncio.to_thread(pin_all, path, self._starter.library, self._context.pins)
        started = RunStarted(**pinned, run_id="", origin=str(path), task="", inputs={}, started_by="person", user="")
        await self._starter.check_needs(started)
        return started

    async def _make(self, planned: plan.PlanState) -> None:
        try:
            if not self._state.workspace.is_dir():
                raise UsageError(f"The workspace {self._state.workspace} is gone. Put it back, then plan again.")
            await make_plan(self._checker, planned)
            detail = own_fault()
        except Exception as error:
            detail = failure_text(error, f"Plan {planned.id}")
        refused = plan.PlanRefused(plan_id=planned.id, detail=detail)
        await self._context.chat.journal.decide(lambda: [refused] if self._state.plans.open is planned else [])
