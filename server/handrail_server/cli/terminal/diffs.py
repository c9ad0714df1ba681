"""File changes in a terminal: an edit as it happens, what a sign-off is about, and what a finished run leaves."""

from collections.abc import Iterable
from contextlib import suppress

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from handrail.base.errors import HandrailError
from handrail.base.text import first_few
from handrail.run.changes import FilesChanged
from handrail.run.snapshot import Snapshot
from handrail.runtime.change_text import Kind, Line, diff_lines, note_lines, stat_lines, title_of, total_of
from handrail.runtime.changes import changes_of, described
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import Summary
from handrail_server.cli.terminal.console import err, out, plain, say

_STYLES: dict[Kind, str] = {
    "file": "bold",
    "hunk": "cyan",
    "added": "green",
    "removed": "red",
    "same": "none",
    "note": "dim",
}
_FILES_NAMED = 20
_FILES_ON_A_LINE = 6
_LINES_OF_AN_EDIT = 20
_MOST_FILES, _MOST_BYTES = 200, 2_000_000
"""Beyond these a call's files are only named. Their diffs would hold up the run that is being shown."""


def print_lines(console: Console, lines: Iterable[Line], indent: int = 0) -> None:
    """On a terminal, what is indented is also wrapped, so that no line of a file can pass for Handrail's own."""
    segments, margin = [], Segment(" " * indent)
    for kind, text in lines:
        pieces = [text]
        if indent and console.is_terminal:
            pieces = _wrapped(console, text.expandtabs(4), max(console.width - indent, 10))
        for piece in pieces:
            segments += [margin, Segment(piece, Style.parse(_STYLES[kind])), Segment.line()]
    console.print(Segments(segments), crop=False, end="")


def _wrapped(console: Console, text: str, width: int) -> list[str]:
    if (whole := Text(text)).cell_len <= width:
        return [text]
    first, *rest = (it.plain for it in whole.wrap(console, width - 2, overflow="fold"))
    return [first, *(f"↪ {it}" for it in rest)]


def call_lines(state: Summary, fact: FilesChanged, *, is_edit: bool, full: bool) -> list[Line]:
    """An edit as a diff, and anything else as a line of names with counts. With `full`, all of it as diffs."""
    names = list(fact.files)
    with suppress(HandrailError):
        changes = state.checkpoints.changes(fact.change) if full or fact.count <= _MOST_FILES else []
        if changes and (full or sum(it.size for _, *both in changes for it in both if it) <= _MOST_BYTES):
            found = described(state, changes)
            files = [*found.files, *found.run_files]
            if is_edit or full:
                return list(diff_lines(files, None if full else _LINES_OF_AN_EDIT))
            names = list(map(title_of, files))
    listed = first_few(names, _FILES_ON_A_LINE, total=fact.count - len(fact.files) + len(names))
    return [Line("note", plain(f"{'a check ' * (fact.by == 'check')}changed: {listed}"))] if names else []


async def print_outcome(handrail: Handrail, snapshot: Snapshot, *, in_chat: bool = False) -> None:
    """What a run that has ended changed, and how to see it and take it back. Nothing if it changed nothing."""
    if snapshot.status not in ("done", "stopped", "failed"):
        return
    state = await handrail.read(snapshot.conversation_id)
    run, name = state.runs.all[snapshot.run_id or ""], snapshot.run_id
    try:
        changes = await changes_of(state, run.id)
    except HandrailError as error:
        say(err, f"What it changed can't be shown. {error}", "red")
        return
    if run.finished_but_undone() and not in_chat:
        stages = ", ".join(dict.fromkeys(it.visit.stage.name for it in run.finished_but_undone()))
        say(out, f"The work of {stages} has been undone.", "yellow")
        say(out, f"To put it back: handrail undo {name} --redo")
        if snapshot.status == "done":
            say(out, f"To do it again: handrail resume {name}")
    if changes.files:
        say(out, f"Changed {total_of(changes.files)}", "bold")
    print_lines(out, [*stat_lines(changes.files, _FILES_NAMED), *note_lines(changes)])
    if changes.files:
        diff, undo = ("/diff", "/undo") if in_chat else (f"handrail diff {name}", f"handrail undo {name}")
        say(out, f"To see the changes: {diff}")
        say(out, f"To take them back: {undo}")
        if snapshot.status == "done" and snapshot.tests and not run.finished_but_undone():
            say(out, f"To write a signed receipt: handrail receipt {name} --output .handrail/receipts/{name}.json")
