"""The rules for work that no agent reports: a result, a review stage's verdict, a person's answer, a failure."""

from handrail.base.requests import quoted
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.gate import reviewed
from handrail.run.moves import Moves
from handrail.run.refusal import wrong_phase
from handrail.run.state import Visit
from handrail.workflow.kinds import HumanStage, ReviewStage


def take_survey(moves: Moves, visit: Visit, given: i.Survey) -> None:
    moves.add(
        e.StageSurveyed(
            **moves.run.where(visit),
            checkpoint=given.checkpoint,
            left_out=given.left_out,
            files=given.files,
            protected=given.protected,
            tampered=dict(given.tampered),
        )
    )


def take_result(moves: Moves, visit: Visit, given: i.Result) -> None:
    moves.done(visit, given.summary, given.output)


def take_failure(moves: Moves, visit: Visit, given: i.Failure) -> None:
    """A stage of the chat's has no retries and no `on_error`, so the run fails there and can be resumed."""
    if visit.is_chat:
        moves.stop("error", given.detail)
    else:
        moves.fail(visit, given.detail, unknown=given.unknown, retry=given.retryable)


def start_review(moves: Moves, visit: Visit, given: i.ReviewStart) -> None:
    moves.add(e.ReviewStarted(**moves.run.where(visit), thread=given.thread))


def take_verdict(moves: Moves, visit: Visit, given: i.Verdict) -> None:
    stage = visit.stage
    assert isinstance(stage, ReviewStage)
    moves.add(reviewed(moves.run, visit, given, final=visit.audit))
    if given.passed:
        moves.done(visit, given.feedback or "Passed.", given.output, verdict="pass")
    else:
        back = stage.reject_to if visit.rejections + 1 < stage.max_rejections else None
        moves.send_back(visit, "reviewer", given.feedback, back)


def take_protected_change(moves: Moves, visit: Visit, given: i.ProtectedChanged) -> None:
    """The final review found files that a stage, which never reached its gate, has left changed."""
    if not (visit.audit and moves.run.unchecked):
        raise wrong_phase(visit, given, "protects no files")
    moves.send_back(visit, "protect", given.feedback, None)


def take_intact_files(moves: Moves, visit: Visit, given: i.Result) -> None:
    """A final review needs no verdict if it was opened only to compare protected files."""
    if not visit.audit or moves.run.definition(visit.scope).workflow.end_conditions:
        raise wrong_phase(visit, given, "waits for a verdict")
    moves.done(visit, given.summary)


def take_answer(moves: Moves, visit: Visit, given: i.Answer) -> None:
    stage = visit.stage
    assert isinstance(stage, HumanStage)
    if not given.approve:
        moves.send_back(visit, "person", given.with_text(f"Refused by {given.by}"), stage.reject_to)
        return
    summary = f"{'Filled in' if stage.form else 'Approved'} by {', '.join([*given.others, given.by])}"
    output = stage.output_for(visit.values, given.fields)
    for name in stage.editable:
        if output[name] != visit.values[name]:
            summary += f", with {name} changed from {quoted(visit.values[name])} to {quoted(output[name])}"
    moves.done(visit, given.with_text(summary), output)
