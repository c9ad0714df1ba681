"""A run's moves from stage to stage, as lines of a transcript. Each `_on_` is a step of `workflow_progress`."""

from typing import Any

from handrail.base.events import MAIN
from handrail.base.text import clip
from handrail.run.data import is_silence
from handrail_server.cli.terminal.lines import Lines
from handrail_server.cli.terminal.values import as_text, in_short
from handrail_server.cli.terminal.visits import Visits

MARKS = {"done": ("✓", "green"), "skipped": ("▹", "yellow"), "failed": ("✗", "red"), "rejected": ("↩", "yellow")}


class StageLines:
    def __init__(self, lines: Lines, visits: Visits) -> None:
        self._lines = lines
        self._visits = visits

    def show(self, data: dict[str, Any]) -> None:
        if method := getattr(self, f"_on_{data['step']}", None):
            method(data)

    def sum_up(self) -> None:
        if hidden := self._visits.take_hidden():
            self._lines.line(f"… and {hidden} (`handrail log --full` has each)", "dim")

    def _on_started(self, data: dict[str, Any]) -> None:
        if "parent" not in data:
            self._visits.forget()
        how = f"amended by {data['amended_by']}: revision {data['revision']}" if "parent" in data else "started"
        if feedback := data.get("feedback"):
            how = f"redone from {feedback['stage']}, on feedback by {feedback['by']}: revision {data['revision']}"
        self._lines.line(f"Workflow {data['workflow']} {how}", "bold cyan")
        if used := [f"{name.partition('@')[0]}@{number}" for name, number in data["agent_versions"].items()]:
            self._lines.line(f"Agents: {', '.join(dict.fromkeys(used))}", "dim")

    def _on_resumed(self, data: dict[str, Any]) -> None:
        self._visits.start_over()
        self._lines.line("Workflow resumed", "bold cyan")

    def _on_entered(self, data: dict[str, Any]) -> None:
        """Most of the engine's own stages are over at once, so they get a line only then."""
        seen = self._visits.enter(data["visit"], data["stage"], data["scope"], data["thread"])
        if seen.thread and not seen.folded:
            who = f" ({seen.name})" if seen.name not in ("", data["stage"]) else ""
            self._lines.line(f"▸ {data['stage']}", "bold cyan", who)

    def _on_skipped(self, data: dict[str, Any]) -> None:
        if self._visits.shows_skip(data["stage"]):
            self._lines.line(f"▹ {data['stage']} skipped", "dim")

    def _on_reminded(self, data: dict[str, Any]) -> None:
        if not self._visits.get(data["visit"]).folded:
            self._lines.line(f"  Stage {data['stage']} is not reported yet; the agent was reminded.", "yellow")

    def _on_routed(self, data: dict[str, Any]) -> None:
        seen = self._visits.get(data["visit"])
        seen.routed = True
        if not seen.folded:
            sure = f"{data['confidence']:.0%} sure" + (f" of {data['chosen']}, too little" if data["chosen"] else "")
            to = f" → {data['route']}" if data["route"] not in (None, data["label"]) else ""
            decision = f"  ◆ {data['label'] or 'decided'} ({sure}){to}"
            self._lines.line(decision, "cyan", f": {self._lines.short(data['reason'])}")

    def _on_effect_started(self, data: dict[str, Any]) -> None:
        seen = self._visits.get(data["visit"])
        seen.has_effect = True
        if not seen.folded:
            given = self._data(data["arguments"])
            self._lines.line(f"▸ {data['stage']}", "bold cyan", given and f" with {given}")

    def _on_effect_reused(self, data: dict[str, Any]) -> None:
        self._visits.get(data["visit"]).has_effect = True

    def _on_errored(self, data: dict[str, Any]) -> None:
        if self._visits.shows_error(data["stage"]):
            first, _, rest = data["detail"].partition("\n")
            how, style = ("failed and will be tried again", "yellow") if data["retrying"] else ("failed", "red")
            self._lines.line(f"✗ {data['stage']} {how}: {self._lines.short(first)}", style)
            self._lines.block(rest if self._lines.full else clip(rest, 600))

    def _on_cancelled(self, data: dict[str, Any]) -> None:
        if not self._visits.leave(data["visit"], data["stage"], "cancelled").folded:
            self._lines.line(f"▹ {data['stage']} cancelled", "dim")

    def _on_finished(self, data: dict[str, Any]) -> None:
        lines, stage, status = self._lines, data["stage"], data["status"]
        seen = self._visits.leave(data["visit"], stage, status)
        if seen.folded:
            return
        if not seen.scope:
            self.sum_up()
        mark, style = MARKS[status]
        if data["verdict"] == "override":
            lines.line(f"✓ {stage} passed by hand ({data['by']})", "yellow")
        elif status != "done":
            lines.line(f"{mark} {stage} {status}; on to {data['route'] or 'the end'}", style)
        elif seen.thread == MAIN or seen.routed:
            lines.line(f"✓ {stage}", style)
        else:
            lines.line(f"✓ {stage}", style, f": {lines.short(data['summary'], 200)}")
            if data["output"] and not is_silence(data["output"]) and (seen.has_effect or lines.full):
                lines.line(f"  → {self._data(data['output'])}", "dim")

    def _data(self, values: dict[str, Any]) -> str:
        return as_text(values) if values and self._lines.full else in_short(values)
