"""The rules of the gate: which step a report has yet to pass, and what each step's result does.

`leave` looks only at what the log says of the current report, so code that does the gate's work can't open the gate by
leaving a step out. That code is in `handrail/gate`, with a file for each step.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.gate_files import fail_checks, require_seen
from handrail.run.moves import Moves
from handrail.run.phases import AtGate
from handrail.run.rechecks import Recheck, join_checks, kept_checks, may_keep_checks
from handrail.run.refusal import Refusal, wrong_phase
from handrail.run.state import ROOT, Run, Visit, is_gated
from handrail.workflow.kinds import ContainerStage, GatedStage
from handrail.workflow.terms import Check


class Step(NamedTuple):
    name: str
    takes: tuple[type[i.VisitInput], ...]
    is_due: Callable[[Run, Visit, AtGate], bool]
    """Whether the report has yet to pass it."""


def _needs_checks(run: Run, visit: Visit, at: AtGate) -> bool:
    return _is_guarded(visit, at) and [check.exit_code for check in at.checks] != [0] * len(visit.gated.checks)


def _needs_tests(run: Run, visit: Visit, at: AtGate) -> bool:
    return _is_guarded(visit, at) and visit.gated.tests is not None and not (at.tests and not at.tests.summary.problem)


def _needs_kept_checks(run: Run, visit: Visit, at: AtGate) -> bool:
    return next_recheck(run, visit) is not None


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
    TESTS := Step("tests", (i.TestsResult, i.TestsAnswer), _needs_tests),
    KEPT_CHECKS := Step("kept checks", (i.CheckResult, i.TestsResult, i.TestsAnswer, i.SkipCheck), _needs_kept_checks),
    FINAL_REVIEW := Step("final review", (i.ReviewStart, i.Verdict), _needs_final_review),
    REVIEW := Step("review", (i.ReviewStart, i.Verdict), _needs_review),
    SIGN_OFF := Step("sign-off", (i.Answer,), _needs_sign_off),
)
"""In the order in which a report takes them. Protected files are looked at before each, and after the last."""


def next_step(run: Run, visit: Visit) -> Step | None:
    """None when the report has passed every step."""
    return next((step for step in STEPS if step.is_due(run, visit, visit.at_gate)), None)


def next_recheck(run: Run, visit: Visit) -> Recheck | None:
    """The next check of a finished visit that this one must deal with: at a join, or because it would end the run."""
    at = visit.attempt
    if isinstance(visit.stage, ContainerStage):
        wanted = join_checks(run, visit)
    elif isinstance(visit.stage, GatedStage) and at:
        is_last = may_keep_checks(run) and ends_run(run, visit, at.report)
        wanted = kept_checks(run, visit if _is_guarded(visit, at) else None) if is_last else []
    else:
        wanted = kept_checks(run) if visit.audit and visit.scope == ROOT else []
    dealt_with = [it.origin for it in at.rechecks] if at else []
    return next((it for it in wanted if it.origin not in dealt_with), None)


def ends_run(run: Run, visit: Visit, report: e.Report) -> bool:
    return Moves(run).leave(visit, report, audited=True).is_done


def take_protected_change(moves: Moves, visit: Visit, given: i.ProtectedChanged) -> None:
    moves.withdraw(visit)  # Nobody may sign off a report that has been refused.
    refuse(moves, visit, "protect", given.feedback, given.checkpoint)


def take_check(moves: Moves, visit: Visit, given: i.CheckResult) -> None:
    if _due_step(moves.run, visit, given) is KEPT_CHECKS:
        take_recheck(moves, visit, given)
    elif problem := _log_check(moves, visit, given, visit.gated.checks[len(visit.at_gate.checks)]):
        refuse(moves, visit, "check", f"The check {problem}", given.checkpoint)


def take_recheck(moves: Moves, visit: Visit, given: i.CheckResult) -> None:
    """A failure goes to the agent that would end the run. It fails a join, and stops the run at a final review."""
    due = _due_recheck(moves.run, visit, given)
    if not (problem := _log_check(moves, visit, given, due.check, due.origin)):
        return
    problem = f"Files have changed since stage {due.origin.stage} passed, and now its check {problem}"
    fail_checks(moves, visit, problem, given.checkpoint)


def skip_check(moves: Moves, visit: Visit, given: i.SkipCheck) -> None:
    """A kept check is skipped only for the very files that it passed on. At a join it matters who changed them."""
    if isinstance(visit.stage, GatedStage):
        _due_step(moves.run, visit, given)
    due = _due_recheck(moves.run, visit, given)
    if not isinstance(visit.stage, ContainerStage) and due.passed_on(moves.run) != given.checkpoint:
        raise Refusal("gate_shut", f"Files have changed since {due.name} passed, so it must run.")
    moves.add(e.CheckSkipped(**moves.run.where(visit), origin=due.origin, checkpoint=given.checkpoint))


def start_tests(moves: Moves, visit: Visit, given: i.TestsStart) -> None:
    """The baseline is noted once. Only the command can be given later, by a person."""
    if (known := moves.run.tests) and (known.checkpoint, known.environment) != (given.checkpoint, given.environment):
        raise wrong_phase(visit, given, "has its baseline already")
    moves.add(e.TestsFound(**vars(given) | moves.run.where(visit)))


def take_tests(moves: Moves, visit: Visit, given: i.TestsResult) -> None:
    origin, summary = _due_tests(moves.run, visit, given), given.summary
    moves.add(e.TestsRan(**vars(given) | moves.run.where(visit), origin=origin))
    if summary.problem:
        lead = f"The tests of stage {origin.stage} no longer hold. " if origin else ""
        # Where no agent is sent back, this is the run's error. People see the failures in the result itself.
        said = summary.feedback if isinstance(visit.stage, GatedStage) else summary.problem
        fail_checks(moves, visit, lead + said, given.checkpoint, "tests")


def take_tests_answer(moves: Moves, visit: Visit, given: i.TestsAnswer) -> None:
    """After a yes the tests are still due, and are judged with the change."""
    _due_tests(moves.run, visit, given)
    said = {name: it for name, it in vars(given).items() if name != "approve"}
    moves.add(e.TestsAnswered(**said | moves.run.where(visit), approved=given.approve))
    if not given.approve:
        problem = f"{given.by} refused the change to {given.files.listed()}. The tests must hold without it."
        reason = f"{problem} They wrote: {given.text}" if given.text else problem
        fail_checks(moves, visit, reason, given.checkpoint, "tests")


def _due_tests(run: Run, visit: Visit, given: i.VisitInput) -> e.CheckOrigin | None:
    """Whose `tests` gate is due. None for the visit's own."""
    if isinstance(visit.stage, GatedStage) and _due_step(run, visit, given) is TESTS:
        return None
    return _due_recheck(run, visit, given).origin


