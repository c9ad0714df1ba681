"""Logging the files that a run began on and ended on, which its receipt names.

A run that has no gate and writes nothing logs neither, so it pays for no checkpoint.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from handrail.base.errors import UsageError
from handrail.base.repository import is_checkout, project_folders
from handrail.base.test_results import Names
from handrail.base.text import encodable
from handrail.run.changes import RunBeganOn, RunEndedOn
from handrail.run.fold import Runs
from handrail.run.state import Run
from handrail.store.journal import Journal
from handrail.tools.shell import Shell
from handrail.workspace.blobs import unstored_blob_id
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import shown
from handrail.workspace.git_folders import GitFolders, submodules_in
from handrail.workspace.objects import CheckpointError

_MOST_COMPARED = 20
_MOST_LARGE_BYTES = 1_000_000_000
"""How much is read of the files that are too large to store. A receipt reads the rest, if they have not changed."""

_log = logging.getLogger(__name__)


class RunFiles:
    def __init__(self, checkpoints: Checkpoints, journal: Journal, runs: Runs, shell: Shell) -> None:
        self._checkpoints, self._journal, self._runs, self._shell = checkpoints, journal, runs, shell
        self._turn = asyncio.Lock()

    async def note_start(self, take: Callable[[], Awaitable[Checkpoint]]) -> None:
        """Call it before work that could change files. A run that has done such work already gets no start."""
        changes = self._runs.changes
        if (run := self._runs.live) is None or run.first_id in changes.began_on:
            return
        first = self._runs.all[run.first_id]
        if changes.is_partial(first.start_seq) or any(it.fact.run_id == first.id for it in changes.all.values()):
            return
        async with self._turn:
            if first.id in changes.began_on:
                return
            try:
                checkpoint = await take()
            except CheckpointError as error:
                _log.warning("%s", error)
                return
            top, confined = self._top(), self._checkpoints.confined
            base = GitFolders.at(top, confined=confined).head() if is_checkout(top) else None
            folder = encodable(str(self._checkpoints.workspace.relative_to(top)))
            await self._journal.commit(RunBeganOn(run_id=first.id, checkpoint=checkpoint.id, base=base, folder=folder))

    async def note_end(self) -> None:
        """Call it after a run may have ended, and before anything else changes files."""
        changes = self._runs.changes
        if changes.just_done is None:
            return
        async with self._turn:
            if changes.just_done is None:
                return
            run_id, seq = changes.just_done
            run = self._runs.all[run_id]
            # What the last gate saw stands, whatever others have changed since.
            seen = run.checkpoint if changes.changed_seq < seq else None
            if seen or run.first_id in changes.began_on:
                try:
                    await self._journal.commit(await asyncio.to_thread(self._end, run, seen, await self._sandbox(run)))
                except CheckpointError as error:
                    _log.warning("%s", error)
            changes.just_done = None

    def _end(self, run: Run, seen: str | None, sandbox: str | None) -> RunEndedOn:
        checkpoints, began = self._checkpoints, self._runs.changes.began_on.get(run.first_id)
        end = seen or checkpoints.take(checkpoints.locate(f"/{run.first_id}")).id
        changes = [it for it in checkpoints.compare(began.checkpoint, end) if not it.in_run_dir] if began else []
        submodules = {} if checkpoints.confined else submodules_in(checkpoints.workspace, self._top())
        return RunEndedOn(
            run_id=run.id,
            checkpoint=end,
            added=Names.of(shown(it.path) for it in changes if not it.old),
            changed=Names.of(shown(it.path) for it in changes if it.old and it.new),
            deleted=Names.of(shown(it.path) for it in changes if not it.new),
            equivalent=self._equivalent(run, end),
            large=self._large(end),
            submodules={encodable(path): commit for path, commit in submodules.items()},
            sandbox=sandbox,
        )

    def _equivalent(self, run: Run, end: str) -> tuple[str, ...]:
        seen = [*(it.checkpoint for it in run.history), *(it.checkpoint for it in run.rechecked.values())]
        latest = list(dict.fromkeys(filter(None, reversed(seen))))[:_MOST_COMPARED] if run.has_checked else []
        compare = self._checkpoints.compare
        return tuple(name for name in latest if all(it.in_run_dir and not it.old for it in compare(name, end)))

    def _large(self, checkpoint: str) -> dict[str, str]:
        known = {name: it for ended in self._runs.changes.ended_on.values() for name, it in ended.large.items()}
        found, room = dict[str, str](), _MOST_LARGE_BYTES
        for path, entry in self._checkpoints.unstored(checkpoint):
            if entry.id not in known and entry.size <= room:
                room -= entry.size
                known[entry.id] = unstored_blob_id(self._checkpoints.locate(path), entry) or ""
            if known.get(entry.id):
                found[entry.id] = known[entry.id]
        return found

    async def _sandbox(self, run: Run) -> str | None:
        """Finding a sandbox takes a trial command, which a run with no command is spared."""
        if self._shell.has_chosen or run.has_checked or any(it.visit.stage.kind == "command" for it in run.history):
            with suppress(UsageError):
                return await self._shell.sandbox_name() or "none"
        return None

    def _top(self) -> Path:
        workspace = self._checkpoints.workspace
        return workspace if self._checkpoints.confined else project_folders(workspace)[0]
