"""Taking changes back: for a person's undo or redo, for feedback and a restart, and for a branch that was cancelled."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from handrail.base.errors import ConflictError, NotFoundError, UsageError
from handrail.base.events import Fact, Notice
from handrail.base.text import counted, first_few
from handrail.run.changes import Cause, FilesUndone, Recorded
from handrail.run.discarded import calls_of, in_cancelled_branches, latest_revision, visits_to, without_keyed_effects
from handrail.run.fold import Runs
from handrail.run.rewind import Cut
from handrail.run.state import Run
from handrail.runtime.commands import Undo
from handrail.stages.context import RunContext
from handrail.stages.open_calls import OpenUndo, named
from handrail.stages.writes import standing_changes
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import files_only, shown
from handrail.workspace.merging import Plan, plan
from handrail.workspace.objects import CheckpointError, id_of

OVERLAP = "Someone else has changed it in the same place."
UNSURE = "Handrail did not see the work on this file end, so its change can't be told from later ones."
MOVED = "It may be the only copy of an ignored file that was moved here. If so, move it back yourself."
_NAMES_SAID = 8


@dataclass(frozen=True)
class Undoing:
    """What is to be taken back, or with `redo` put back."""

    calls: Sequence[Recorded]
    cause: Cause = "undo"
    run: Run | None = None
    visits: tuple[str, ...] = ()
    since: int = 0
    """The event that the run is taken back to."""
    redo: FilesUndone | None = None
    keep: Collection[str] = ()

    def plan(self, checkpoints: Checkpoints) -> Plan:
        if self.redo:
            changes = checkpoints.changes(self.redo.change)
        else:
            changes = [it for call in self.calls for it in standing_changes(checkpoints, call)]
        # A restart has a run folder of its own, so the old run's artifacts are in nobody's way.
        back = [it.inverse for it in reversed(changes) if not (self.cause == "restart" and it.in_run_dir)]
        names = self.unsure
        unsure = {it.path for it in back if names and shown(it.path) in names}
        return plan(checkpoints, [it for it in back if not (self.keep and shown(it.path) in self.keep)], unsure)

    @property
    def unsure(self) -> dict[str, str]:
        """The files that are not to be touched unasked, each with the reason."""
        facts = [] if self.redo else [call.fact for call in self.calls]
        return {name: MOVED for it in facts for name in it.moved} | {name: UNSURE for it in facts for name in it.unsure}

    @property
    def uncovered(self) -> list[str]:
        return sorted({name for call in self.calls for name in call.fact.uncovered})

    def token(self, planned: Plan) -> str:
        """Differs if another undo would touch other files."""
        paths = [it.path for it in files_only(planned.changes)]
        return id_of(ascii((self.run and self.run.id, bool(self.redo), paths, planned.conflicts)).encode())[:16]

    def check(self, planned: Plan, token: str | None) -> None:
        """Refuses what differs from its preview, and a person's undo that overlaps someone else's changes."""
        if planned.conflicts and self.cause == "undo":
            raise _overlap(self, list(map(shown, planned.conflicts)))
        if token not in (None, self.token(planned)):
            raise ConflictError("Nothing was done, because the files have changed since the preview. Look at it again.")


def meant_by(runs: Runs, undo: Undo, unlogged: Sequence[Recorded] = ()) -> Undoing:
    """`unlogged` are the calls that are still running, or that a kill has cut short."""
    calls = [it for it in (*runs.changes.all.values(), *unlogged) if it.stands]
    if undo.run_id and undo.run_id not in runs.all:
        raise NotFoundError(f"This conversation has no run {undo.run_id}.")
    run = latest_revision(runs, runs.all[undo.run_id]) if undo.run_id else None
    if undo.redo:
        return _redoing(runs, undo, run)
    last = next((it for it in reversed(calls) if it.only is None and it.fact.can_be_undone), None)
    if not run and (runs.live or undo.to):
        run = runs.current
    elif not run and last and last.fact.run_id:
        run = latest_revision(runs, runs.all[last.fact.run_id])
    if run is None:
        if undo.to:
            raise UsageError("No workflow has been started in this conversation, so there is no stage to undo to.")
        return Undoing([it for it in calls if last and it.turn == last.turn and not it.fact.run_id], keep=undo.keep)
    first = visits_to(run, undo.to)[0] if undo.to else None
    since, visits = (first.opened_seq, [first.id]) if first else (0, [])
    calls = [it for it in calls_of(runs, run, calls) if it.seq > since]
    visits += (it.fact.visit for it in calls if it.fact.visit and it.fact.count and it.fact.by != "check")
    finished = {done.visit.id for done in run.history}.intersection(visits)
    return Undoing(calls, run=run, visits=tuple(sorted(finished)), since=since, keep=undo.keep)


def _redoing(runs: Runs, undo: Undo, run: Run | None) -> Undoing:
    if undo.to:
        raise UsageError("A redo puts back all that the last undo took, so it takes no stage.")
    if not runs.changes.undone:
        return Undoing([])
    last, calls = runs.changes.undone[-1]
    own = runs.all.get(last.run_id or "")
    if run and last.cause != "restart" and (own is None or own.first_id != run.first_id):
        raise ConflictError(f"The last undo in this conversation was not of run {run.id}. Name the conversation.")
    return Undoing(calls, run=own, redo=last, keep=undo.keep)


def for_restart(runs: Runs, unlogged: Sequence[Recorded] = ()) -> Undoing:
    if (run := runs.current) is None:
        return Undoing([], "restart")
    return _discarding(run, calls_of(runs, run, [*runs.changes.all.values(), *unlogged]), "restart")


def for_feedback(runs: Runs, run: Run, cut: Cut) -> Undoing:
    visits = ((call, cut.visits.get(call.fact.visit or "")) for call in calls_of(runs, run))
    return _discarding(run, [call for call, visit in visits if visit and not cut.keeps(visit)], "feedback")


def _discarding(run: Run, calls: list[Recorded], cause: Cause) -> Undoing:
    return Undoing(calls and without_keyed_effects(run, calls), cause, run)


@asynccontextmanager
async def undone(context: RunContext, undoing: Undoing, token: str | None = None) -> AsyncIterator[FilesUndone | None]:
    """Changes the files, and gives the fact that the block must log for that to stand. None if there was nothing.

    A person's undo refuses an overlap. Work that is discarded is taken back around it.
    """
    checkpoints = context.checkpoints
    planned = await asyncio.to_thread(undoing.plan, checkpoints) if undoing.calls else Plan([], [])
    undoing.check(planned, token)
    if not any(call.fact.can_be_undone for call in undoing.calls) and not planned.changes:
        yield None
        return
    note = OpenUndo(change=await asyncio.to_thread(checkpoints.keep_changes, planned.changes))
    async with context.recorder.restoring(note):
        yield FilesUndone(
            id=note.id,
            run_id=undoing.run.id if undoing.run else None,
            calls=tuple(call.fact.id for call in undoing.calls),
            change=note.change,
            cause=undoing.cause,
            redo=undoing.redo is not None,
            visits=undoing.visits,
            kept=(*map(shown, planned.conflicts), *undoing.keep),
            **named(planned.changes),
        )


@asynccontextmanager
async def discarded(context: RunContext, undoing: Undoing) -> AsyncIterator[list[Fact]]:
    """Like `undone`, for work that no longer counts. It gives all the facts to log, and a failure stops nothing."""
    async with AsyncExitStack() as stack:
        facts = list[Fact]()
        try:
            if fact := await stack.enter_async_context(undone(context, undoing)):
                facts = [fact, Notice(text=describe(fact, undoing))]
        except (CheckpointError, ConflictError) as error:
            facts = [Notice(text=f"The files of the discarded work were not taken back. {error}", level="error")]
        yield facts


async def take_back_cancelled(context: RunContext) -> None:
    """Take back the files of cancelled branches. Call it once the tasks of their visits have ended."""
    if (run := context.runs.current) and run.cancelled and (calls := in_cancelled_branches(context.runs, run)):
        async with discarded(context, _discarding(run, calls, "cancel")) as facts:
            await context.chat.journal.commit(*facts)


def describe(fact: FilesUndone, undoing: Undoing) -> str:
    what = counted(fact.count, "file")
    whose = {"undo": "", "feedback": " of the work that is redone", "restart": " of the last run"}
    lead = f"Put back {what}" if fact.redo else f"Took back {what}{whose.get(fact.cause, ' of a cancelled branch')}"
    said = [f"{lead}: {_names(fact.files, fact.count)}." if fact.count else "No file had to be changed."]
    if fact.kept:
        said.append(
            f"Left as they are{', so that nothing of yours is lost' * (fact.cause != 'undo')}: {_names(fact.kept)}."
        )
    if undoing.uncovered and not fact.redo:
        said.append(f"Not covered, being ignored or too large: {_names(undoing.uncovered)}.")
    return " ".join(said)


def why_kept(undoing: Undoing, names: Iterable[str]) -> dict[str, str]:
    unsure = undoing.unsure
    return {name: unsure.get(name, OVERLAP) for name in names}


def _overlap(undoing: Undoing, names: Sequence[str]) -> ConflictError:
    reasons = why_kept(undoing, names)
    lines = [f"{name}: {why}" for name, why in list(reasons.items())[:20]]
    lines += [f"And {len(names) - 20:,} more."] * (len(names) > 20)
    advice = "To leave such a file as it is and do the rest, name it with --keep."
    error = ConflictError("\n".join([f"Nothing was {'put back' if undoing.redo else 'undone'}.", *lines, advice]))
    error.fields = reasons
    return error


def _names(names: Sequence[str], count: int = 0) -> str:
    return first_few(names, _NAMES_SAID, total=count)
