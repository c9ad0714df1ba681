"""Who wrote each file in the course of a run, from the changes that its calls recorded.

A gate learns that files changed from whole checkpoints. This only says who is to blame, and a change that no record
explains is a stranger's.
"""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain

from handrail.run.changes import Recorded
from handrail.run.discarded import calls_of
from handrail.run.rechecks import lost_tracks
from handrail.run.state import Run, Visit
from handrail.stages.check_outputs import is_report
from handrail.stages.context import RunContext
from handrail.stages.protected_files import COPIES
from handrail.stages.writes import Write, WriteIndex
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import Change, shown


class Authors:
    """Which of the run's visits wrote some files, for a gate that has found them changed."""

    def __init__(self, context: RunContext, about: Iterable[Change]) -> None:
        """It knows only the files of the changes `about`. This reads from disk, so make it with `authors_in`."""
        run, self._checkpoints = context.run, context.checkpoints
        finished = (done.visit for done in chain(run.history, run.audits))
        self._visits = {it.id: it for it in chain(finished, run.cancelled, run.active.values())}
        self._reports, self._own_folders = _report_files(run), (f"/{run.first_id}/{COPIES}", ".handrail/workflows/")
        self.concerns_workspace = _concerns_workspace(context)
        revisions, names = {it.id for it in context.runs.revisions_to(run)}, {shown(it.path) for it in about}
        calls = [it for it in list(context.runs.changes.all.values()) if it.fact.run_id in revisions]
        calls = [it for it in calls if it.fact.count > len(it.fact.files) or not names.isdisjoint(it.fact.files)]
        is_lost, cancelled = lost_tracks(run), {it.id for it in run.cancelled if not it.taken_back}
        undone = ((it, self._visits.get(it.fact.visit or "")) for it in calls if not it.stands)
        lost = (call for call, visit in undone if visit and (visit.id in cancelled or is_lost(visit.scope)))
        self._cancelled = WriteIndex(self._checkpoints, lost)
        self.writes = WriteIndex(self._checkpoints, (it for it in calls if it.stands))

    def has_left(self, change: Change, who: Callable[[Visit], bool]) -> bool:
        """Whether a visit that `who` accepts, or a check of it, left the file just as the change does."""
        return self._is_any_by(self.writes.of_change(change), who)

    def has_written(self, path: str, who: Callable[[Visit], bool]) -> bool:
        """Whether the work of a visit that `who` accepts has changed the file. Its checks don't count."""
        return self._is_any_by((it for it in self.writes.of_path(path) if not it.by_check), who)

    def is_work(self, path: str) -> bool:
        """Whether calls other than checks have left the file changed, and it is not plainly an output."""
        writes = self.writes.of_path(path)
        work = [it.change for it in writes if not it.by_check]
        return bool(work and (writes[0].change.old or work[-1].new)) and not is_report(path)

    def concerns(self, change: Change) -> bool:
        """Whether the run's approvals are about this file."""
        return self.concerns_workspace or change.in_run_dir or bool(self.writes.of_path(change.path))

    def is_cancellation(self, change: Change) -> bool:
        """Whether the change takes back what a cancelled branch wrote."""
        return any(it.change.old == change.new for it in self._cancelled.of_path(change.path))

    def is_output(self, change: Change) -> bool:
        """Whether the change is no one's work: in a file that checks alone have made and written, or in Handrail's.

        A workflow's own file is one of those unless the run wrote it, since a run goes by its pinned copy.
        """
        writes = self.writes.of_path(change.path)
        if self.writes.is_made_by_check(change.path) and all(it.by_check for it in writes):
            return bool(self.writes.of_change(change))
        is_handrails = change.path in self._reports or change.path.startswith(self._own_folders)
        return (is_handrails and not writes) or self._is_printed_to(change.path)

    def _is_any_by(self, writes: Iterable[Write], who: Callable[[Visit], bool]) -> bool:
        return any(who(self._visits[it.call.visit]) for it in writes if it.call.visit in self._visits)

    def _is_printed_to(self, path: str) -> bool:
        """Whether Handrail's own output goes to the file, as after `handrail run > run.log`."""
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


def other_authors(
    checkpoints: Checkpoints, changes: Iterable[Change], own: Collection[str], made: Sequence[Recorded]
) -> dict[str, str]:
    """By path and in words, who had a hand in the changes besides the `own` visits. `made` are the calls since."""
    standing = WriteIndex(checkpoints, made)

    def in_words(change: Change) -> str | None:
        name, writes, start = shown(change.path), standing.of_path(change.path), change.old
        if change.is_stored:
            calls = [it.call for it in writes]
            left, found = [start, *(it.change.new for it in writes)], [*(it.change.old for it in writes), change.new]
            is_explained = left == found and not any(name in it.unsure for it in calls)
        else:
            calls = [it.fact for it in made if name in it.fact.uncovered]
            is_explained = bool(calls)
        theirs = [it for it in calls if it.by == "check" or it.visit not in own]
        names = ["a check" if it.by == "check" else f"stage {it.stage}" if it.stage else "the chat" for it in theirs]
        names += ["no recorded call, so perhaps the user or another program"] * (not is_explained)
        lead = "in part by" if len(theirs) < len(calls) else "by"
        return f"{lead} {' and by '.join(dict.fromkeys(names))}" if names else None

    return {it.path: words for it in changes if (words := in_words(it))}


def _report_files(run: Run) -> set[str]:
    writers = (it for it in run.history if it.visit.stage.saves_documents)
    return {f"/{run.first_id}/{name}" for done in writers for name in done.report.output.get("files", ())}
