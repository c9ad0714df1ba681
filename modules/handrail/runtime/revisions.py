"""Revising a run. After an amendment it goes on under another definition; after feedback it redoes a stage."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from handrail.authoring.amending import Edit, SetVariable, edited_text, parse_edits
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, NotFoundError, StoreError, TooLargeError, UsageError
from handrail.base.events import Fact, Notice
from handrail.base.folders import portable
from handrail.run import feedback as rules
from handrail.run import inputs as i
from handrail.run import revision
from handrail.run.decide import decide
from handrail.run.events import RunStarted
from handrail.run.fold import Runs, begin
from handrail.run.revised import after_amendment, after_feedback
from handrail.run.rewind import Cut
from handrail.run.state import Run, Visit
from handrail.runtime.access import check_may_steer_alone, with_trust_needs
from handrail.runtime.activation import Starter, check_given, new_run_id, pin_all
from handrail.runtime.commands import Amend, GiveFeedback
from handrail.runtime.tests_warnings import tests_warnings
from handrail.stages.context import RunContext
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.files import FILE_NAME
from handrail.workflow.folder import is_intact
from handrail.workflow.hidden import hidden_folders
from handrail.workflow.hints import listing
from handrail.workflow.parser import load_workflow
from handrail.workflow.problems import InvalidWorkflowError
from handrail.workflow.schema import Workflow

UNDONE = "I undid the changes that were made to the files from this stage on. Do the stage again."
_CHANGED = "The pinned copy of the workflow has been changed, so it can't be edited. Amend the run with a whole folder."
MAX_CHARACTERS = 4000
"""Of the text, and of the passage."""


async def prepare_amendment(starter: Starter, run: Run, amend: Amend) -> Callable[[Run], list[Fact]]:
    """Validate and pin the new definition. What is returned gives the facts, from the run as it is at the commit."""
    context, start = starter.context, run.start
    check_may_steer_alone(context, start, "be amended")
    revision.check_open(run, amend.hash)
    if (amend.path is not None) + (amend.source is not None) + bool(amend.edits) != 1:
        raise UsageError("Give either the edited workflow or a list of edits.")
    edits = parse_edits(amend.edits) if amend.edits else []
    pinned = await asyncio.to_thread(_pin, amend, edits, start, starter.library, context.pins)
    values = {edit.name.removeprefix("vars."): edit.value for edit in edits if isinstance(edit, SetVariable)}
    revised = after_amendment(run, amend.run_id or new_run_id(), amend.user, pinned, values)
    revised = revised.model_copy(update={"inputs": _inputs(context, run, revised.workflow)})
    source = None if amend.path is None else Path(amend.path)
    if source and hidden_folders(revised.workflow.stages):  # The log must say where this copy of them is.
        revised = revised.model_copy(update={"origin": portable(source.resolve(), context.settings.home)})
    revised = await asyncio.to_thread(with_trust_needs, revised, starter.library, source, start)
    await starter.check_needs(revised)
    context.mask_secrets(begin(revised, parent=run))
    warnings = await asyncio.to_thread(_new_warnings, context.pins / start.hash, context.pins / revised.hash)
    warnings += await tests_warnings(context, revised, run)
    return lambda run: [*decide(run, i.Amend(revised)), *warnings]


def _new_warnings(old: Path, new: Path) -> list[Notice]:
    """Such as that nothing leads to a stage that was added. Every agent has been found by now."""
    before = {it.message for it in load_workflow(old).problems}
    added = [it for it in load_workflow(new).problems if "agent" not in it.path and it.message not in before]
    return [Notice(text=f"Warning: {it.message}") for it in added]


def _pin(amend: Amend, edits: Sequence[Edit], start: RunStarted, library: Library, pins: Path) -> dict[str, Any]:
    """Edits change only what they name, so they keep the run's agents and inner workflows as they are."""
    if amend.path is not None:
        return pin_all(Path(amend.path), library, pins)
    if not is_intact(pins / start.hash, start.hash):
        raise ConflictError(_CHANGED)
    try:
        with tempfile.TemporaryDirectory(prefix=".amending-", dir=pins, ignore_cleanup_errors=True) as scratch:
            copy = Path(shutil.copytree(pins / start.hash, Path(scratch) / "workflow"))
            text = edited_text(load_workflow(copy).require(), edits) if edits else amend.source
            if text is not None:
                (copy / FILE_NAME).write_bytes(text.encode(errors="surrogatepass"))
            try:
                return pin_all(copy, library, pins, kept=start if edits else None)
            except InvalidWorkflowError as error:
                if error.file != copy / FILE_NAME:
                    raise
                if not edits:
                    raise InvalidWorkflowError(Path(FILE_NAME), error.problems) from None
                faults = [problem.message for problem in error.problems if problem.level == "error"]
                raise UsageError("\n".join(["The edits do not leave a valid workflow.", *faults])) from None
    except OSError as error:
        raise StoreError(f"Can't copy the workflow in {pins}: {error.strerror or error}.") from error


