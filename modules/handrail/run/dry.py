"""A dry run: the rules of a real one, with no log, a clock that jumps, and a person's answers for all the work."""

from collections.abc import Iterable, Sequence

from handrail.base.errors import UsageError
from handrail.base.events import Event, Fact
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.advance import deadline
from handrail.run.decide import decide
from handrail.run.fold import Runs, as_of, preview
from handrail.run.schedule import retry_times
from handrail.run.stand_in import DryAnswer, DryNeed, gate_input, inputs_for, need_of
from handrail.run.state import Run, Visit

MAX_STEPS = 1000
_MAX_FACTS = 20 * MAX_STEPS
"""Retries are no steps, so the steps alone bound nothing."""


class DryRun:
    def __init__(self, started: e.RunStarted) -> None:
        workflow = started.workflow
        self._capped = workflow.budget.steps > MAX_STEPS
        if self._capped:
            budget = workflow.budget.model_copy(update={"steps": MAX_STEPS})
            started = started.model_copy(update={"workflow": workflow.model_copy(update={"budget": budget})})
        self._runs, self._id = Runs(), started.run_id
        self._seq, self._now = 0, 0.0
        self._commit(decide(None, i.Start(started)))
        self._settle()

    @property
    def run(self) -> Run:
        return as_of(self._runs.all[self._id], self._now)

    def needs(self) -> list[DryNeed]:
        """A timer is among them only while it runs beside work: then the person says which ends first."""
        return [need_of(self.run, visit) for visit in (*self._at_work(), *self._timers())]

    def replay(self, answers: Sequence[DryAnswer]) -> int:
        """How many were taken. It stops at one that no longer fits the workflow, but refuses a faulty last one."""
        for index, answer in enumerate(answers):
            visit = next((it for it in (*self._at_work(), *self._timers()) if it.id == answer.visit), None)
            if not (visit and visit.stage.id == answer.stage and answer.action in need_of(self.run, visit).actions):
                return index
            if answer.action == "elapse":
                self._settle(until=deadline(self.run, visit) or 0)
                continue
            try:
                self._commit(self._decided(visit, answer))
            except UsageError:
                if index == len(answers) - 1:
                    raise
                return index
            self._settle()
        return len(answers)

    def _decided(self, visit: Visit, answer: DryAnswer) -> list[Fact]:
        """The facts that an answer leads to. They are committed only if the whole answer is accepted."""
        run, facts = self.run, list[Fact]()

        def give(given: i.VisitInput) -> Run:
            facts.extend(new := decide(run, given))
            return preview(run, new)

        for given in inputs_for(run, visit, answer):
            run = give(given)
        while (reported := run.active.get(visit.id)) and reported.attempt:
            run = give(gate_input(run, reported, answer))
        return facts

    def _settle(self, until: float = 0) -> None:
        """Go on until an answer is needed, and the time is at least `until`."""
        while (run := self.run).live:
            if self._seq > _MAX_FACTS:
                self._commit(decide(run, i.Stop("budget", f"A dry run stops after {_MAX_FACTS:,} events.")))
            elif facts := decide(run, i.Tick()) or (run.chat and decide(run, i.NextReply(run.chat.id))):
                self._commit(facts)
            elif not self._jump(until):
                return

    def _jump(self, until: float) -> bool:
        """Moves the clock to when something is next due, unless work awaits an answer. Returns whether it moved."""
        run = self.run
        retries = retry_times(run)
        due = [at for visit in run.active.values() if (at := deadline(run, visit)) is not None and at > self._now]
        if not (retries or (due and (self._now < until or not self._at_work()))):
            return False
        if not retries:  # Waiting is not time at work.
            self._commit(decide(run, i.Wait(min(due))))
        self._now = min(retries + due)
        return True

    def _at_work(self) -> list[Visit]:
        return [visit for visit in self._open() if not visit.stage.moved_by_rules]

    def _timers(self) -> list[Visit]:
        return [visit for visit in self._open() if deadline(self.run, visit) is not None]

    def _open(self) -> list[Visit]:
        return [visit for visit in self.run.active.values() if self.run.live and visit.ready and not visit.error]

    def _commit(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            if (
                self._capped
                and isinstance(fact, e.RunEnded)
                and fact.reason == "budget"
                and self.run.spent.steps > MAX_STEPS
            ):
                fact = fact.model_copy(update={"detail": f"A dry run stops after {MAX_STEPS:,} stage visits."})
            self._seq += 1
            self._runs.apply(Event(self._seq, self._now, fact))
