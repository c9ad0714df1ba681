"""A conversation's events as lines in a terminal. A tool call is folded to one line unless `full` is set."""

import json
import re
from collections import deque
from typing import Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from handrail.app.projection import PublicEvent
from handrail.base.events import MAIN
from handrail.base.text import clip, one_line
from handrail.chat.thread import Call
from handrail_server.cli.console import plain

# The gate's own events say what became of these.
_REPORTS = {"report_workflow_stage", "report_workflow_stage_status"}


def prose(console: Console, text: str) -> RenderableType:
    if not console.is_terminal:
        return Text(plain(text))
    from handrail_server.cli.markdown import SafeMarkdown

    return SafeMarkdown(text)


class Transcript:
    def __init__(self, console: Console, *, echo_user: bool = True, full: bool = False) -> None:
        self._console = console
        self._echo_user = echo_user
        self._full = full
        self._open: dict[str, dict[str, str]] = {}
        self._recent: deque[tuple[dict[str, str], str]] = deque(maxlen=20)
        self._last_detail: str | None = None

    def show(self, event: PublicEvent) -> None:
        if method := getattr(self, f"_on_{event.type}", None):
            method(event.data)

    def expect(self, calls: list[Call]) -> None:
        """Calls that were written before this transcript began, and whose results it will show."""
        self._open |= {call.key: {"name": call.wire.name, "arguments": call.wire.arguments} for call in calls}

    def unfold(self, count: int) -> None:
        """Print the latest tool calls whole."""
        if not self._recent:
            self._line("There are no tool calls to unfold.", "dim")
        for call, result in list(self._recent)[-count:]:
            self._line(f"• {call['name']} {call['arguments']}", "bold")
            self._block(result)

    def _on_message(self, data: dict[str, Any]) -> None:
        if data["thread"] == MAIN and data["origin"] == "user":
            if self._echo_user:
                self._line(f"\n› {data['text']}", "bold")
        elif self._full:
            self._block(data["text"])

    def _on_reply(self, data: dict[str, Any]) -> None:
        self._open |= {call["key"]: call for call in data["calls"]}
        if data["text"].strip() and data["thread"] == MAIN:
            self._console.print(prose(self._console, data["text"]), soft_wrap=not self._console.is_terminal)
        elif data["text"].strip() and self._full:
            self._block(f"reviewer: {data['text']}")

    def _on_tool_result(self, data: dict[str, Any]) -> None:
        call = self._open.pop(data["key"], {"name": "call", "arguments": ""})
        self._recent.append((call, data["text"]))
        error, who = data["error"] or "", "" if data["thread"] == MAIN else "  reviewer: "
        if self._full:
            self._line(f"  {who}• {call['name']} {call['arguments']}", "red" if error else "bold")
            self._block(data["text"])
        elif call["name"] not in _REPORTS or (error and not error.startswith(("refused_by", "gate_"))):
            gist = data["text"].partition("): ")[2] if error else _gist(call["name"], data["text"])
            line = f"{call['name']} {_subject(call['arguments'])} → {one_line(gist or data['text'], 120)}"
            text = Text(plain(f"  {who}{'✗' if error else '•'} {line}"), style="red" if error else "dim")
            self._console.print(text, no_wrap=True, overflow="ellipsis", soft_wrap=not self._console.is_terminal)

    def _on_host_call(self, data: dict[str, Any]) -> None:
        self._open[data["key"]] = data
        self._on_tool_result(data)

    def _on_workflow_progress(self, data: dict[str, Any]) -> None:
        match data["step"]:
            case "started":
                self._line(f"Workflow {data['workflow']} started", "bold cyan")
            case "entered":
                self._line(f"▸ {data['stage']}", "bold cyan")
            case "skipped":
                self._line(f"▹ {data['stage']} skipped", "dim")
            case "reminded":
                self._line(f"  Stage {data['stage']} is not reported yet; the agent was reminded.", "yellow")
            case "resumed":
                self._line("Workflow resumed", "bold cyan")
            case "finished" if data["verdict"] == "override":
                self._line(f"✓ {data['stage']} passed by hand ({data['by']})", "yellow")
            case "finished":
                self._line(f"✓ {data['stage']}", "green")

    def _on_workflow_review_progress(self, data: dict[str, Any]) -> None:
        match data["step"]:
            case "reported":
                self._line(f"  report: {self._short(data['summary'])}")
            case "checked" if data["exit_code"] == 0:
                self._line(f"  ✓ check: {self._short(data['command'], 100)}", "green")
            case "reviewed" if data["passed"]:
                feedback = f": {self._short(data['feedback'])}" if data["feedback"] else ""
                self._line(f"  ✓ {'final review' if data['final'] else 'review'}{feedback}", "green")
            case "signed_off":
                self._line(f"  ✓ signed off by {data['by']}", "green")
            case "refused":
                by = {"protect": "the protected files", "person": "the user"}.get(data["by"], f"the {data['by']}")
                self._line(f"  ✗ sent back by {by}", "red")
                self._block(data["feedback"] if self._full else clip(data["feedback"], 1000))

    def _on_workflow_completed(self, data: dict[str, Any]) -> None:
        self._line("Workflow done", "bold green")

    def _on_workflow_stopped(self, data: dict[str, Any]) -> None:
        self._last_detail = data["detail"]
        why = "" if data["status"] == "failed" else f" ({data['reason']})"
        colour = "red" if data["status"] == "failed" else "yellow"
        self._line(f"Workflow {data['status']}{why}. {self._short(data['detail'] or '', 600)}", f"bold {colour}")

    def _on_turn_ended(self, data: dict[str, Any]) -> None:
        if self._last_detail is None and data["reason"] != "finished":
            self._line(data["detail"] or "Stopped.", "red" if data["detail"] else "yellow")
        self._last_detail = None

    def _on_notice(self, data: dict[str, Any]) -> None:
        self._line(data["text"], "red" if data["level"] == "error" else "")

    def _on_compacted(self, data: dict[str, Any]) -> None:
        if data["thread"] == MAIN:
            self._line("── older messages were replaced by a summary ──", "dim")
        if self._full:
            self._block(data["summary"])

    def _on_request(self, data: dict[str, Any]) -> None:
        if self._echo_user:
            self._line(f"? {data['prompt']}", "yellow")
            self._block(data["detail"] or "")

    def _on_answer(self, data: dict[str, Any]) -> None:
        if self._echo_user or data["by"] == "--yes":
            verdict = {True: "approved", False: "refused", None: "answered"}[data["approve"]]
            self._line(f"  {verdict} by {data['by']}{': ' + data['text'] if data['text'] else ''}", "yellow")

    def _short(self, text: str, limit: int = 300) -> str:
        return text if self._full else one_line(text, limit)

    def _line(self, text: str, style: str = "") -> None:
        self._console.print(Text(plain(text), style=style), soft_wrap=not self._console.is_terminal)

    def _block(self, text: str) -> None:
        if text.strip():
            block = Text(plain(text.strip()), style="dim", overflow="fold")
            self._console.print(Padding(block, (0, 0, 0, 6), expand=False))


def _gist(tool: str, result: str) -> str:
    ended = re.fullmatch(r"(?s)(.*)\n\[exit status (-?\d+)]", result) if tool == "run_command" else None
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