def _inputs(context: RunContext, run: Run, workflow: Workflow) -> dict[str, Any]:
    """The values that were given stay, and must fit their fields. A new input takes its default."""
    before, hidden = run.workflow.inputs, context.secret_inputs(run)
    kept = {name: value for name, value in run.start.inputs.items() if name in workflow.inputs}
    changed = {name: spec for name, spec in workflow.inputs.items() if spec != before.get(name)}
    if flipped := [name for name in kept if workflow.inputs[name].secret != before[name].secret]:
        raise UsageError(f"The input {listing(flipped)} has been given, so its `secret` can't change.")
    given = {name: hidden.get(name, value) for name, value in kept.items() if name in changed}
    try:
        values = check_given(changed, check_values(changed, given), context.workspace)
    except FieldError as error:
        remedy = "A run keeps the inputs that it began with; give a new one a `default`."
        raise UsageError(f"The run's inputs do not fit the amended workflow. {error} {remedy}") from error
    return values | kept


def revision_for(runs: Runs, given: GiveFeedback) -> Run | None:
    """The revision that the same words about the same stage have made already."""
    on = given.on or (runs.current.id if runs.current else None)
    for run in runs.all.values():
        if (made := run.start.feedback) and on in (run.id, run.start.parent):
            about = (made.stage, made.visit, *[None] * run.corrections[-1][1].visit.stage.writes_report)
            if given.stage in about and (made.text, made.passage) == _words(given):
                return run
    return None


def preview_feedback(runs: Runs, given: GiveFeedback) -> rules.Rework:
    return rules.rework(*feedback_cut(runs, given))


def feedback_cut(runs: Runs, given: GiveFeedback) -> tuple[Run, Cut]:
    if made := revision_for(runs, given):
        assert made.start.parent and made.start.feedback
        parent = runs.all[made.start.parent]
        return parent, Cut(parent, made.start.feedback.starts)
    run, target = _subject(runs, given)
    return run, rules.cut_at(run, target)


async def prepare_going_back(starter: Starter, user: str) -> Callable[[], list[Fact]]:
    """To resume after an undo: a revision that begins at the first stage whose work is gone."""
    context = starter.context
    check_may_steer_alone(context, context.run.start, "be redone in part")
    await starter.check_needs(context.run.start)

    def revise() -> list[Fact]:
        run = context.run
        undone = [it.visit for it in run.finished_but_undone()]
        for target in rules.from_within(run, min(undone, key=lambda it: it.number)):
            if not any(map(rules.cut_at(run, target).keeps, undone)):
                revised = after_feedback(run, new_run_id(), user, target, UNDONE, None)
                return decide(run, i.GiveFeedback(revised, repeat_effects=False))
        raise ConflictError("The undo took back several branches' work. Restart the run, or redo to have it back.")

    return revise


async def prepare_feedback(starter: Starter, given: GiveFeedback) -> Callable[[], list[Fact]]:
    """What is returned gives the facts, from the run as it is at the commit."""
    context = starter.context
    start = _subject(context.runs, given)[0].start
    standing = [f"{it.words} That stands." for it in preview_feedback(context.runs, given).standing]
    check_may_steer_alone(context, start, "be redone in part", standing)
    await starter.check_needs(start)

    def revise() -> list[Fact]:
        run, target = _subject(context.runs, given)
        revised = after_feedback(run, given.run_id or new_run_id(), given.user, target, *_words(given))
        return decide(context.run, i.GiveFeedback(revised, given.repeat_effects))

    return revise


def _words(given: GiveFeedback) -> tuple[str, str | None]:
    return given.text.strip(), (given.passage or "").strip() or None


def _subject(runs: Runs, given: GiveFeedback) -> tuple[Run, Visit]:
    if not given.text.strip():
        raise UsageError("The feedback is empty. Say what should be different.")
    if max(len(given.text), len(given.passage or "")) > MAX_CHARACTERS:
        raise TooLargeError(f"Feedback, and the passage that it is about, may each have {MAX_CHARACTERS:,} characters.")
    if (run := runs.current) is None:
        raise NotFoundError("No workflow has been started in this conversation.")
    if given.on not in (None, run.id):
        raise ConflictError(f"The conversation has gone on to run {run.id}. Give the feedback on that one.")
    target = rules.find_visit(run, given.stage).visit
    rules.check_readable(run, target)
    return run, target
