"""What a reviewer or a signer is told of the files: all that differs from a checkpoint, and a tool to read on."""

import asyncio
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from handrail.base.text import counted, fair_share, mask
from handrail.gate.authors import other_authors
from handrail.gate.file_list import CROWD, fitted
from handrail.run.changes import Recorded
from handrail.run.state import Visit
from handrail.stages import ignored
from handrail.stages.context import RunContext
from handrail.stages.hidden_tests import hidden_paths
from handrail.stages.patch_text import readable, secrets_for
from handrail.stages.survey import LeftOut, left_out_at_start, left_out_of
from handrail.stages.writes import WriteIndex, standing_changes
from handrail.tools.tool import Arguments, CallContext, Tool, ToolError, ToolOutput, room_for_lines
from handrail.workflow.hidden import is_inside
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import MAX_FILE_BYTES, Change, Entry, files_only, folders_above, shown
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
    """In the order in which the reviewer is shown them: the work's own first, edits before new files, crowds last."""
    marks: dict[str, str] = field(default_factory=dict)
    """By path: who else changed the file."""
    ignored: list[str] = field(default_factory=list)
    unhidden: dict[str, str] = field(default_factory=dict)
    """The files that look new only since git no longer ignores them, each with the path that it ignored."""
    has_undone_work: bool = False
    is_cut: bool = False

    def for_prompt(self, room: int) -> dict[str, Any]:
        """The values for a template, in about `room` bytes. Long patches are cut alike, and short ones stay whole."""
        first = self.changes[: max(room // _SMALLEST_PART, 1)]
        texts, renamed = [], {}
        for patch in each_patch(self.checkpoints, first, to_read=True):
            if patch.old_path:
                renamed[patch.path] = patch.old_path
            if text := readable(patch, self.secrets):
                texts.append((text[:room], len(text)))
        most = max(fair_share([len(text.encode()) for text, _ in texts], room), _SMALLEST_PART)
        heads = [(_head(text, most), size) for text, size in texts]
        lists = [fitted(lines, room // 6) for lines in (self._listed(renamed), self.ignored)]
        files = "".join(text for text, _ in lists)
        unlisted, unshown = sum(count for _, count in lists), len(self.changes) - len(first)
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
        patches = each_patch(self.checkpoints, found, to_read=True)
        return "".join(readable(it, self.secrets) for it in patches) if found else None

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


async def work_diff(context: RunContext, work: Collection[Visit], now: Checkpoint | None = None) -> WorkDiff:
    """What has changed in the files since the first of these visits began."""
    diff = WorkDiff(context.checkpoints, {})
    start = _first_of(context, work)
    if start is None or start.files is None:
        diff.notes.append(_NO_START)
        return diff
    blind = (it for it in work if not it.files)
    if any(it.surveyed < start.surveyed if it.surveyed else it.effects and it.number < start.number for it in blind):
        diff.notes.append(_LATE_START)
    now = now or await context.checkpoint()
    try:
        changes = await asyncio.to_thread(context.checkpoints.compare, start.files, now.id)
    except CheckpointError:
        diff.notes.append("The checkpoint from the start of this work is lost, so what it changed is not known.")
        return diff
    then = await left_out_at_start(context, start)
    own, began = {it.id for it in work}, context.runs.all[context.run.first_id].start_seq
    log = [it for it in context.runs.changes.all.values() if it.seq > began]
    redone = own.intersection(it.id for it in context.run.undone)
    earlier = [it for it in log if it.seq < start.surveyed]
    made = [it for it in log if it.stands and (it.seq > start.surveyed or it.fact.visit in redone)]
    writes = await asyncio.to_thread(WriteIndex, context.checkpoints, made)
    if held := await asyncio.to_thread(_true_start, context.checkpoints, earlier, redone, start.surveyed):
        files = await asyncio.to_thread(lambda: dict(context.checkpoints.files(now.id)))
        held = {path: old for path, old in held.items() if path.startswith("/") or not now.too_large}
        mended = files_only([Change(path, old, files.get(path)) for path, old in held.items()])
        changes = sorted([*(it for it in changes if it.path not in held), *(it for it in mended if it.old != it.new)])
    if too_large := now.too_large or (then and then.too_large):
        diff.notes.append(f"The workspace is too large for a checkpoint: {too_large}. {_EDITS_ONLY}")
        compared = {it.path for it in changes}
        changes += [it for it in writes.changes() if it.path not in compared]
    secret = hidden_paths(context)
    changes = [it for it in changes if not is_inside(it.path, secret)]
    diff.marks = await asyncio.to_thread(other_authors, context.checkpoints, changes, own, made)
    diff.has_undone_work = any(it.only is not None and it.fact.visit in own for it in log)
    diff.secrets = await secrets_for(context, changes)
    # A file that git has come to ignore is gone from the checkpoint, but not from the disk.
    gone = _ignored_at(changes, set(now.ignored))
    hidden = {path: it for path, it in gone.items() if os.path.lexists(diff.checkpoints.locate(path))}
    diff.changes = [it for it in changes if it.path not in hidden]
    if then is None:
        diff.notes.append(_IGNORED_UNKNOWN)
    elif not too_large:
        await asyncio.to_thread(_add_ignored, diff, then, await left_out_of(context, now), {*hidden})
        diff.unhidden = {path: it for path, it in diff.unhidden.items() if not writes.of_path(path)}
    left = sorted({name for it in earlier if it.fact.visit in redone for name in it.fact.uncovered})
    diff.ignored += (f"{diff.name(it)} (changed by an earlier try, and not taken back)" for it in left)
    unseen = sorted({*hidden.values()})
    diff.ignored += (f"{diff.name(it)} (git now ignores it, so a change to it would not be shown)" for it in unseen)
    code = await asyncio.to_thread(ignored.code_in_caches, context.checkpoints, now.ignored, start.opened_at)
    diff.ignored += (f"{diff.name(path)} ({what}; git ignores it)" for path, what in code)
    alike = Counter(map(_kind, diff.changes))
    diff.changes.sort(key=lambda it: (it.path in diff.marks, it.old is None, alike[_kind(it)] >= CROWD))
    return diff


def _kind(change: Change) -> tuple[str, str]:
    """The file's outermost folder and its extension."""
    return next(reversed([*folders_above(change.path)]), ""), os.path.splitext(change.path)[1]


def _first_of(context: RunContext, work: Collection[Visit]) -> Visit | None:
    """The visit whose checkpoint a diff starts from.

    It is none that feedback has undone, unless all that the run had changed until the next one is part of this work.
    Otherwise that checkpoint holds files that were taken back, or lacks what other stages have done anew.
    """
    run, own = context.run, {it.id for it in work}
    surveyed, undone = sorted((it for it in work if it.files), key=lambda it: it.surveyed), {it.id for it in run.undone}
    if (standing := next((it for it in surveyed if it.id not in undone), None)) and context.chat_agent.is_recorded:
        revisions = {it.id for it in context.runs.revisions_to(run)}
        calls = (it.fact for it in context.runs.changes.all.values() if it.seq < standing.surveyed)
        if any(it.run_id in revisions and it.visit not in own for it in calls):
            return standing
    return surveyed[0] if surveyed else None


def _true_start(
    checkpoints: Checkpoints, earlier: Sequence[Recorded], redone: Collection[str], since: int
) -> dict[str, Entry | None]:
    """What to compare a file with, if at the event `since` it held what `redone` visits left, or work undone later."""
    found: dict[str, Entry | None] = {}
    for call in reversed(earlier):
        left = standing_changes(checkpoints, call) if call.stands and call.fact.visit in redone else []
        if call.undone_seq > since:
            left += (it for it in checkpoints.changes(call.fact.change) if shown(it.path) not in (call.only or ()))
        found |= {it.path: it.old for it in files_only(left)}
    return found


def _add_ignored(diff: WorkDiff, then: LeftOut, now: LeftOut, told: set[str]) -> None:
    uncovered = diff.unhidden = _ignored_at(diff.changes, then.ignored)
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
