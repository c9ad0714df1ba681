"""The rules of the gate: which step a report has yet to pass, and what each step's result does.

`leave` looks only at what the log says of the current report, so code that does the gate's work can't open the gate by
leaving a step out. That code is in `handrail/gate`, with a file for each step.
"""

from collections.abc import Callable
from typing import NamedTuple

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.moves import Moves
from handrail.run.phases import AtGate
from handrail.run.refusal import Refusal, wrong_phase
from handrail.run.state import Run, Visit, is_gated


class Step(NamedTuple):
    name: str
    takes: tuple[type[i.VisitInput], ...]
    is_due: Callable[[Run, Visit, AtGate], bool]
    """Whether the report has yet to pass it."""


def _needs_checks(run: Run, visit: Visit, at: AtGate) -> bool:
    return _is_guarded(visit, at) and [check.exit_code for check in at.checks] != [0] * len(visit.gated.checks)


def _needs_final_review(run: Run, visit: Visit, at: AtGate) -> bool:
    """The report would end the run, so the review covers all of it. That counts as the stage's own review too."""
    if at.review and at.review.passed and at.review.final:
        return False
    wanted = run.workflow.end_conditions or (visit.gated.review and _is_guarded(visit, at))
    return bool(wanted) and ends_run(run, visit, at.report)


def _needs_review(run: Run, visit: Visit, at: AtGate) -> bool:
    return _is_guarded(visit, at) and visit.gated.review and not (at.review and at.review.passed)


def _needs_sign_off(run: Run, visit: Visit, at: AtGate) -> bool:
    return _is_guarded(visit, at) and visit.gated.approve and at.signed_by is None


STEPS = (
    CHECKS := Step("checks", (i.CheckResult,), _needs_checks),
    FINAL_REVIEW := Step("final review", (i.ReviewStart, i.Verdict), _needs_final_review),
    REVIEW := Step("review", (i.ReviewStart, i.Verdict), _needs_review),
    SIGN_OFF := Step("sign-off", (i.Answer,), _needs_sign_off),
)
"""In the order in which a report takes them. Protected files are looked at before each, and after the last."""


def next_step(run: Run, visit: Visit) -> Step | None:
    """None when the report has passed every step."""
    return next((step for step in STEPS if step.is_due(run, visit, visit.at_gate)), None)


def ends_run(run: Run, visit: Visit, report: e.Report) -> bool:
    return Moves(run).leave(visit, report, audited=True).is_done


def take_protected_change(moves: Moves, visit: Visit, given: i.ProtectedChanged) -> None:
    moves.withdraw(visit)  # Nobody may sign off a report that has been refused.
    _refuse(moves, visit, "protect", given.feedback)


def take_check(moves: Moves, visit: Visit, given: i.CheckResult) -> None:
    _due_step(moves.run, visit, given)
    check, code = visit.gated.checks[len(visit.at_gate.checks)], given.exit_code
    moves.add(e.CheckRan(**moves.run.where(visit), command=check.run, exit_code=code, output=given.output))
    if code != 0:
        how = f"was stopped after {check.timeout:g} seconds" if code is None else f"exited with {code}"
        _refuse(moves, visit, "check", f"The check `{check.run}` {how}.\n{given.output}".strip())


def start_review(moves: Moves, visit: Visit, given: i.ReviewStart) -> None:
    _due_step(moves.run, visit, given)
    moves.add(e.ReviewStarted(**moves.run.where(visit), thread=given.thread))


def take_verdict(moves: Moves, visit: Visit, given: i.Verdict) -> None:
    final = _due_step(moves.run, visit, given) is FINAL_REVIEW
    moves.add(reviewed(moves.run, visit, given, final=final))
    if given.passed:
        return
    feedback = given.feedback + (f"\nSuggested route: {given.suggested_stage}" if given.suggested_stage else "")
    _refuse(moves, visit, "reviewer", feedback)
    if (times := visit.rejections + 1) >= visit.gated.max_rejections:
        moves.stop("rejected", f"The reviewer rejected stage {visit.stage.id} {times} times. Last: {feedback}")


def reviewed(run: Run, visit: Visit, given: i.Verdict, *, final: bool) -> e.Reviewed:
    passed, suggested = given.passed, given.suggested_stage
    return e.Reviewed(
        **run.where(visit), passed=passed, feedback=given.feedback, suggested_stage=suggested, final=final
    )


def take_sign_off(moves: Moves, visit: Visit, given: i.Answer) -> None:
    _due_step(moves.run, visit, given)
    if given.approve:
        moves.add(e.SignedOff(**moves.run.where(visit), by=given.by))
    else:
        _refuse(moves, visit, "person", given.text or "They gave no reason. Ask them what to change.")


def leave(moves: Moves, visit: Visit, given: i.Leave) -> None:
    run, at = moves.run, visit.at_gate
    if step := next_step(run, visit):
        raise Refusal("gate_shut", f"The report has not passed its {step.name}.")
    audited = bool(at.review and at.review.final) and ends_run(run, visit, at.report)
    moves.leave(visit, at.report, verdict="pass" if at.review else None, audited=audited)


def _due_step(run: Run, visit: Visit, given: i.VisitInput) -> Step:
    step = next_step(run, visit)
    if step is None or not isinstance(given, step.takes):
        raise wrong_phase(visit, given, f"waits for its {step.name}" if step else "has passed every step")
    return step


def _refuse(moves: Moves, visit: Visit, by: e.Refuser, feedback: str) -> None:
    moves.add(e.ReportRefused(**moves.run.where(visit), by=by, feedback=feedback))


def _is_guarded(visit: Visit, at: AtGate) -> bool:
    return is_gated(visit.stage, at.report.route)
