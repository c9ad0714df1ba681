"""Shadow runs: one stage again, or another version of the workflow, with real models and the record for all else."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from handrail.authoring.library import Library
from handrail.base.errors import NotFoundError, UsageError
from handrail.base.events import Event, Fact, TurnStarted, Usage
from handrail.base.folders import own_folder
from handrail.base.requests import WORKFLOW_SCOPE, Request, Requested
from handrail.base.values import Value
from handrail.chat.events import MessageAdded
from handrail.gate.signed_files import is_change_key
from handrail.insight.replay.recording import Missing, Recording
from handrail.insight.replay.scratch import Scratch, scratch
from handrail.llm.messages import UserMessage
from handrail.run.decide import decide
from handrail.run.events import RunStarted
from handrail.run.fold import Runs
from handrail.run.inputs import Start
from handrail.run.state import Finished, Run, Visit
from handrail.runtime.activation import pin_all
from handrail.runtime.commands import Activate, Command, Respond, Resume
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import State, Watcher
from handrail.stages.instructions import InstructionsRead
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.kinds import GatedStage, ReviewStage
from handrail.workflow.schema import Workflow


class Result(Value):
    status: str
    route: str | None
    summary: str
    output: dict[str, Any]


class Compared(Value):
    """A stage's nth visit on each side; None where that side has not finished one."""

    stage: str
    same: bool
    """In status, route and output. A summary is free text, so it does not count."""
    recorded: Result | None
    shadow: Result | None


class Side(Value):
    status: str
    detail: str | None
    path: list[str]


class Shadowed(Value):
    same: bool
    recorded: Side
    shadow: Side
    stages: list[Compared]
    missing: list[Missing]
    usage: Usage
    """What the shadow's models used."""


async def against(real: Handrail, state: State, events: Sequence[Event], run: Run, version: str) -> Shadowed:
    library = Library(own_folder(real.settings.home, state.owner), state.workspace)
    path, first = library.get(version).path, state.runs.all[run.first_id].start
    async with scratch(real, state, Recording(events, run.first_id)) as shadow:
        pinned = await asyncio.to_thread(pin_all, path, library, shadow.settings.home / "pins")
        inputs = _inputs(pinned["workflow"], run.start, version)
        started = first.model_copy(update={**pinned, "inputs": inputs, "started_by": "person"})
        asked = MessageAdded(message=UserMessage(text=Activate(name=started.workflow.name, task=first.task).text))
        instructions = InstructionsRead(files=state.instructions.at_start[run.first_id])
        facts, now = [instructions, TurnStarted(), asked, *decide(None, Start(started))], time.time()
        shadow.borrow(f"runs/{run.first_id}")
        await shadow.load([Event(seq, now, fact) for seq, fact in enumerate(facts, 1)], started)
        after = await _drive(shadow, lambda _: False)
    redone = after.runs.all[started.run_id]
    stages = _compared(list(run.history), list(redone.history))
    return Shadowed(
        same=all(it.same for it in stages) and run.status == redone.status and not shadow.recording.missing,
        recorded=_side(run),
        shadow=_side(redone),
        stages=stages,
        missing=shadow.recording.missing,
        usage=after.usage,
    )


async def redo(real: Handrail, state: State, events: Sequence[Event], run: Run, name: str) -> Shadowed:
    """`name` is a stage, for its last visit, or a visit."""
    visit = _visit(run, name)
    if visit.is_chat and state.host:
        raise UsageError(f"Stage {visit.stage.id} was done in {state.host.host}, so the log lacks what its agent saw.")
    if not (isinstance(visit.stage, GatedStage | ReviewStage) or visit.stage.writes_report):
        raise UsageError(f"Stage {visit.stage.id} is a `{visit.stage.kind}` stage. Only a model's work can be redone.")
    before, then = _until_it_began(events, visit)
    last = before[-1]
    held = [Event(last.seq + n, last.at, fact) for n, fact in enumerate(_holding_others(then, visit), 1)]
    async with scratch(real, state, Recording(events, run.first_id, last.seq)) as shadow:
        hashes = (then.start.hash, *(it.hash for it in then.start.workflows.values()))
        shadow.borrow(f"runs/{run.first_id}", *(f"pins/{it}" for it in hashes))
        await shadow.load([*before, *held], then.start, shift=time.time() - last.at)
        after = await _drive(shadow, lambda now: (it := now.active.get(visit.id)) is None or it.error is not None)
    redone = after.runs.all[then.id]
    old, new = ([done for done in it.history if done.visit.id == visit.id] for it in (run, redone))
    stages = _compared(old, new)
    return Shadowed(
        same=bool(stages) and stages[0].same and not shadow.recording.missing,
        recorded=_side_of_visit(run, visit, old),
        shadow=_side_of_visit(redone, visit, new),
        stages=stages,
        missing=shadow.recording.missing,
        usage=_since(then.spent.usage, redone.spent.usage),
    )


class _Stopper(Watcher):
    def __init__(self, is_over: Callable[[Run], bool]) -> None:
        self.work: asyncio.Task[None] | None = None
        self._is_over = is_over

    def is_over(self, state: State) -> bool:
        """The agent's closing words after the run's end are not worth a model call."""
        run = state.runs.current
        return run is None or not run.live or self._is_over(run)

    def on_events(self, state: State, events: list[Event]) -> None:
        if self.work and self.is_over(state):
            self.work.cancel()


