"""A run's moves from stage to stage and through its gates, as lines of a transcript.

Of a long loop or a wide fan-out it shows the first few visits, and counts the rest.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from handrail.authoring.planning.plan import THREAD_PREFIX
from handrail.base.events import MAIN, agent_of
from handrail.base.text import clip
from handrail.run import events as e
from handrail.run.data import is_silence
from handrail.run.record import cause_of, outcome_of, tracks_around
from handrail.run.wording import REFUSERS, outcome_label, repeated_steps
from handrail.runtime.revisions import UNDONE
from handrail_server.cli.terminal.console import Lines, as_text, in_short
from handrail_server.cli.terminal.test_results import describe_command, print_tests

_REPEATS_SHOWN = 3
_TRACKS_SHOWN = 8
_STAGES_NAMED = 4

MARKS = {"done": ("✓", "green"), "skipped": ("▹", "yellow"), "failed": ("✗", "red"), "rejected": ("↩", "yellow")}


@dataclass
class ShownVisit:
    thread: str | None = MAIN
    """None if no agent does it."""
    scope: str = ""
    name: str = ""
    """Its agent's name, with a number if another agent at work has the same."""
    title: str = ""
    """Of the visit that closes a workflow, which is no stage of the file. Others go by their stage's id."""
    folded: bool = False
    has_effect: bool = False
    routed: bool = False
    tests_failed: bool = False
    """Its last event was a result that shut the gate, so the refusal that follows has nothing to add."""


class Visits:
    def __init__(self, *, fold: bool) -> None:
        self._fold = fold
        self._open: dict[str, ShownVisit] = {}
        self._threads: dict[str, ShownVisit] = {}
        self._entered: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()
        self._hidden: Counter[tuple[str, str]] = Counter()

    def follow(self, fact: e.VisitFact) -> ShownVisit:
        """Take note of the fact, and return what is known of its visit."""
        if isinstance(fact, e.StageOpened):
            self.enter(fact.visit, fact.stage, fact.scope, fact.thread or None).title = fact.name if fact.audit else ""
        seen = self.get(fact.visit)
        seen.routed |= isinstance(fact, e.Routed)
        seen.has_effect |= isinstance(fact, e.EffectStarted | e.EffectReused)
        if isinstance(fact, e.StageFinished | e.StageCancelled):
            self._open.pop(fact.visit, None)
            if self._threads.get(seen.thread or "") is seen:
                del self._threads[seen.thread or ""]
            if seen.folded:
                self._hidden[fact.stage, fact.status if isinstance(fact, e.StageFinished) else "cancelled"] += 1
        return seen

    def enter(self, visit: str, stage: str, scope: str, thread: str | None) -> ShownVisit:
        if thread == MAIN:
            self.start_over()
        seen = self._open[visit] = ShownVisit(thread, scope, folded=self._is_too_many(stage, scope) and thread != MAIN)
        if thread and (name := agent_of(thread)):
            others = {it.name for key, it in self._threads.items() if key != thread}
            names = (name if number == 1 else f"{name} {number}" for number in range(1, len(others) + 2))
            seen.name = next(it for it in names if it not in others)
            self._threads[thread] = seen
        return seen

    def is_open(self, visit: str) -> bool:
        return visit in self._open

    def get(self, visit: str) -> ShownVisit:
        return self._open.get(visit) or ShownVisit()

    def shows_skip(self, stage: str) -> bool:
        if hidden := self._is_too_many(stage, ""):
            self._hidden[stage, "skipped"] += 1
        return not hidden

    def shows_error(self, stage: str) -> bool:
        """A folded visit's error is shown too, since that may be the only visit that went wrong."""
        self._errors[stage] += 1
        if hidden := self._fold and self._errors[stage] > _REPEATS_SHOWN:
            self._hidden[stage, "errors"] += 1
        return not hidden

    def is_folded(self, thread: str) -> bool:
        # The thread of a `review` stage has its visit in its name.
        audited = (self._open[part] for part in thread.split(".") if part in self._open)
        seen = self._threads.get(thread) or next(audited, None)
        return bool(seen and seen.folded)

    def name_of(self, thread: str) -> str:
        if seen := self._threads.get(thread):
            return seen.name
        return agent_of(thread) or ("planner" if thread.startswith(THREAD_PREFIX) else "reviewer")

    def forget(self) -> None:
        """A new run numbers its visits anew."""
        self._open, self._threads = {}, {}
        self.start_over()

    def start_over(self) -> None:
        """Count repeats from zero again: stages that wait for a person or for the chat never flood the screen."""
        self._entered.clear()
        self._errors.clear()

    def take_hidden(self) -> str:
        """What was left out since the last call, in words."""
        hidden, self._hidden = self._hidden, Counter()
        if len(hidden) <= _STAGES_NAMED:
            return ", ".join(f"{stage} ×{count:,} {how}" for (stage, how), count in hidden.items())
        endings: Counter[str] = Counter()
        for (_, how), count in hidden.items():
            endings[how] += count
        stages = len({stage for stage, _ in hidden})
        return f"{', '.join(f'{count:,} {how}' for how, count in endings.items())} in {stages:,} stages"

    def _is_too_many(self, stage: str, scope: str) -> bool:
        self._entered[stage] += 1
        is_far_along = any(track.number >= _TRACKS_SHOWN for track in tracks_around(scope))
        return self._fold and (self._entered[stage] > _REPEATS_SHOWN or is_far_along)


