"""A conversation's events as lines in a terminal. A tool call is folded to one line unless `full` is set."""

import json
import re
from collections import deque
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.text import Text

from handrail.authoring.planning.plan import PlanRefused, PlanStarted
from handrail.base.events import MAIN, Event, Notice, TurnEnded, TurnStarted, agent_of
from handrail.base.requests import FLAGS, Answer, Answered, Endorsed, Requested
from handrail.base.text import one_line
from handrail.chat import events as chat
from handrail.run.changes import FilesChanged, WorkspaceTooLarge
from handrail.run.events import Addressed, RunEnded, RunFact
from handrail.run.state import Run
from handrail.run.wording import state_label
from handrail.runtime.plugin import is_told_by_events
from handrail.runtime.state import State
from handrail_server.cli.terminal.console import Lines, plain, print_values, say
from handrail_server.cli.terminal.diffs import call_lines, print_lines
from handrail_server.cli.terminal.stage_lines import StageLines, Visits

_EDITS = ("edit_file", "write_file")
_Call = tuple[str, str]
"""A tool's name, and its arguments as the model wrote them."""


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
        self._open: dict[str, _Call] = {}
        self._changed: dict[str, FilesChanged] = {}
        """By the key of an open call, under whose line it is to be shown."""
        self._recent: deque[tuple[_Call, str]] = deque(maxlen=20)
        self._end_is_told = False
        self.unanswered = False
        """Whether the model's last reply failed, was empty or was cut off."""

    def recall(self, state: State, events: Iterable[Event]) -> None:
        """Show a stretch of the past, which `state` has folded."""
        for event in events:
            self.show(state, event)
        self.stages.sum_up()

    def show(self, state: State, event: Event) -> None:
        lines = self._lines
        match fact := event.fact:
            case chat.MessageAdded():
                self._message(fact.thread, fact.shown, fact.message.origin, fact.speaker)
            case Addressed():
                self._message(fact.thread, fact.text, "user", None)
            case chat.Replied():
                self._reply(fact, event.seq)
            case chat.CallFinished():
                call = self._open.pop(fact.key, ("call", ""))
                self._call(fact.thread, call, fact.result.text, fact.result.error)
                if changed := self._changed.pop(fact.key, None):
                    self._files(state, changed, is_edit=call[0] in _EDITS)
            case FilesChanged() if fact.key in self._open:
                self._changed[fact.key] = fact
            case FilesChanged():
                self._files(state, fact, is_edit=False)
            case WorkspaceTooLarge():
                lines.line(fact.text, "yellow")
            case chat.CallObserved():
                self._call(fact.thread, (fact.name, fact.arguments), fact.text, "failed" if fact.failed else None)
            case chat.Compacted():
                if fact.thread == MAIN:
                    lines.line("── older messages were replaced by a summary ──", "dim")
                lines.block(fact.summary if self._full else "")
            case RunEnded():
                self._ended(fact, state.runs.all.get(fact.run_id))
            case RunFact():
                self.stages.show(fact)
            case TurnStarted():
                self._end_is_told = False
            case TurnEnded():
                self.unanswered |= fact.reason == "error"
                if not self._end_is_told and fact.reason != "finished":
                    lines.line(fact.detail or "Stopped.", "red" if fact.detail else "yellow")
                self._end_is_told = False
            case PlanStarted():
                lines.line("Planning…", "dim")
            case PlanRefused():
                lines.line(fact.detail, "yellow" if fact.cancelled else "red")
            case Notice(progress=(_, _)):
                lines.line(fact.text, "dim")
            case Notice():
                say(self._console, fact.text, "red" if fact.level == "error" else "")
            case Requested(request=request) if self._echo_user:
                lines.line(f"? {request.prompt}", "yellow")
                lines.block(request.dependents)
                lines.block(request.detail or "")
                print_values(self._console, request.values, indent=6)
            case Answered():
                self._answer(fact.answer)
            case Endorsed(answer=answer):
                note = f": {answer.text}" if answer.text else ""
                lines.line(f"  approved by {answer.by}; more approvals are needed{note}", "yellow")

    def expect(self, state: State) -> None:
        """Learn of the visits and calls that began before this transcript did, and whose ends it will show."""
        run = state.runs.current
        visits = list(run.active.values()) if run else []
        for visit in visits:
            if not self.visits.is_open(visit.id):
                self.visits.enter(visit.id, visit.stage.id, visit.scope, visit.thread or None)
        for thread in {MAIN, *(visit.thread for visit in visits if visit.thread)}:
            self._open |= {call.key: (call.wire.name, call.wire.arguments) for call in state.threads[thread].open_calls}

    def unfold(self, count: int) -> None:
        """Print the latest tool calls whole."""
        if not self._recent:
            self._lines.line("There are no tool calls to unfold.", "dim")
        for (name, arguments), result in list(self._recent)[-count:]:
            self._lines.line(f"• {name} {arguments}", "bold")
            self._lines.block(result)

    def _message(self, thread: str, text: str, origin: str, speaker: str | None) -> None:
        if thread == MAIN and origin == "user":
            if self._echo_user:
                self._lines.line(f"\n› {text}", "bold")
        elif speaker:
            self._lines.speech(speaker, text)
        elif self._full:
            self._lines.block(text)

    def _reply(self, fact: chat.Replied, seq: int) -> None:
        text, calls, thread = fact.message.text, fact.message.calls, fact.thread
        self._open |= {f"{seq}.{index}": (call.name, call.arguments) for index, call in enumerate(calls)}
        if text.strip() and thread == MAIN:
            self._console.print(prose(self._console, text), soft_wrap=not self._console.is_terminal)
        elif text.strip() and (self._full or agent_of(thread)) and not self.visits.is_folded(thread):
            self._lines.speech(self.visits.name_of(thread), text)
        if thread == MAIN:
            self.unanswered = fact.cut_off or not (text.strip() or calls)
        if thread == MAIN and self.unanswered:
            flaw = "was cut off at the limit on its length" if fact.cut_off else "was empty"
            self._lines.line(f"The model's reply {flaw}.", "yellow")

    def _call(self, thread: str, call: _Call, result: str, error: str | None) -> None:
        self._recent.append((call, result))
        if self.visits.is_folded(thread):
            return
        (name, arguments), who = call, "" if thread == MAIN else f"{self.visits.name_of(thread)} │ "
        if self._full:
            self._lines.line(f"  {who}• {name} {arguments}", "red" if error else "bold")
            self._lines.block(result)
        elif not (is_told_by_events(name, error) or (name == "propose_plans" and not error)):
            gist = result.partition("): ")[2] if error else _gist(name, result)
            line = f"{name} {_subject(arguments)} → {one_line(gist or result, 120)}"
            self._lines.clipped(f"  {who}{'✗' if error else '•'} {line}", "red" if error else "dim")

    def _files(self, state: State, fact: FilesChanged, *, is_edit: bool) -> None:
        if fact.count and not self.visits.get(fact.visit or "").folded:
            print_lines(self._console, call_lines(state, fact, is_edit=is_edit, full=self._full), 6)

    def _ended(self, fact: RunEnded, run: Run | None) -> None:
        self.stages.sum_up()
        if fact.status == "done":
            self._lines.line("Workflow done", "bold green")
            return
        self._end_is_told = fact.detail is not None
        if not (run and run.amended and run.end == fact):  # The start of the revision tells of that.
            line = f"Workflow {state_label(fact.status, fact.reason)}. {self._lines.short(fact.detail or '', 600)}"
            self._lines.line(line, "bold red" if fact.status == "failed" else "bold yellow")

    def _answer(self, answer: Answer) -> None:
        if answer.by not in FLAGS:
            self.visits.start_over()
        if self._echo_user or answer.by in FLAGS:
            verdict = {True: "approved", False: "refused", None: "answered"}[answer.approve]
            self._lines.line(f"  {verdict} by {answer.by}{': ' + answer.text if answer.text else ''}", "yellow")
            print_values(self._console, answer.fields, indent=6)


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
