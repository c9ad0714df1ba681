"""Feedback on a finished stage: the run is done again from there, as a revision."""

from collections.abc import Callable

from handrail.base.errors import ConflictError, NotFoundError, TooLargeError, UsageError
from handrail.base.events import Fact
from handrail.run import feedback as rules
from handrail.run import inputs as i
from handrail.run.decide import decide
from handrail.run.fold import Runs
from handrail.run.revised import after_feedback
from handrail.run.rewind import Cut
from handrail.run.state import Run, Visit
from handrail.runtime.access import check_may_steer_alone
from handrail.runtime.activation import Starter, new_run_id
from handrail.runtime.commands import GiveFeedback

MAX_CHARACTERS = 4000
"""Of the text, and of the passage."""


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
    if made := revision_for(runs, given):
        assert made.start.parent and made.start.feedback
        parent = runs.all[made.start.parent]
        return rules.rework(parent, Cut(parent, made.start.feedback.starts))
    run, target = _subject(runs, given)
    return rules.rework(run, rules.cut_at(run, target))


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