class StageLines:
    def __init__(self, lines: Lines, visits: Visits) -> None:
        self._lines = lines
        self._visits = visits

    def show(self, fact: e.RunFact) -> None:
        lines, visits = self._lines, self._visits
        match fact:
            case e.RunStarted():
                self._started(fact)
            case e.RunResumed():
                visits.start_over()
                lines.line("Workflow resumed", "bold cyan")
            case e.TestsFound():
                lines.line(describe_command(fact.command, fact.source, has_report=fact.has_report), "dim")
            case e.StageSkipped() if visits.shows_skip(fact.stage):
                lines.line(f"▹ {fact.stage} skipped", "dim")
            case e.StageErrored() if visits.shows_error(fact.stage):
                first, _, rest = fact.detail.partition("\n")
                how, style = ("failed and will be tried again", "yellow") if fact.retry_at else ("failed", "red")
                lines.line(f"✗ {fact.stage} {how}: {lines.short(first)}", style)
                lines.block(rest if lines.full else clip(rest, 600))
            case e.VisitFact() if not (seen := visits.follow(fact)).folded:
                self._in_visit(fact, seen)

    def sum_up(self) -> None:
        if hidden := self._visits.take_hidden():
            self._lines.line(f"… and {hidden} (`handrail log --full` has each)", "dim")

    def _started(self, fact: e.RunStarted) -> None:
        how = f"amended by {fact.amended_by}: revision {fact.revision}"
        if cause_of(fact) == "start":
            self._visits.forget()
            how = "started"
        elif feedback := fact.feedback:
            cause = "after an undo" if feedback.text == UNDONE else "on feedback"
            how = f"redone from {feedback.stage}, {cause} by {feedback.by}: revision {fact.revision}"
        self._lines.line(f"Workflow {fact.workflow.name} {how}", "bold cyan")
        if used := [f"{name.partition('@')[0]}@{number}" for name, number in fact.agent_versions.items()]:
            self._lines.line(f"Agents: {', '.join(dict.fromkeys(used))}", "dim")

    def _in_visit(self, fact: e.VisitFact, seen: ShownVisit) -> None:
        lines, stage = self._lines, seen.title or fact.stage
        match fact:
            case e.StageOpened() if seen.thread:  # The engine's own stages get a line only when they act or end.
                lines.line(f"▸ {stage}", "bold cyan", f" ({seen.name})" if seen.name not in ("", stage) else "")
            case e.Reminded():
                lines.line(f"  Stage {stage} is not reported yet; the agent was reminded.", "yellow")
            case e.Routed():
                sure = f"{fact.confidence:.0%} sure" + (f" of {fact.chosen}, too little" if fact.chosen else "")
                to = f" → {fact.route}" if fact.route not in (None, fact.label) else ""
                lines.line(f"  ◆ {fact.label or 'decided'} ({sure}){to}", "cyan", f": {lines.short(fact.reason)}")
            case e.EffectStarted():
                lines.line(f"▸ {stage}", "bold cyan", f" with {self._data(fact.arguments)}" if fact.arguments else "")
            case e.ReportMade() if seen.thread == MAIN:
                lines.line(f"  report: {lines.short(fact.report.summary)}")
            case e.CheckRan(exit_code=0):
                whose = f" of {fact.origin.stage}, again" if fact.origin else ""
                lines.line(f"  ✓ check{whose}: {lines.short(fact.command, 100)}", "green")
            case e.TestsRan(origin=e.CheckOrigin(stage=whose)) if fact.summary.reused and not fact.summary.problem:
                lines.line(f"  ✓ tests of {whose} still hold", "green")
            case e.TestsRan():
                own = "tests" if seen.thread == MAIN else f"tests of {stage}"
                print_tests(lines, f"tests of {fact.origin.stage}, again" if fact.origin else own, fact.summary)
            case e.TestsAnswered(approved=True):
                lines.line(f"  ! change allowed by {fact.by}", "yellow", f": {fact.files.listed()}")
            case e.FilesDiffered() if fact.voids:
                lines.line(
                    f"  ↻ files changed, so {stage} repeats its {repeated_steps(fact.voids)}",
                    "yellow",
                    f": {fact.names}",
                )
            case e.ChangeAnswered(approved=True):
                lines.line(f"  ✓ change signed by {fact.by}", "green", f": {', '.join(fact.files)}")
            case e.Reviewed(passed=True) if seen.thread:
                feedback = f": {lines.short(fact.feedback)}" if fact.feedback else ""
                lines.line(f"  ✓ {'final review' if fact.final else 'review'}{feedback}", "green")
            case e.SignedOff():
                lines.line(f"  ✓ signed off by {fact.by}", "green")
            case e.ReportRefused():
                lines.line(f"  ✗ {'' if seen.thread == MAIN else f'{stage} '}sent back by {REFUSERS[fact.by]}", "red")
                if not seen.tests_failed:
                    lines.block(fact.feedback if lines.full else clip(fact.feedback, 1000))
            case e.StageCancelled():
                lines.line(f"▹ {stage} cancelled", "dim")
            case e.StageFinished():
                self._finished(fact, seen)
        seen.tests_failed = isinstance(fact, e.TestsRan) and bool(fact.summary.problem)

    def _finished(self, fact: e.StageFinished, seen: ShownVisit) -> None:
        lines, report, outcome = self._lines, fact.report, outcome_of(fact)
        stage = seen.title or fact.stage
        if not seen.scope:
            self.sum_up()
        mark, style = MARKS[fact.status]
        if outcome == "overridden":
            lines.line(f"{mark} {stage} {outcome_label(outcome)} ({fact.by})", "yellow")
        elif outcome != "done":
            lines.line(f"{mark} {stage} {outcome}; on to {report.route or 'the end'}", style)
        elif seen.thread == MAIN or seen.routed:
            lines.line(f"{mark} {stage}", style)
        else:
            lines.line(f"{mark} {stage}", style, f": {lines.short(report.summary, 200)}")
            if report.output and not is_silence(report.output) and (seen.has_effect or lines.full):
                lines.line(f"  → {self._data(report.output)}", "dim")

    def _data(self, values: dict[str, Any]) -> str:
        return as_text(values) if self._lines.full else in_short(values)