def _log_check(
    moves: Moves, visit: Visit, given: i.CheckResult, check: Check, origin: e.CheckOrigin | None = None
) -> str | None:
    """Returns how the check failed, if it did."""
    code, where = given.exit_code, moves.run.where(visit)
    moves.add(
        e.CheckRan(
            **where, command=check.run, exit_code=code, output=given.output, checkpoint=given.checkpoint, origin=origin
        )
    )
    how = f"was stopped after {check.timeout:g} seconds" if code is None else f"exited with {code}"
    return f"`{check.run}` {how}.\n{given.output}".strip() if code != 0 else None


def _due_recheck(run: Run, visit: Visit, given: i.VisitInput) -> Recheck:
    if (due := next_recheck(run, visit)) is None:
        raise wrong_phase(visit, given, "has no check to run")
    if not isinstance(given, i.SkipCheck) and bool(due.tests) == isinstance(given, i.CheckResult):
        raise wrong_phase(visit, given, f"waits for {due.name}")
    return due


def start_review(moves: Moves, visit: Visit, given: i.ReviewStart) -> None:
    _due_step(moves.run, visit, given)
    moves.add(e.ReviewStarted(**moves.run.where(visit), thread=given.thread, checkpoint=given.checkpoint))


def take_verdict(moves: Moves, visit: Visit, given: i.Verdict) -> None:
    final = _due_step(moves.run, visit, given) is FINAL_REVIEW
    moves.add(verdict := reviewed(moves.run, visit, given, final=final))
    if given.passed:
        return
    feedback = given.feedback + (f"\nSuggested route: {given.suggested_stage}" if given.suggested_stage else "")
    refuse(moves, visit, "reviewer", feedback, verdict.checkpoint)
    if (times := visit.rejections + 1) >= visit.gated.max_rejections:
        moves.stop("rejected", f"The reviewer rejected stage {visit.stage.id} {times} times. Last: {feedback}")


def reviewed(run: Run, visit: Visit, given: i.Verdict, *, final: bool) -> e.Reviewed:
    saw = visit.attempt.review_began if visit.attempt and visit.attempt.reviewing else given.checkpoint
    said: dict[str, Any] = {
        "passed": given.passed,
        "feedback": given.feedback,
        "suggested_stage": given.suggested_stage,
    }
    return e.Reviewed(**run.where(visit), **said, final=final, checkpoint=saw)


def take_sign_off(moves: Moves, visit: Visit, given: i.Answer) -> None:
    _due_step(moves.run, visit, given)
    if given.approve:
        moves.add(e.SignedOff(**moves.run.where(visit), by=given.by, checkpoint=given.shown, signed=given.signed))
    else:
        refuse(moves, visit, "person", given.text or "They gave no reason. Ask them what to change.", given.shown)


def leave(moves: Moves, visit: Visit, given: i.Leave) -> None:
    run, at = moves.run, visit.at_gate
    if step := next_step(run, visit):
        raise Refusal("gate_shut", f"The report has not passed its {step.name}.")
    require_seen(at, given.checkpoint)
    verdict: Literal["pass"] | None = "pass" if at.review else None
    audited = ends_run(run, visit, at.report)
    moves.leave(visit, at.report, verdict=verdict, audited=audited, signed=at.signed, checkpoint=given.checkpoint)


def _due_step(run: Run, visit: Visit, given: i.VisitInput) -> Step:
    step = next_step(run, visit)
    if step is None or not isinstance(given, step.takes):
        raise wrong_phase(visit, given, f"waits for its {step.name}" if step else "has passed every step")
    return step


def refuse(moves: Moves, visit: Visit, by: e.Refuser, feedback: str, checkpoint: str | None) -> None:
    moves.add(e.ReportRefused(**moves.run.where(visit), by=by, feedback=feedback, checkpoint=checkpoint))


def _is_guarded(visit: Visit, at: AtGate) -> bool:
    return is_gated(visit.stage, at.report.route)
