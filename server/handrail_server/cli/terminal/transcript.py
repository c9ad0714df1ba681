"""A conversation's events as lines in a terminal. A tool call is folded to one line unless `full` is set."""

import json
import re
from collections import deque
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from handrail.base.events import MAIN, agent_of
from handrail.base.requests import FLAGS
from handrail.base.text import clip, one_line
from handrail.run.wording import state_label
from handrail.runtime.projection import PublicEvent
from handrail.runtime.reporting_tools import is_told_by_events
from handrail.runtime.state import State
from handrail_server.cli.terminal.console import plain
from handrail_server.cli.terminal.lines import Lines
from handrail_server.cli.terminal.stage_lines import StageLines
from handrail_server.cli.terminal.values import print_values
from handrail_server.cli.terminal.visits import Visits


def prose(console: Console, text: str) -> RenderableType:
    if not console.is_terminal:
        return Text(plain(text))
    from handrail_server.cli.terminal.markdown import SafeMarkdown

    return SafeMarkdown(text)


class Transcript:
    def __init__(self, console: Console, *, echo_user: bool = True, full: bool = False) -> None:
        self._console = console
        self._echo_user = echo_user
        self._full = full
        self._lines = Lines(console, full=full)
        self.visits = Visits(fold=not full)
        self.stages = StageLines(self._lines, self.visits)
        self._open: dict[str, dict[str, str]] = {}
        self._recent: deque[tuple[dict[str, str], str]] = deque(maxlen=20)
        self._last_detail: str | None = None
        self.unanswered = False
        """Whether the model's last reply failed, was empty or was cut off."""

    def show(self, event: PublicEvent) -> None:
        if method := getattr(self, f"_on_{event.type}", None):
            method(event.data)

    def expect(self, state: State) -> None:
        """Learn of the visits and calls that began before this transcript did, and whose ends it will show."""
        run = state.runs.current
        visits = list(run.active.values()) if run else []
        for visit in visits:
            if not self.visits.is_open(visit.id):
                self.visits.enter(visit.id, visit.stage.id, visit.scope, visit.thread or None)
        for thread in {MAIN, *(visit.thread for visit in visits if visit.thread)}:
            calls = state.threads[thread].open_calls
            self._open |= {call.key: {"name": call.wire.name, "arguments": call.wire.arguments} for call in calls}

    def unfold(self, count: int) -> None:
        """Print the latest tool calls whole."""
        if not self._recent:
            self._lines.line("There are no tool calls to unfold.", "dim")
        for call, result in list(self._recent)[-count:]:
            self._lines.line(f"• {call['name']} {call['arguments']}", "bold")
            self._lines.block(result)

    def _on_message(self, data: dict[str, Any]) -> None:
        if data["thread"] == MAIN and data["origin"] == "user":
            if self._echo_user:
                self._lines.line(f"\n› {data['text']}", "bold")
        elif data["speaker"]:
            self._lines.speech(data["speaker"], data["text"])
        elif self._full:
            self._lines.block(data["text"])

    def _on_reply(self, data: dict[str, Any]) -> None:
        self._open |= {call["key"]: call for call in data["calls"]}
        text, thread = data["text"], data["thread"]
        if text.strip() and thread == MAIN:
            self._console.print(prose(self._console, text), soft_wrap=not self._console.is_terminal)
        elif text.strip() and (self._full or agent_of(thread)) and not self.visits.is_folded(thread):
            self._lines.speech(self.visits.name_of(thread), text)
        if thread == MAIN:
            self.unanswered = data["cut_off"] or not (text.strip() or data["calls"])
        if thread == MAIN and self.unanswered:
            flaw = "was cut off at the limit on its length" if data["cut_off"] else "was empty"
            self._lines.line(f"The model's reply {flaw}.", "yellow")

    def _on_tool_result(self, data: dict[str, Any]) -> None:
        call = self._open.pop(data["key"], {"name": "call", "arguments": ""})
        self._recent.append((call, data["text"]))
        error, thread = data["error"] or "", data["thread"]
        if self.visits.is_folded(thread):
            return
        who = "" if thread == MAIN else f"{self.visits.name_of(thread)} │ "
        if self._full:
            self._lines.line(f"  {who}• {call['name']} {call['arguments']}", "red" if error else "bold")
            self._lines.block(data["text"])
        elif not (is_told_by_events(call["name"], error) or (call["name"] == "propose_plans" and not error)):
            gist = data["text"].partition("): ")[2] if error else _gist(call["name"], data["text"])
            line = f"{call['name']} {_subject(call['arguments'])} → {one_line(gist or data['text'], 120)}"
            self._lines.clipped(f"  {who}{'✗' if error else '•'} {line}", "red" if error else "dim")

    def _on_host_call(self, data: dict[str, Any]) -> None:
        self._open[data["key"]] = data
        self._on_tool_result(data)

    def _on_workflow_progress(self, data: dict[str, Any]) -> None:
        self.stages.show(data)

    def _on_workflow_review_progress(self, data: dict[str, Any]) -> None:
        seen = self.visits.get(data["visit"])
        match None if seen.folded else data["step"]:
            case "reported" if seen.thread == MAIN:
                self._lines.line(f"  report: {self._lines.short(data['summary'])}")
            case "checked" if data["exit_code"] == 0:
                self._lines.line(f"  ✓ check: {self._lines.short(data['command'], 100)}", "green")
            case "reviewed" if data["passed"] and seen.thread:
                feedback = f": {self._lines.short(data['feedback'])}" if data["feedback"] else ""
                self._lines.line(f"  ✓ {'final review' if data['final'] else 'review'}{feedback}", "green")
            case "signed_off":
                self._lines.line(f"  ✓ signed off by {data['by']}", "green")
            case "refused":
                by = {"protect": "the protected files", "person": "the user"}.get(data["by"], f"the {data['by']}")
                which = "" if seen.thread == MAIN else f"{data['stage']} "
                self._lines.line(f"  ✗ {which}sent back by {by}", "red")
                self._lines.block(data["feedback"] if self._full else clip(data["feedback"], 1000))

    def _on_workflow_completed(self, data: dict[str, Any]) -> None:
        self.stages.sum_up()
        self._lines.line("Workflow done", "bold green")

    def _on_workflow_stopped(self, data: dict[str, Any]) -> None:
        self.stages.sum_up()
        self._last_detail = data["detail"]
        state = state_label(data["status"], data["reason"])
        colour = "red" if data["status"] == "failed" else "yellow"
        self._lines.line(f"Workflow {state}. {self._lines.short(data['detail'] or '', 600)}", f"bold {colour}")

    def _on_turn_started(self, data: dict[str, Any]) -> None:
        self._last_detail = None

    def _on_turn_ended(self, data: dict[str, Any]) -> None:
        self.unanswered |= data["reason"] == "error"
        if self._last_detail is None and data["reason"] != "finished":
            self._lines.line(data["detail"] or "Stopped.", "red" if data["detail"] else "yellow")
        self._last_detail = None

    def _on_plan_started(self, data: dict[str, Any]) -> None:
        self._lines.line("Planning…", "dim")

    def _on_plan_refused(self, data: dict[str, Any]) -> None:
        self._lines.line(data["detail"], "yellow" if data["cancelled"] else "red")

    def _on_notice(self, data: dict[str, Any]) -> None:
        self._lines.unbroken(data["text"], "red" if data["level"] == "error" else "")

    def _on_compacted(self, data: dict[str, Any]) -> None:
        if data["thread"] == MAIN:
            self._lines.line("── older messages were replaced by a summary ──", "dim")
        if self._full:
            self._lines.block(data["summary"])

    def _on_request(self, data: dict[str, Any]) -> None:
        if self._echo_user:
            self._lines.line(f"? {data['prompt']}", "yellow")
            self._lines.block(data["detail"] or "")
            print_values(self._console, data["values"], indent=6)

    def _on_answer(self, data: dict[str, Any]) -> None:
        if data["by"] not in FLAGS:
            self.visits.start_over()
        if self._echo_user or data["by"] in FLAGS:
            verdict = {True: "approved", False: "refused", None: "answered"}[data["approve"]]
            self._lines.line(f"  {verdict} by {data['by']}{': ' + data['text'] if data['text'] else ''}", "yellow")
            print_values(self._console, data["fields"], indent=6)

    def _on_endorsement(self, data: dict[str, Any]) -> None:
        note = f": {data['text']}" if data["text"] else ""
        self._lines.line(f"  approved by {data['by']}; more approvals are needed{note}", "yellow")


def _gist(tool: str, result: str) -> str:
    ended = re.fullmatch(r"(?s)(.*)\n\[exit status (-?\d+)]", result) if tool == "run_command" else None
    if tool == "read_file":
        result = re.sub(r"^\d+\t", "", result)
    lines = (ended[1] if ended else result).strip().splitlines()
    failed = f"exit {ended[2]}, " if ended and ended[2] != "0" else ""
    return failed + (f"{len(lines)} lines" if len(lines) > 1 else "".join(lines))


def _subject(arguments: str) -> str:
    """The argument that says what a call is about."""
    try:
        values = json.loads(arguments)
    except (ValueError, RecursionError):
        return ""
    known = ("command", "pattern", "path", "file_path", "notebook_path", "url", "name", "question", "reason")
    names = known if isinstance(values, dict) else ()
    return one_line(next((str(values[name]) for name in names if name in values), ""), 60)
