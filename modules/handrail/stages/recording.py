"""Recording what each call changes in the files, and taking such changes back."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from handrail.base.errors import ConflictError
from handrail.base.events import MAIN, Notice
from handrail.base.text import mask, one_line
from handrail.run.changes import Author, CallUntraced, Recorded, WorkspaceTooLarge
from handrail.run.fold import Runs
from handrail.run.state import Visit
from handrail.stages.open_calls import OpenCall, OpenUndo, read_notes
from handrail.stages.run_files import RunFiles
from handrail.store.journal import Journal
from handrail.tools.shell import Shell
from handrail.tools.tool import Access, CallContext, Writes
from handrail.workflow.hints import listing
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Entry, shown
from handrail.workspace.merging import plan
from handrail.workspace.objects import CheckpointError
from handrail.workspace.restoring import remove_draft, restore, roll_back
from handrail.workspace.scanning import Progress
from handrail.workspace.steps import Step, changed_since, covering, touched_paths
from handrail.workspace.touches import COMPLETE, noting, read_touches

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_SECONDS_TO_DIE = 2
"""How long a command that was cut short is given to end."""
_MANY_FILES = 200

_log = logging.getLogger(__name__)


@dataclass
class Recording:
    note: OpenCall
    access: Access
    """For the call to use. It names the touch log."""
    claimed: dict[str, Entry | None] = field(default_factory=dict)
    """What calls beside it have been recorded as leaving, so that no change is counted twice."""

    @property
    def before(self) -> str:
        return self.note.before


class Recorder:
    def __init__(self, checkpoints: Checkpoints, journal: Journal, runs: Runs, shell: Shell) -> None:
        self.run_files = RunFiles(checkpoints, journal, runs, shell)
        self._checkpoints = checkpoints
        self._journal = journal
        self._runs = runs
        self._running: dict[str, Recording] = {}
        self._cut_short: dict[str, Recording] = {}
        self._has_notes = True
        """Whether there may be a note on disk that no running call will remove."""
        self._turn = asyncio.Lock()

    async def checkpoint(self, run_dir: Path | None) -> Checkpoint:
        return await self._take(partial(self._checkpoints.take, run_dir))

    async def note_start(self) -> None:
        """Log the files that the run begins on, unless that has been done."""
        await self.run_files.note_start(partial(self._take_with_progress, partial(self._checkpoints.take, None)))

    @asynccontextmanager
    async def call(self, context: CallContext, writes: Writes, by: str | Visit) -> AsyncIterator[CallContext]:
        """Around a tool's call, by the agent of a thread or by a stage. Gives the context to run it in."""
        access = context.access
        if writes.files == () or not (access.write_workspace or (access.run_dir and access.write_run_dir)):
            yield context
            return
        names = (self._checkpoints.name(str(it)) for it in writes.files or ())
        only = tuple(it for it in names if it) if writes.files else None
        visit, author = (by, "stage") if isinstance(by, Visit) else (self._visit_of(by), "agent")
        note = self._note(access, author, visit, key=context.key, only=only, in_workspace=access.write_workspace)
        if writes.outside and author == "agent":  # A stage's effects are in the run's own record.
            note = note.model_copy(update={"outside": one_line(mask(writes.outside, self._journal.secrets), 200)})
        async with self._recording(note, access, is_logged=writes.is_logged) as recording:
            yield replace(context, access=recording.access)

    def command(self, access: Access, *, by: Author, visit: Visit | None) -> AbstractAsyncContextManager[Recording]:
        """Around a command. The recording's `before` is a whole checkpoint."""
        return self._recording(self._note(access, by, visit), access, is_logged=by != "host")

    async def in_flight(self) -> set[str] | None:
        """The paths that running calls have set out to write. None if that is not known."""
        found = await asyncio.to_thread(lambda: [self._touched(it.note) for it in list(self._running.values())])
        return None if None in found else {path for paths in found for path in paths or ()}

    async def settle(self, *, must: bool = False) -> None:
        """Record the calls that a cancel or a kill cut short, and roll back an undo that the log does not have."""
        if not self._has_notes:
            return
        async with self._turn:
            self._has_notes = False
            try:
                for note in read_notes(self._checkpoints):
                    if isinstance(note, OpenUndo):
                        await self._close_undo(note)
                    elif note.id not in self._running:
                        await self._close_cut_short(note)
            except CheckpointError as error:
                if must:
                    self._has_notes = True
                    raise
                _log.warning("%s", error)

    @asynccontextmanager
    async def restoring(self, undo: OpenUndo) -> AsyncIterator[None]:
        """Make the changes. They are rolled back unless the block logs a `FilesUndone` with the note's id."""
        try:
            async with self._turn:
                self._has_notes = True
                await _whole(self._restore, undo)
                yield
        finally:
            await self._journal.settled()
            await self.settle()

    async def repeat(self, calls: Sequence[Recorded], access: Access, visit: Visit) -> None:
        """Make those calls' changes again, as the visit's own. Raises `ConflictError` if others' are in the way."""
        checkpoints = self._checkpoints

        def make(recording: Recording) -> None:
            planned = plan(checkpoints, [it for call in calls for it in checkpoints.changes(call.fact.change)])
            if names := list(map(shown, planned.conflicts)):
                raise ConflictError(f"What it wrote was taken back, and {listing(names)} has changed since.")
            paths = (os.fsencode(checkpoints.locate(it.path)) for it in planned.changes)
            with noting(recording.access.touch_log, COMPLETE, *paths):
                restore(checkpoints, planned.changes, recording.note.id)

        async with self.command(access, by="stage", visit=visit) as recording:
            await _whole(make, recording)

    def _restore(self, undo: OpenUndo) -> None:
        undo.write(self._checkpoints)
        restore(self._checkpoints, self._checkpoints.changes(undo.change), undo.id)

    def _visit_of(self, thread: str) -> Visit | None:
        if (run := self._runs.live) is None:
            return None
        if thread == MAIN:
            return run.chat
        return max((it for it in run.active.values() if it.thread == thread), key=lambda it: it.surveyed, default=None)

    def _note(self, access: Access, by: str, visit: Visit | None, **more: object) -> OpenCall:
        if visit and self._runs.current:
            more |= {"run_id": self._runs.current.id, "visit": visit.id, "stage": visit.stage.id}
        run_dir = access.run_dir.name if access.run_dir and access.write_run_dir else None
        return OpenCall().model_copy(update={"by": by, "run_dir": run_dir, **more})

    @asynccontextmanager
    async def _recording(self, note: OpenCall, access: Access, *, is_logged: bool) -> AsyncIterator[Recording]:
        await self.settle()
        await self.run_files.note_end()
        await self.note_start()
        async with self._turn:
            before = await self._take(partial(note.take, self._checkpoints))
            hiding = [it.hidden for it in self._runs.changes.standing if it.hidden]
            started = partial(note.started, self._checkpoints, before, hiding)
            note = await asyncio.to_thread(started) if hiding else started()
            note.begin(self._checkpoints, is_logged=is_logged)
            access = replace(access, touch_log=note.touch_log(self._checkpoints))
            recording = self._running[note.id] = Recording(note, access)
        try:
            try:
                yield recording
            except Exception:
                await self._close(recording)
                raise
            await self._close(recording)
        finally:
            if self._running.pop(note.id, None):
                self._cut_short[note.id], self._has_notes = recording, True

    async def _close(self, recording: Recording) -> None:
        """The call has had its effect, so a checkpoint that can't be written now is left for `settle`."""
        async with self._turn:
            try:
                await self._log(recording, await _whole(self._step, recording))
            except CheckpointError as error:
                _log.warning("%s", error)
                return
            del self._running[recording.note.id]

    async def _close_cut_short(self, note: OpenCall) -> None:
        checkpoints, deadline = self._checkpoints, time.monotonic() + _SECONDS_TO_DIE
        if note.id in self._runs.changes.all:
            note.remove(checkpoints)
            return
        known, log = self._cut_short.pop(note.id, None), note.touch_log(checkpoints)
        while (touches := read_touches(log)).ended_ns is None and log.exists() and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        recording = known or Recording(note, Access(checkpoints.workspace))
        for path in touched_paths(checkpoints, touches) or ():
            remove_draft(checkpoints, path)
        step = await _whole(self._step, recording)
        await self._log(recording, step, set() if known else changed_since(checkpoints, step.changes, touches))

    async def _close_undo(self, undo: OpenUndo) -> None:
        if undo.id not in self._runs.changes.undo_ids:
            changes = await _whole(self._checkpoints.changes, undo.change)
            if left := await _whole(roll_back, self._checkpoints, changes, undo.id):
                text = f"An undo was cut short and has been rolled back. Look at {listing(list(map(shown, left)))}"
                await self._journal.commit(Notice(text=f"{text}, which changed meanwhile.", level="error"))
        undo.remove(self._checkpoints)

    def _step(self, recording: Recording) -> Step:
        note, checkpoints = recording.note, self._checkpoints
        if (touched := self._touched(note)) == set():
            return Step([], [])
        step = note.step_to(checkpoints, note.take(checkpoints), touched).less(recording.claimed)
        beside = [self._touched(it.note) for it in self._running.values() if it is not recording and touched is None]
        theirs = {path for paths in beside for path in paths or ()}
        return step._replace(changes=[it for it in step.changes if not covering(theirs, it.path)])

    async def _log(self, recording: Recording, step: Step, unsure: Collection[str] = ()) -> None:
        note, run = recording.note, self._runs.current
        is_after_check = run and run.has_checked and run.status != "done" and note.by != "check"
        if is_after_check and note.in_workspace and self._touched(note) is None:
            await self._journal.commit(CallUntraced(run_id=note.run_id, visit=note.visit))
        if step.changes or step.uncovered or recording.note.outside:
            await self._journal.commit(await _whole(recording.note.result, self._checkpoints, step, unsure))
        for other in (*self._running.values(), *self._cut_short.values()):
            other.claimed |= {it.path: it.new for it in step.changes}
        recording.note.remove(self._checkpoints)

    def _touched(self, note: OpenCall) -> set[str] | None:
        return touched_paths(self._checkpoints, read_touches(note.touch_log(self._checkpoints)))

    async def _take(self, take: Callable[[Progress], Checkpoint]) -> Checkpoint:
        """Take a checkpoint, and tell the user if that takes long or leaves the workspace out."""
        checkpoint, run = await self._take_with_progress(take), self._runs.live
        if checkpoint.too_large and (run_id := run.id if run else None) not in self._runs.changes.too_large:
            await self._journal.commit(WorkspaceTooLarge(run_id=run_id, reason=checkpoint.too_large))
        return checkpoint

    async def _take_with_progress(self, take: Callable[[Progress], Checkpoint]) -> Checkpoint:
        counts, wanted = (0, 0), True

        def progress(stored: int, total: int) -> None:
            nonlocal counts
            counts = stored, total
            if not wanted:
                raise CheckpointError("Nobody waits for this checkpoint any more.")

        taking, wait = asyncio.ensure_future(asyncio.to_thread(take, progress)), 1
        try:
            while not (await asyncio.wait([taking], timeout=wait))[0]:
                if counts[1] >= _MANY_FILES:
                    text = "Taking a checkpoint, so that changes can be shown and undone: {:,} of {:,} files."
                    await self._journal.commit(Notice(text=text.format(*counts), progress=(counts[0], counts[1])))
                    wait = 5
        finally:
            wanted = False
            taking.cancel()
        return taking.result()


async def _whole(work: Callable[[*Ts], T], *arguments: *Ts) -> T:
    """Do it in a thread. A cancel waits for its end, so that nothing goes on writing behind the next step's back."""
    task = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
