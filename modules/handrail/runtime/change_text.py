"""File changes as lines of text, for a terminal, a notice, a host's dialog or a page without script."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from shlex import quote
from typing import Literal, NamedTuple

from handrail.base.errors import HandrailError
from handrail.base.requests import Request
from handrail.base.text import counted, fair_share, first_few, one_line, plain
from handrail.runtime.changes import Changes, UndoPreview, changes_of, request_changes
from handrail.runtime.file_diffs import FileDiff
from handrail.runtime.state import Summary

Kind = Literal["file", "hunk", "added", "removed", "same", "note"]

_LINES_SHOWN = 400
_LEAST_LINES = 8
"""Fewer lines of a file say nothing, so when there is no more room than that, files are only named."""
_NAMES_SHOWN = 50
_CHARACTERS_PER_LINE = 10
"""For each line of room, one line may be this much longer before it is cut."""
_STATUSES = {"added": "new", "deleted": "deleted"}
_WITHHELD = {
    "secret": "Its lines are not shown, since it may hold secrets.",
    "not_stored": "Its lines are not shown, since it is too large or can't be read.",
}
_KINDS: dict[str, Kind] = {"@": "hunk", "+": "added", "-": "removed", " ": "same"}
_SAID_BY_TITLE = ("diff ", "--- ", "+++ ", "similarity ", "rename ", "deleted file", "new file mode 100644")


class Line(NamedTuple):
    kind: Kind
    text: str
    """It holds no line break and no control character."""


def joined(lines: Iterable[Line]) -> str:
    return "\n".join(line.text for line in lines)


def title_of(file: FileDiff) -> str:
    """As in `src/total.py +3 -1`."""
    name = f"{file.old_path} → {file.path}" if file.old_path else file.path
    has_new_mode = "\nnew mode " in file.patch.partition("\n@@")[0]
    how = ", ".join(filter(None, [_STATUSES.get(file.status), "binary" * file.binary, "mode" * has_new_mode]))
    return plain(" ".join(filter(None, [name, how and f"({how})", _counts([file])])))


def total_of(files: Sequence[FileDiff]) -> str:
    return ", ".join(filter(None, [counted(len(files), "file"), _counts(files)]))


def stat_lines(files: Sequence[FileDiff], most: int | None = _NAMES_SHOWN) -> Iterator[Line]:
    yield from (Line("same", f"  {title_of(file)}") for file in files[:most])
    if most is not None and files[most:]:
        yield Line("note", f"  … and {total_of(files[most:])}")


def run_to_show(state: Summary) -> str | None:
    """What a diff of a conversation is about: its run, or all of it if later turns have changed files too."""
    if (run := state.runs.current) is None:
        return None
    later = (it for it in state.runs.changes.all.values() if it.stands and it.seq > run.start_seq)
    return None if any(it.fact.count and not it.fact.run_id for it in later) and not run.live else run.id


def note_lines(changes: Changes) -> Iterator[Line]:
    """What the diff leaves out."""
    if changes.uncovered:
        yield Line("note", "Also changed, but ignored or too large to show or undo:")
        yield from (Line("note", plain(f"  {name}")) for name in changes.uncovered[:_LINES_SHOWN])
    if rest := changes.uncovered[_LINES_SHOWN:]:
        yield Line("note", f"  … and {len(rest):,} more")
    yield from (Line("note", plain(note)) for note in changes.notes)


def change_lines(changes: Changes, how_to_read_on: str) -> Iterator[Line]:
    """The run's own files, such as a plan, and then the workspace's."""
    files = [*changes.run_files, *changes.files]
    yield from diff_lines(files, _LINES_SHOWN, how_to_read_on)
    yield from (notes := list(note_lines(changes)))
    if not (files or notes):
        yield Line("note", "No files changed.")


async def conversation_lines(state: Summary, stage: str | None) -> list[Line]:
    """The answer to `/diff`."""
    changes = await changes_of(state, run_to_show(state), stage)
    return list(change_lines(changes, f"handrail diff {state.id}" + (f" --stage {quote(stage)}" if stage else "")))


async def asked_lines(state: Summary, request: Request) -> list[Line]:
    """The changes that a request is about. If they can't be read, the person is told so and can still refuse."""
    if request.changes is None:
        return []
    try:
        changes = await request_changes(state, request)
    except HandrailError as error:
        return [Line("note", plain(f"The changes can't be shown. {error}"))]
    return list(change_lines(changes, f"handrail diff {state.id} --request {quote(request.id)}"))


