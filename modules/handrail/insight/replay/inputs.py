"""The inputs that a log records: what came from outside the rules, read back from the facts that it led to."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

from handrail.base.requests import WORKFLOW_SCOPE, Requests
from handrail.chat.loop import TurnLimitError
from handrail.gate.sign_off import sign_off_key
from handrail.gate.signed_files import change_key
from handrail.kinds.effects import is_allowed
from handrail.kinds.human import answer_given
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.refusal import Refusal
from handrail.run.reports import blocked_lead
from handrail.run.state import Run, Visit
from handrail.workflow.kinds import ContainerStage, EffectStage, GatedStage, HumanStage

Given = TypeVar("Given", bound=i.GateInput)


def recorded_inputs(run: Run | None, facts: Sequence[e.RunFact], requests: Requests) -> Iterator[i.Input]:
    """The inputs that may have led to the first of the facts. `run` is the one that they were given to."""
    if revised := revision_in(facts):
        yield i.GiveFeedback(revised, repeat_effects=True) if revised.feedback else i.Amend(revised)
    elif isinstance(facts[0], e.RunStarted):
        yield i.Start(facts[0])
    elif run:
        yield i.Tick()  # A tick leaves no mark of its own.
        yield from _from_outside(run, facts, requests)


def revision_in(facts: Sequence[e.RunFact]) -> e.RunStarted | None:
    """The start of a revision comes first, or right after the end of the run that it replaces."""
    return next((it for it in facts[:2] if isinstance(it, e.RunStarted) and it.parent), None)


def _from_outside(run: Run, facts: Sequence[e.RunFact], requests: Requests) -> list[i.Input]:
    """There are several if the log does not say which visit reached a limit, or whether a failure allowed a retry."""
    if passed := next((it for it in facts if isinstance(it, e.StageFinished) and it.by), None):
        return [i.Override(passed.report.route, passed.by or "")]
    match fact := facts[0]:
        case e.RunResumed():
            answers = (i.Message(it.visit, it.text, it.by, it.key) for it in facts[1:2] if isinstance(it, e.Addressed))
            return [i.Resume(fact.fresh, next(answers, None))]
        case e.Addressed():
            return [i.Message(fact.visit, fact.text, fact.by, fact.key)]
        case e.RunSettled() if any((it.scope or "").startswith(WORKFLOW_SCOPE) for it in requests.own):
            return [i.Wait()]
        case e.RunEnded(reason="paused" | "cancelled" | "error" as reason):
            return [i.Stop(reason, fact.detail or "", fact.by)]
        case e.RunEnded(reason="max_rounds") if TurnLimitError.explains(fact.detail or ""):
            return [i.Stop("max_rounds", fact.detail or "")]
        case e.RunEnded(reason="blocked") if visit := run.active.get(fact.blocked or ""):
            return [i.BlockedReport(visit.id, (fact.detail or "").removeprefix(blocked_lead(visit)))]
        case e.RunEnded(reason="idle"):
            return [i.Silence(name) for name, it in run.active.items() if it.thread]
        case e.RunEnded():
            return [i.NextReply(name, reviewer=fact.reason == "budget") for name in run.active]
        case e.StageErrored() if visit := run.active.get(fact.visit):
            failure = (visit.id, fact.detail, fact.unknown)
            stage = visit.stage
            has_expression = isinstance(stage, EffectStage) and (stage.confirm or stage.idempotency_key)
            return [i.Failure(*failure), *([i.Failure(*failure, retryable=False)] if has_expression else [])]
        case e.VisitFact() if (visit := run.active.get(fact.visit)) and not visit.moved_by_rules:
            return [given] if (given := _at_visit(run, visit, facts, requests)) else []
    return []


def _at_visit(run: Run, visit: Visit, facts: Sequence[e.RunFact], requests: Requests) -> i.VisitInput | None:
    name = visit.id
    end = next((it for it in facts if isinstance(it, e.StageFinished)), None)
    finished, left = end.report if end else e.Report(summary=""), end.checkpoint if end else None
    match fact := facts[0]:
        case e.StageSurveyed():
            return i.Survey(name, fact.files, fact.protected, fact.tampered, fact.checkpoint, fact.left_out)
        case e.Reminded():
            return i.Silence(name)
        case e.Worked():
            return i.ToolUse(name)
        case e.ReportMade(report=report):
            return i.Report(name, fact.key, report.summary, report.route, report.output)
        case e.Routed():
            return _routing(fact, next((it for it in facts if isinstance(it, e.ReportMade)), None))
        case e.ReportRefused(by="protect"):
            return i.ProtectedChanged(name, fact.feedback, checkpoint=fact.checkpoint)
        case e.CheckRan():
            return i.CheckResult(name, fact.exit_code, fact.output, checkpoint=fact.checkpoint)
        case e.TestsFound():
            return _as_input(i.TestsStart, fact)
        case e.TestsRan():
            return _as_input(i.TestsResult, fact)
        case e.TestsAnswered():
            return _waiver(fact, requests)
        case e.CheckSkipped():
            return i.SkipCheck(name, checkpoint=fact.checkpoint)
        case e.GateReached():
            return i.ReachGate(name, checkpoint=fact.checkpoint)
        case e.FilesDiffered():
            return i.FilesDiffer(name, fact.by, fact.files, fact.count, fact.rewritten, checkpoint=fact.checkpoint)
        case e.ChangeAnswered():
            return _change_answer(run, visit, fact, requests)
        case e.ReviewStarted():
            return i.ReviewStart(name, fact.thread, checkpoint=fact.checkpoint)
        case e.Reviewed():
            return i.Verdict(
                name,
                fact.passed,
                fact.feedback,
                fact.suggested_stage,
                finished.output,
                checkpoint=left or fact.checkpoint,
            )
        case e.EffectStarted():
            # The log does not say whether a tool only reads.
            repeatable = bool(visit.stage.called_tool)
            return i.EffectStart(name, fact.arguments, fact.key, is_allowed(run, visit, requests), repeatable)
        case e.EffectReused():
            return i.Reuse(name, fact.key, fact.earlier, finished.summary, finished.output)
        case e.SignedOff():
            given = _answer(run, visit, requests)
            return replace(given, shown=given.shown or fact.checkpoint, signed=fact.signed)
        case e.ReportRefused(by="person"):
            return _answer(run, visit, requests)
        case e.StageFinished() if isinstance(visit.stage, HumanStage):
            return replace(_answer(run, visit, requests), signed=fact.signed, checkpoint=left)
        case e.StageFinished() if isinstance(visit.stage, GatedStage | ContainerStage):
            return i.Leave(name, checkpoint=left)
        case e.StageFinished():
            return i.Result(name, finished.summary, finished.output, checkpoint=left)
    return None


def _change_answer(run: Run, visit: Visit, fact: e.ChangeAnswered, requests: Requests) -> i.ChangeAnswer:
    if (answer := requests.answer_to(change_key(run, visit, fact.changes))) is None:
        raise Refusal("gate_shut", "Nobody has signed the change.")
    said = bool(answer.approve), answer.by, answer.text
    return i.ChangeAnswer(visit.id, *said, fact.changes, fact.files, checkpoint=fact.checkpoint)


def _as_input(kind: type[Given], fact: e.GateFact, **more: object) -> Given:
    """For an input whose fields are logged under their own names."""
    logged: dict[str, Any] = dict(fact) | more
    return kind(**{it.name: logged[it.name] for it in fields(kind)})


def _waiver(fact: e.TestsAnswered, requests: Requests) -> i.TestsAnswer:
    """The answer is the person's own, so that a waiver which nobody gave is a difference."""
    keys = (key for key in reversed(requests.ids) if ":tests:" in key and key.endswith(fact.waiver))
    if (answer := requests.answer_to(next(keys, ""))) is None:
        raise Refusal("gate_shut", "Nobody has answered on the change to the tests.")
    return _as_input(i.TestsAnswer, fact, approve=bool(answer.approve), by=answer.by, text=answer.text)


def _routing(routed: e.Routed, made: e.ReportMade | None) -> i.Routing:
    output = {"confidence": routed.confidence, "reason": routed.reason, **(made.report.output if made else {})}
    output |= {"label": label} if (label := routed.chosen or routed.label) else {}
    return i.Routing(routed.visit, made.key if made else "", output, made.report.route if made else None)


def _answer(run: Run, visit: Visit, requests: Requests) -> i.Answer:
    """The answer as the person gave it, so that a move which nobody approved is a difference."""
    key = sign_off_key(visit) if visit.attempt else run.request_key(visit, "confirm")
    if isinstance(visit.stage, HumanStage):
        given = answer_given(run, visit, requests)
    elif visit.attempt and (by := run.approver_in_advance(visit.place)):
        given = i.Answer(visit.id, True, by)
    else:
        answer = requests.answer_to(key)
        given = (
            i.Answer(visit.id, bool(answer.approve), answer.by, answer.text, shown=requests.checkpoint_of(key))
            if answer
            else None
        )
    if given is None:
        raise Refusal("gate_shut", "Nobody has approved it.")
    return given
