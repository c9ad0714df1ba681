"""A run's moves from stage to stage and through its gates, as lines of a transcript."""

from typing import Any

from handrail.base.events import MAIN
from handrail.base.text import clip
from handrail.run import events as e
from handrail.run.data import is_silence
from handrail.run.record import cause_of, outcome_of
from handrail.run.wording import REFUSERS, outcome_label
from handrail_server.cli.terminal.lines import Lines
from handrail_server.cli.terminal.values import as_text, in_short
from handrail_server.cli.terminal.visits import ShownVisit, Visits

MARKS = {"done": ("✓", "green"), "skipped": ("▹", "yellow"), "failed": ("✗", "red"), "rejected": ("↩", "yellow")}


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
            how = f"redone from {feedback.stage}, on feedback by {feedback.by}: revision {fact.revision}"
        self._lines.line(f"Workflow {fact.workflow.name} {how}", "bold cyan")
        if used := [f"{name.partition('@')[0]}@{number}" for name, number in fact.agent_versions.items()]:
            self._lines.line(f"Agents: {', '.join(dict.fromkeys(used))}", "dim")

    def _in_visit(self, fact: e.VisitFact, seen: ShownVisit) -> None:
        lines, stage = self._lines, fact.stage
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
                lines.line(f"  ✓ check: {lines.short(fact.command, 100)}", "green")
            case e.Reviewed(passed=True) if seen.thread:
                feedback = f": {lines.short(fact.feedback)}" if fact.feedback else ""
                lines.line(f"  ✓ {'final review' if fact.final else 'review'}{feedback}", "green")
            case e.SignedOff():
                lines.line(f"  ✓ signed off by {fact.by}", "green")
            case e.ReportRefused():
                lines.line(f"  ✗ {'' if seen.thread == MAIN else f'{stage} '}sent back by {REFUSERS[fact.by]}", "red")
                lines.block(fact.feedback if lines.full else clip(fact.feedback, 1000))
            case e.StageCancelled():
                lines.line(f"▹ {stage} cancelled", "dim")
            case e.StageFinished():
                self._finished(fact, seen)

    def _finished(self, fact: e.StageFinished, seen: ShownVisit) -> None:
        lines, report, outcome = self._lines, fact.report, outcome_of(fact)
        if not seen.scope:
            self.sum_up()
        mark, style = MARKS[fact.status]
        if outcome == "overridden":
            lines.line(f"{mark} {fact.stage} {outcome_label(outcome)} ({fact.by})", "yellow")
        elif outcome != "done":
            lines.line(f"{mark} {fact.stage} {outcome}; on to {report.route or 'the end'}", style)
        elif seen.thread == MAIN or seen.routed:
            lines.line(f"{mark} {fact.stage}", style)
        else:
            lines.line(f"{mark} {fact.stage}", style, f": {lines.short(report.summary, 200)}")
            if report.output and not is_silence(report.output) and (seen.has_effect or lines.full):
                lines.line(f"  → {self._data(report.output)}", "dim")

    def _data(self, values: dict[str, Any]) -> str:
        return as_text(values) if self._lines.full else in_short(values)
