"""The one door to a run: `decide` takes its state and an input, and returns the facts to log or raises `Refusal`.

A live run, a host, a dry run and a replay differ only in where their inputs come from.
"""

from collections.abc import Callable
from typing import Any

from handrail.base.events import Fact
from handrail.run import control, effects, feedback, gate, gate_files, limits, reports, results, revision
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.advance import advance, leave_join, next_deadline
from handrail.run.moves import Moves
from handrail.run.phases import MOVES, Ended, Move
from handrail.run.refusal import Refusal, wrong_phase
from handrail.run.schedule import retry_times, runnable
from handrail.run.state import Run, Visit
from handrail.workflow.kinds import AnyStage, ContainerStage, EffectStage, GatedStage, HumanStage, ReviewStage

Rule = tuple[Move, Callable[[Moves, Visit, Any], None]]
"""The move that the visit's phase must allow, and the function that makes it."""

_ANY_WORK: dict[type[i.VisitInput], Rule] = {
    i.Survey: ("work", results.take_survey),
    i.TestsStart: ("work", gate.start_tests),
    i.NextReply: ("work", limits.before_reply),
    i.Failure: ("fail", results.take_failure),
    i.FilesDiffer: ("pass a step", gate_files.take_difference),
    i.ChangeAnswer: ("work", results.take_change_answer),
}
_RECHECKS: dict[type[i.VisitInput], Rule] = {
    i.CheckResult: ("pass a step", gate.take_recheck),
    i.SkipCheck: ("pass a step", gate.skip_check),
    i.TestsResult: ("pass a step", gate.take_tests),
    i.TestsAnswer: ("pass a step", gate.take_tests_answer),
}
RULES: dict[type[AnyStage], dict[type[i.VisitInput], Rule]] = {
    GatedStage: {
        **_RECHECKS,
        i.Silence: ("work", limits.after_silence),
        i.ToolUse: ("work", limits.after_tool_use),
        i.Report: ("submit", reports.take_report),
        i.BlockedReport: ("work", reports.take_blocked),
        i.Routing: ("submit", reports.take_routing),
        i.ProtectedChanged: ("send back", gate.take_protected_change),
        i.CheckResult: ("pass a step", gate.take_check),
        i.ReviewStart: ("pass a step", gate.start_review),
        i.Verdict: ("pass a step", gate.take_verdict),
        i.Answer: ("pass a step", gate.take_sign_off),
        i.Leave: ("pass a step", gate.leave),
    },
    ReviewStage: {
        **_RECHECKS,
        i.ReachGate: ("submit", gate_files.reach_gate),
        i.ReviewStart: ("submit", results.start_review),
        i.Verdict: ("finish", results.take_verdict),
        i.ProtectedChanged: ("finish", results.take_protected_change),
        i.Result: ("finish", results.take_intact_files),
    },
    HumanStage: {i.ReachGate: ("submit", gate_files.reach_gate), i.Answer: ("finish", results.take_answer)},
    ContainerStage: {**_RECHECKS, i.Leave: ("pass a step", leave_join)},
    EffectStage: {
        i.EffectStart: ("act", effects.start),
        i.Result: ("finish", effects.take_result),
        i.Reuse: ("finish", effects.reuse),
        i.Answer: ("finish", effects.take_refusal),
    },
    AnyStage: {i.Result: ("finish", results.take_result)},
}
"""The inputs that a stage takes, by the first of these that is its base. While the rules move it, it takes none."""


def decide(run: Run | None, given: i.Input, seq: int = 0) -> list[Fact]:
    """`run` must be as of the time that the facts will bear: see `fold.as_of`. `seq` is the log's last event.

    No decision depends on `seq`. With it, the fold can take over the state that a `Tick` has already worked out.
    """
    if isinstance(given, i.Start):
        return control.start(given.started)
    if run is None:
        raise Refusal("no_run", "No workflow has been started.")
    match given:
        case i.VisitInput():
            return _at_visit(run, given)
        case i.Tick():
            return _tick(run, seq) if run.live else []
        case i.Wait():
            settled = e.RunSettled(run_id=run.id, wake_at=given.until)
            return [settled] if run.live and run.settled != settled else []
        case i.Stop():
            return Moves(run).stop(given.reason, given.detail, given.by).facts
        case i.Resume():
            return control.resume(run, fresh=given.fresh, answer=given.answer)
        case i.Release():
            return control.release(run)
        case i.Override():
            return control.override(run, given.route, given.by)
        case i.Amend():
            return revision.amend(run, given.revised)
        case i.GiveFeedback():
            return feedback.revise(run, given.revised, repeat_effects=given.repeat_effects)
        case i.Message():
            return [control.address(run, given)]


def _tick(run: Run, seq: int) -> list[Fact]:
    if (moves := advance(run, seq)).facts:
        return moves.folded
    if not run.engine_has_work or runnable(run) or retry_times(run):
        return []
    return [e.RunSettled(run_id=run.id, wake_at=next_deadline(run))]


def _at_visit(run: Run, given: i.VisitInput) -> list[Fact]:
    if (visit := run.active.get(given.visit)) is None:
        raise Refusal("wrong_phase", f"Visit {given.visit} can't take {given.what}: it has {Ended.name}, or not begun.")
    stage, phase = visit.stage, visit.phase
    rules = next(rules for base, rules in RULES.items() if isinstance(stage, base))
    rule = rules.get(type(given)) or _ANY_WORK.get(type(given))
    if rule is None:
        raise wrong_phase(visit, given, f"a stage of the kind {stage.kind} never does")
    if visit.moved_by_rules:
        raise wrong_phase(visit, given, "is moved by the rules alone")
    if not run.live:
        raise wrong_phase(visit, given, f"the run has {run.status}")
    move, make = rule
    if move not in MOVES[type(phase)]:
        raise wrong_phase(visit, given)
    if not visit.ready:
        raise wrong_phase(visit, given, "must be reached anew")
    make(moves := Moves(run), visit, given)
    return moves.facts
