"""Who wrote each file in the course of a run, from the changes that its calls recorded.

A gate learns that files changed from whole checkpoints. This only says who is to blame, and a change that no record
explains is a stranger's.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from handrail.run.discarded import calls_of
from handrail.run.rechecks import lost_tracks
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext
from handrail.stages.protected_files import COPIES
from handrail.workflow.kinds import ReportQaStage
from handrail.workspace.entries import Change, Entry, files_only, shown


class Write(NamedTuple):
    change: Change
    visit: Visit | None
    by_check: bool


class Authors:
    def __init__(self, context: RunContext, about: Iterable[Change]) -> None:
        """It knows the files of those changes. This reads from disk, so make it with `authors_in`."""
        run, self._checkpoints = context.run, context.checkpoints
        finished = (done.visit for done in chain(run.history, run.audits))
        visits = {it.id: it for it in chain(finished, run.cancelled, run.active.values())}
        revisions = {it.id for it in context.runs.revisions_to(run)}
        self._reports, self._own_folders = _report_files(run), (f"/{run.first_id}/{COPIES}", ".handrail/workflows/")
        self._concerns_workspace = _concerns_workspace(context)
        self._writes = defaultdict[str, list[Write]](list)
        self._cancelled = set[tuple[str, Entry | None]]()
        is_lost, cancelled = lost_tracks(run), {it.id for it in run.cancelled if not it.taken_back}
        names = {shown(it.path) for it in about}
        calls = [it for it in list(context.runs.changes.all.values()) if it.fact.run_id in revisions]
        calls = [it for it in calls if it.fact.count > len(it.fact.files) or not names.isdisjoint(it.fact.files)]
        for call, stored in zip(calls, self._checkpoints.many_changes(it.fact.change for it in calls), strict=True):
            visit, changes = visits.get(call.fact.visit or ""), files_only(stored)
            if call.stands:
                for change in changes:
                    self._writes[change.path].append(Write(change, visit, call.fact.by == "check"))
            elif visit and (visit.id in cancelled or is_lost(visit.scope)):
                self._cancelled.update((it.path, it.old) for it in changes)

    def of_path(self, path: str) -> list[Write]:
        """Oldest first."""
        return self._writes.get(path, [])

    def of_change(self, change: Change) -> list[Write]:
        """The writes that left the file just as the change does."""
        return [it for it in self.of_path(change.path) if it.change.new == change.new]

    def has_written(self, path: str, who: Callable[[Visit], bool]) -> bool:
        """Whether the work of such a visit has changed the file. Its checks don't count."""
        return any(it.visit and not it.by_check and who(it.visit) for it in self.of_path(path))

    def concerns(self, change: Change) -> bool:
        """Whether the run's approvals are about this file."""
        return self._concerns_workspace or change.in_run_dir or bool(self.of_path(change.path))

    def is_cancellation(self, change: Change) -> bool:
        """Whether it takes back what a cancelled branch wrote."""
        return (change.path, change.new) in self._cancelled

    def is_output(self, change: Change) -> bool:
        """Whether it is no one's work: in a file that checks alone have made and written, or in one of Handrail's.

        A workflow's own file is one of those unless the run wrote it, since a run goes by its pinned copy.
        """
        writes = self.of_path(change.path)
        if writes and writes[0].change.old is None and all(it.by_check for it in writes):
            return bool(self.of_change(change))
        is_handrails = change.path in self._reports or change.path.startswith(self._own_folders)
        return (is_handrails and not writes) or self._is_printed_to(change.path)

    def _is_printed_to(self, path: str) -> bool:
        """As after `handrail run > run.log`, where each step of the gate adds a line."""
        with suppress(OSError):
            status = os.lstat(self._checkpoints.locate(path))
            return any(os.path.samestat(status, os.fstat(stream)) for stream in (1, 2))
        return False


def _concerns_workspace(context: RunContext) -> bool:
    """Whether an agent may have written files in the run, or a check or a reviewer may have judged them.

    If not, an approval is about its data, and the files that the run's commands wrote. One refund's line in a ledger
    must not void the approval of another.
    """
    run = context.run
    if run.has_checked or any(it.has_reviews for it in run.start.every_workflow().values()):
        return True
    return not context.chat_agent.is_recorded or any(it.fact.by != "stage" for it in calls_of(context.runs, run))


async def authors_in(context: RunContext, about: Iterable[Change]) -> Authors:
    return await asyncio.to_thread(Authors, context, about)


def _report_files(run: Run) -> set[str]:
    writers = (it for it in run.history if it.visit.stage.writes_report or isinstance(it.visit.stage, ReportQaStage))
    return {f"/{run.first_id}/{name}" for done in writers for name in done.report.output.get("files", ())}
