"""The rules for work that no agent reports: a result, a review stage's verdict, a person's answer, a failure."""

from handrail.base.requests import quoted
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.gate import next_recheck, refuse, reviewed
from handrail.run.gate_files import require_seen
from handrail.run.moves import Moves
from handrail.run.refusal import wrong_phase
from handrail.run.state import Visit
from handrail.workflow.kinds import GatedStage, HumanStage, ReviewStage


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
    moves.give_up(visit, given.detail, unknown=given.unknown, retry=given.retryable)


def start_review(moves: Moves, visit: Visit, given: i.ReviewStart) -> None:
    _require_rechecked(moves, visit, given)
    moves.add(e.ReviewStarted(**moves.run.where(visit), thread=given.thread, checkpoint=given.checkpoint))


def take_verdict(moves: Moves, visit: Visit, given: i.Verdict) -> None:
    stage = visit.stage
    assert isinstance(stage, ReviewStage)
    if given.passed:
        _require_rechecked(moves, visit, given)
        require_seen(visit.attempt, given.checkpoint)
    moves.add(verdict := reviewed(moves.run, visit, given, final=visit.audit))
    if given.passed:
        moves.done(visit, given.feedback or "Passed.", given.output, verdict="pass", checkpoint=given.checkpoint)
    else:
        back = stage.reject_to if visit.rejections + 1 < stage.max_rejections else None
        moves.send_back(visit, "reviewer", given.feedback, back, verdict.checkpoint)


def take_protected_change(moves: Moves, visit: Visit, given: i.ProtectedChanged) -> None:
    """The final review found files that a stage, which never reached its gate, has left changed.

    Or they are protected by the stage of a kept check that is due.
    """
    if not (visit.audit and (moves.run.unchecked or next_recheck(moves.run, visit))):
        raise wrong_phase(visit, given, "protects no files")
    moves.send_back(visit, "protect", given.feedback, None, given.checkpoint)


def take_intact_files(moves: Moves, visit: Visit, given: i.Result) -> None:
    """A final review needs no verdict if it was opened only to look at files, or to run kept checks."""
    if not visit.audit or moves.run.definition(visit.scope).workflow.end_conditions:
        raise wrong_phase(visit, given, "waits for a verdict")
    _require_rechecked(moves, visit, given)
    require_seen(visit.attempt, given.checkpoint)
    moves.done(visit, given.summary, checkpoint=given.checkpoint)


def take_answer(moves: Moves, visit: Visit, given: i.Answer) -> None:
    stage = visit.stage
    assert isinstance(stage, HumanStage)
    if not given.approve:
        moves.send_back(visit, "person", given.with_text(f"Refused by {given.by}"), stage.reject_to, given.shown)
        return
    require_seen(visit.attempt, given.checkpoint, given.shown)
    summary = f"{'Filled in' if stage.form else 'Approved'} by {', '.join([*given.others, given.by])}"
    output = stage.output_for(visit.values, given.fields)
    for name in stage.editable:
        if output[name] != visit.values[name]:
            summary += f", with {name} changed from {quoted(visit.values[name])} to {quoted(output[name])}"
    moves.done(visit, given.with_text(summary), output, signed=given.signed, checkpoint=given.checkpoint)


def take_change_answer(moves: Moves, visit: Visit, given: i.ChangeAnswer) -> None:
    """After a no, an agent is sent back to restore the signed files. With no agent at hand, the run stops."""
    is_agents = isinstance(visit.stage, GatedStage)
    if is_agents and not visit.attempt:
        raise wrong_phase(visit, given)
    said = {"by": given.by, "text": given.text, "changes": given.changes, "files": given.files}
    moves.add(e.ChangeAnswered(**moves.run.where(visit), approved=given.approve, checkpoint=given.checkpoint, **said))
    if given.approve:
        return
    problem = f"{given.by} refused the change to files that were signed: {', '.join(given.files)}."
    remedy = "Put them back as they were signed" + ("." if is_agents else ", then resume.")
    reason = " ".join(filter(None, (problem, remedy, given.text and f"They wrote: {given.text}")))
    if is_agents:
        moves.withdraw(visit)
        refuse(moves, visit, "person", reason, given.checkpoint)
    else:
        moves.send_back(visit, "person", reason, None, given.checkpoint)


def _require_rechecked(moves: Moves, visit: Visit, given: i.VisitInput) -> None:
    if next_recheck(moves.run, visit):
        raise wrong_phase(visit, given, "waits for its kept checks")