def diff_lines(files: Sequence[FileDiff], room: int | None, how_to_read_on: str = "") -> Iterator[Line]:
    """To fit `room` lines, the longest patches are cut, all to one length, so that no file pushes another out."""
    most = room // _LEAST_LINES if room else len(files)
    files = _by_worth(files) if files[most:] else files
    shown = files[:most]
    bodies = [[it for it in patch_lines(file.patch) if not _is_said_by_title(it)] for file in shown]
    share, is_cut = fair_share(list(map(len, bodies)), room or sys.maxsize), len(files) > len(shown)
    longest = room * _CHARACTERS_PER_LINE if room else sys.maxsize
    for file, body in zip(shown, bodies, strict=True):
        yield Line("file", title_of(file))
        for kind, text in body[:share]:
            is_cut |= (over := len(text) - longest) > 0
            text = f"{text[:longest]} [… {over:,} more characters]" if over > 0 else text
            yield Line("note" if kind == "file" else kind, text)
        if file.withheld:
            yield Line("note", _WITHHELD[file.withheld])
        elif file.cut or body[share:]:
            is_cut = True
            yield Line(
                "note", "… the rest is not shown" if file.cut else f"… {counted(len(body) - share, 'more line')}"
            )
    if rest := files[len(shown) :]:
        yield Line("note", "Also changed:")
        yield from stat_lines(rest)
    if is_cut and how_to_read_on:
        yield Line("note", plain(f"To read on: {how_to_read_on}"))


def patch_lines(patch: str) -> Iterator[Line]:
    """A patch in git's format, without its binary data. Carriage returns show where a file has both line ends."""
    for part in ("\n" + patch.removesuffix("\n")).split("\ndiff --git ")[1:]:
        text, binary, _ = part.partition("\nGIT binary patch")
        header, at, hunks = text.partition("\n@@")
        yield from (Line("file", plain(it)) for it in f"diff --git {header}".split("\n") if it[:6] != "index ")
        lines = f"@@{hunks}".split("\n") if at else []
        ended = (it for it, after in zip(lines, [*lines[1:], ""], strict=False) if not after.startswith("\\"))
        is_crlf = all(it.endswith("\r") for it in ended if it[:1] in ("+", "-", " "))
        yield from (Line(_KINDS.get(it[:1], "note"), plain(it.removesuffix("\r") if is_crlf else it)) for it in lines)
        if binary:
            yield Line("note", "Binary data is not shown.")


def preview_lines(preview: UndoPreview, verb: str, most: int | None = _NAMES_SHOWN) -> Iterator[Line]:
    """What an undo, a redo, feedback or a restart would do to the files."""
    what = f"change {total_of(preview.files)}:" if preview.files else "change no files."
    yield Line("file", f"{verb} would {'stop the run, and ' * preview.stops_run}{what}")
    yield from stat_lines(preview.files, most)
    if preview.uncovered:
        yield Line("note", f"Ignored or too large, so not taken back: {_some(preview.uncovered)}")
    yield from standing_lines(preview)
    if preview.conflicts:
        yield Line("removed", f"Someone else has changed these in the same place: {_some(preview.conflicts)}")


def standing_lines(preview: UndoPreview) -> Iterator[Line]:
    if preview.standing:
        yield Line("note", "Effects outside the workspace stay:")
        yield from (Line("note", plain(f"  {one_line(effect, 300)}")) for effect in preview.standing)


def _by_worth(files: Sequence[FileDiff]) -> list[FileDiff]:
    """When not every file can be shown, a folder of many must not push out the few files that lie elsewhere."""

    def groups(file: FileDiff) -> list[tuple[str, ...]]:
        *folders, _ = file.path.split("/")
        return [("within", file.status, *folders[:1]), ("in", file.status, *folders)]

    sizes = Counter(group for file in files for group in groups(file))

    def place(file: FileDiff) -> tuple[int, ...]:
        is_edited = file.status == "changed" and bool(file.added or file.removed)
        crowd = (sizes[it] for it in groups(file))
        return not file.path.startswith("$RUN_DIR/"), not is_edited, *crowd, not file.added

    return sorted(files, key=place)


def _is_said_by_title(line: Line) -> bool:
    return line.kind == "file" and line.text.startswith(_SAID_BY_TITLE)


def _counts(files: Sequence[FileDiff]) -> str:
    added, removed = sum(it.added for it in files), sum(it.removed for it in files)
    return " ".join(f"{sign}{count:,}" for sign, count in (("+", added), ("-", removed)) if count)


def _some(names: Sequence[str]) -> str:
    return plain(first_few(names, _NAMES_SHOWN))