async def _drive(shadow: Scratch, is_over: Callable[[Run], bool]) -> State:
    stopper, command = _Stopper(is_over), None
    while True:
        async with shadow.hold(shadow.id, stopper) as held:
            state = held.state
            try:
                if command:
                    await held.handle_scripted(command)
            except UsageError as error:
                shadow.recording.lacks("answer", str(error))
                return state
            work = stopper.work = asyncio.create_task(held.work(patience=0))
            try:
                await asyncio.wait([work])
            finally:
                stopper.work = None
                work.cancel()
            if not work.cancelled():
                work.result()
        run = state.runs.current
        if run is None or run.status == "done" or is_over(run):
            return state
        if command := _next_command(shadow.recording, state, run):
            continue
        if run.wake_at is None:
            for request in _unanswered(state):
                shadow.recording.lacks("answer", request.prompt, request.values)
            return state
        await shadow.let_pass(max(run.wake_at - time.time(), 0))


def _next_command(recording: Recording, state: State, run: Run) -> Command | None:
    if not run.live:
        return Resume() if recording.resumes(run) else None
    for request in _unanswered(state):
        if request.kind == "permission":
            # The workflow's access is harmless here, since none of its commands runs.
            return Respond(request_id=request.id, approve=(request.scope or "").startswith(WORKFLOW_SCOPE))
        if any(name == request.id and is_change_key(key) for key, name in state.requests.ids.items()):
            # Its copy of $RUN_DIR begins as the recorded run left it, so writing a file anew looks like a change.
            return Respond(request_id=request.id, approve=True)
        if answer := recording.answer(run, request):
            fields = {name: it for name, it in answer.fields.items() if name in request.fields}
            return Respond(
                request_id=request.id, approve=answer.approve, text=answer.text, fields=fields, user=answer.by
            )
    return None


def _unanswered(state: State) -> list[Request]:
    return [request for request in state.requests.open.values() if not request.id.startswith("held.")]


def _holding_others(run: Run, visit: Visit) -> list[Fact]:
    """A request that nobody answers keeps each visit beside it from being worked on."""
    others = (it for it in run.active.values() if it.id != visit.id and (it.thread or not it.opened))
    asks = ((it, Request(id=f"held.{it.id}", kind="question", prompt="", stage=it.stage.id)) for it in others)
    return [Requested(key=request.id, request=request, visit=it.asker) for it, request in asks]


def _until_it_began(events: Sequence[Event], visit: Visit) -> tuple[list[Event], Run]:
    """Up to the commit that opened it, or that gave it its turn on a thread which it shares."""
    runs, before = Runs(), list[Event]()
    for _, commit in groupby(events, lambda event: event.at):
        for event in commit:
            runs.apply(event)
            before.append(event)
        if before[-1].seq >= visit.opened_seq and (run := runs.live) and visit.id in run.active:
            sharing = (it for it in run.active.values() if it.thread == visit.thread and not it.error)
            if not visit.thread or next(sharing, visit).id == visit.id:
                return before, run
    raise UsageError(f"The run stopped before stage {visit.stage.id} could begin, so it has no recorded input.")


def _visit(run: Run, name: str) -> Visit:
    visits = [*run.active.values(), *(done.visit for done in run.history)]
    named = [it for it in visits if it.stage.id == name] or [it for it in visits if it.id == name]
    if not named:
        stages = list(dict.fromkeys(it.stage.id for it in visits))
        hint = did_you_mean(name, stages) or f" It has reached {listing(stages)}."
        raise NotFoundError(f"The run has no visit to a stage {code(name)}.{hint}")
    return named[-1]


def _inputs(workflow: Workflow, start: RunStarted, version: str) -> dict[str, Any]:
    """A secret stays the placeholder that the log has: nothing that could use it runs."""
    given = {name: value for name, value in start.inputs.items() if name in workflow.inputs}
    secret = {name for name in given if start.workflow.inputs[name].secret}
    fields = {name: field for name, field in workflow.inputs.items() if name not in secret}
    try:
        values = check_values(fields, {name: it for name, it in given.items() if name not in secret})
    except FieldError as error:
        raise UsageError(f"The recorded inputs do not fit {version}. {error}") from error
    return values | {name: given[name] for name in secret}


def _compared(recorded: list[Finished], shadow: list[Finished]) -> list[Compared]:
    """Branches may end in any order, so visits are paired by their stage, item and number."""
    old, new = _results(recorded), _results(shadow)
    pairs = ((key[0], old.get(key), new.get(key)) for key in old | new)
    return [Compared(stage=stage, same=_gist(a) == _gist(b), recorded=a, shadow=b) for stage, a, b in pairs]


def _results(history: list[Finished]) -> dict[tuple[str, int], Result]:
    seen, results = Counter[str](), {}
    for done in history:
        label, report = _label(done.visit), done.report
        seen[label] += 1
        results[label, seen[label]] = Result(
            status=done.status, route=report.route, summary=report.summary, output=report.output
        )
    return results


def _gist(result: Result | None) -> object:
    return result and (result.status, result.route, result.output)


def _label(visit: Visit) -> str:
    item = f"[{visit.item[0]}]" if visit.item else ""
    return f"{visit.workflow}/" * bool(visit.workflow) + visit.stage.id + item


def _side(run: Run) -> Side:
    return Side(status=run.status, detail=run.end and run.end.detail, path=[_label(it.visit) for it in run.history])


def _side_of_visit(run: Run, visit: Visit, finished: list[Finished]) -> Side:
    if finished:
        return Side(status=finished[0].status, detail=None, path=[_label(visit)])
    error = it.error if (it := run.active.get(visit.id)) else None
    return Side(status="failed" if error else run.status, detail=error or (run.end and run.end.detail), path=[])


def _since(before: Usage, after: Usage) -> Usage:
    now, then = after.model_dump(exclude_none=True), before.model_dump()
    return Usage(**{name: it - (then[name] or 0) for name, it in now.items()})
