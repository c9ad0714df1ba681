"""What a reviewer is told of the files: all that differs from a checkpoint, and the tool that reads on in it."""

import asyncio
import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from handrail.base.text import counted, fair_share, mask
from handrail.gate.authors import other_authors
from handrail.run.state import Visit
from handrail.stages import ignored
from handrail.stages.context import RunContext
from handrail.stages.patch_text import readable, secrets_for
from handrail.stages.survey import LeftOut, left_out_at_start, left_out_of
from handrail.stages.writes import WriteIndex
from handrail.tools.tool import Arguments, CallContext, Tool, ToolError, ToolOutput, room_for_lines
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import MAX_FILE_BYTES, Change, folders_above, shown
from handrail.workspace.objects import CheckpointError
from handrail.workspace.patches import each_patch

_SMALLEST_PART = 400
"""Bytes. Where a file would get less, the last files are only listed."""

_NO_START = "No checkpoint was taken when this work began, so what it changed is not known."
_LATE_START = "The first checkpoint was taken after some of this work. What changed before that is not known."
_EDITS_ONLY = "Edits by the file tools are shown. What commands or anybody else changed there is not known."
_IGNORED_UNKNOWN = "Whether anything that git ignores has changed is not known."


@dataclass
class WorkDiff:
    checkpoints: Checkpoints
    secrets: Mapping[str, str]
    notes: list[str] = field(default_factory=list)
    """Sentences on what is not known. They hold no text of the agent's."""
    changes: list[Change] = field(default_factory=list)
    """In the order in which the reviewer is shown them: the work's own first, and edits before new files."""
    marks: dict[str, str] = field(default_factory=dict)
    """By path: who else changed the file."""
    ignored: list[str] = field(default_factory=list)
    has_undone_work: bool = False
    is_cut: bool = False

    def for_prompt(self, room: int) -> dict[str, Any]:
        """The values for a template, in about `room` bytes. Long patches are cut alike, and short ones stay whole."""
        first = self.changes[: max(room // _SMALLEST_PART, 1)]
        texts, renamed = [], {}
        for patch in each_patch(self.checkpoints, first):
            if patch.old_path:
                renamed[patch.path] = patch.old_path
            if text := readable(patch, self.secrets):
                texts.append((text[:room], len(text)))
        most = max(fair_share([len(text.encode()) for text, _ in texts], room), _SMALLEST_PART)
        heads = [(_head(text, most), size) for text, size in texts]
        lists = ["".join(f"{line}\n" for line in lines) for lines in (self._listed(renamed), self.ignored)]
        files = "".join(_head(it, room // 6) for it in lists)
        unlisted, unshown = "".join(lists).count("\n") - files.count("\n"), len(self.changes) - len(first)
        self.is_cut = bool(unlisted or unshown or any(len(head) < size for head, size in heads))
        return {
            "files": files.rstrip("\n") or (None if self.notes else ""),
            "file_notes": self.notes,
            "undone_calls": self.has_undone_work,
            "unlisted_files": unlisted,
            "unshown_files": unshown,
            "diff": [{"text": head, "offset": len(head), "rest": size - len(head)} for head, size in heads],
        }

    def whole(self, name: str) -> str | None:
        """One file's patch, by the name that the list gives it. For no name, the list."""
        if not name:
            return "\n".join([*self._listed({}), *self.ignored])
        found = [it for it in self.changes if name in (self.name(it.path), shown(it.path))]
        return "".join(readable(it, self.secrets) for it in each_patch(self.checkpoints, found)) if found else None

    def name(self, path: str) -> str:
        """The path as the list shows it: masked, and in quotes if a part could pass for a remark on the file."""
        name = mask(shown(path), self.secrets)
        return json.dumps(name, ensure_ascii=False) if re.search(r" \(|^\"", name) else name

    def _listed(self, renamed: Mapping[str, str]) -> list[str]:
        lines, moved = [], set(renamed.values())
        for change in self.changes:
            path, old, new = change
            how = "added" if old is None else "deleted" if new is None else "changed"
            remarks = [f"renamed from {self.name(renamed[path])}" if path in renamed else how, self.marks.get(path)]
            if not change.is_stored:
                remarks.append(f"not shown, since it is over {MAX_FILE_BYTES // 10**6} MB or can't be read")
            elif old and new and old.mode != new.mode and old.is_file and new.is_file:
                remarks.append(f"mode {old.mode & 0o7777:o} became {new.mode & 0o7777:o}")
            if path not in moved or path in self.marks:
                lines.append(f"{self.name(path)} ({'; '.join(filter(None, remarks))})")
        return lines


def _head(text: str, room: int) -> str:
    """As much as fits in `room` bytes, in whole lines unless that would waste half of the room."""
    head = text[:room].encode()[:room].decode(errors="ignore")
    end = head.rfind("\n") + 1
    return head if len(head) == len(text) or end < len(head) // 2 else head[:end]


async def work_diff(context: RunContext, work: Collection[Visit]) -> WorkDiff:
    """What has changed in the files since the first of these visits began."""
    diff = WorkDiff(context.checkpoints, {})
    start = min((it for it in work if it.files), key=lambda it: it.surveyed, default=None)
    if start is None or start.files is None:
        diff.notes.append(_NO_START)
        return diff
    if any(it.surveyed < start.surveyed if it.surveyed else it.effects and it.number < start.number for it in work):
        diff.notes.append(_LATE_START)
    now = await context.checkpoint()
    try:
        changes = await asyncio.to_thread(context.checkpoints.compare, start.files, now.id)
    except CheckpointError:
        diff.notes.append("The checkpoint from the start of this work is lost, so what it changed is not known.")
        return diff
    then = await left_out_at_start(context, start)
    later = [it for it in context.runs.changes.all.values() if it.seq > start.surveyed]
    if too_large := now.too_large or (then and then.too_large):
        diff.notes.append(f"The workspace is too large for a checkpoint: {too_large}. {_EDITS_ONLY}")
        compared = {it.path for it in changes}
        edits = await asyncio.to_thread(WriteIndex, context.checkpoints, (it for it in later if it.stands))
        changes += [it for it in edits.changes() if it.path not in compared]
    own = {it.id for it in work}
    diff.marks = await asyncio.to_thread(other_authors, context, changes, own, start.surveyed)
    diff.has_undone_work = any(it.only is not None and it.fact.visit in own for it in later)
    diff.secrets = await secrets_for(context, changes)
    # A file that git has come to ignore is gone from the checkpoint, but not from the disk.
    hidden = {it for it in _ignored_at(changes, set(now.ignored)) if os.path.lexists(diff.checkpoints.locate(it))}
    diff.ignored = [
        f"{diff.name(it)} (git now ignores it, so a change to it would not be shown)" for it in sorted(hidden)
    ]
    diff.changes = [it for it in changes if it.path not in hidden]
    if then is None:
        diff.notes.append(_IGNORED_UNKNOWN)
    elif not too_large:
        await asyncio.to_thread(_add_ignored, diff, then, await left_out_of(context, now), hidden)
    diff.changes.sort(key=lambda it: (it.path in diff.marks, it.old is None))
    return diff


def _add_ignored(diff: WorkDiff, then: LeftOut, now: LeftOut, told: set[str]) -> None:
    uncovered = _ignored_at(diff.changes, then.ignored)
    diff.marks |= dict.fromkeys(uncovered, "git ignored it before, so it may not be new")
    told |= set(uncovered.values()) - now.ignored.keys()
    for path, how, written in ignored.changes(diff.checkpoints, then.ignored, now.ignored):
        if path not in told:
            such_as = f", such as {', '.join(map(diff.name, written))}" if written else ""
            diff.ignored.append(f"{diff.name(path)} ({how}; git ignores it){such_as}")


def _ignored_at(changes: Sequence[Change], outermost: Collection[str]) -> dict[str, str]:
    """For each changed path that is one of these or lies in one, that one."""
    places = ((it.path, (it.path, *(f"{above}/" for above in folders_above(it.path)))) for it in changes)
    return {path: it for path, around in places for it in around if it in outermost}


class _Part(Arguments):
    path: str = Field(description="The file, as the list of changed files names it. Empty for that list itself.")
    offset: int = Field(0, ge=0, description="How many characters to skip.")


class ReadDiff(Tool[_Part]):
    name = "read_diff"
    description = "Read on in the diff of a file, or in the list of changed files, where it was cut."
    arguments = _Part
    repeatable = True

    def __init__(self, diff: WorkDiff) -> None:
        self._diff = diff

    async def run(self, arguments: _Part, context: CallContext) -> ToolOutput:
        whole = await asyncio.to_thread(self._diff.whole, arguments.path)
        if whole is None:
            raise ToolError("not_found", "There is no diff of that file. With an empty path, this lists the files.")
        page = _head(whole[arguments.offset :], room_for_lines(context))
        end = arguments.offset + len(page)
        more = f"{counted(len(whole) - end, 'more character')}: call it again with offset {end}."
        return ToolOutput(f"{'The last part.' if end >= len(whole) else f'This is followed by {more}'}\n\n{page}")
