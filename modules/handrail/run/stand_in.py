"""In a dry run a person stands in for models, commands, tools and approvers. Their answers become the run's inputs."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import ConfigDict, Field

from handrail.base.test_results import TestSummary
from handrail.base.values import Value
from handrail.run import gate
from handrail.run import inputs as i
from handrail.run.data import printed_data
from handrail.run.edits import editable_values
from handrail.run.effects import needs_confirming
from handrail.run.refusal import Refusal
from handrail.run.reports import output_fields
from handrail.run.state import Run, Visit, is_gated
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.fields import FieldSpec, check_values, plain_data
from handrail.workflow.graph import spread
from handrail.workflow.kinds import EffectStage, GatedStage, HumanStage, ReviewStage
from handrail.workflow.terms import Route

Action = Literal["pass", "fail_check", "fail_tests", "reject", "refuse", "fail", "elapse", "block"]

_NOT_RUN = "Not run: its output was given."
_ANY_TESTS = "the project's tests"
_NO_TESTS = "A dry run runs no tests."
_SENT_BACK = "Sent back in the dry run."


class DryNeed(Value):
    visit: str
    stage: str
    name: str
    kind: str
    actions: list[Action] = Field(
        description="`reject` is the reviewer's no, and `refuse` a person's. `elapse` lets its time run out. "
        "With `block`, its agent says that it can't go on"
    )
    fields: dict[str, FieldSpec] = Field({}, description="Of its output")
    prints: bool = Field(False, description="It declares no output, so the answer's `text` is what it prints")
    routes: list[Route] = Field([], description="To choose from; empty if there is no choice")


class DryAnswer(Value):
    model_config = ConfigDict(extra="forbid")

    visit: str
    stage: str
    action: Action = "pass"
    text: str = Field("", description="The summary, the objection, the error, or what a command prints")
    route: str | None = None
    output: dict[str, Any] = Field({}, description="Text is converted to each field's type")


def need_of(run: Run, visit: Visit) -> DryNeed:
    """What a person is asked about the visit. For a stage that the rules move, it is only whether its time runs out."""
    stage, more = visit.stage, dict[str, Any]()
    actions: list[Action] = ["pass", "fail"]
    match stage:
        case GatedStage():
            reviewed = stage.review or (run.workflow.end_conditions and _may_end_run(run, visit))
            gates: dict[Action, object] = {
                "fail_check": stage.checks,
                "fail_tests": stage.tests,
                "reject": reviewed,
                "refuse": stage.approve,
            }
            actions = ["pass", *(action for action, has in gates.items() if has), "fail"]
            if run.agent(visit).template == "business":
                actions.append("block")
            chooses = len(stage.exits) > 1 and not run.agent(visit).routes_by_label(stage.exits)
            more = {"fields": _fields(run, visit), "routes": stage.next if chooses else []}
        case EffectStage():
            actions = ["pass", "refuse", "fail"] if stage.confirm else ["pass", "fail"]
            more = {"fields": stage.output, "prints": not stage.output}
        case HumanStage():
            actions, more = ["pass", "refuse", "fail"], {"fields": stage.form | editable_values(stage, visit.values)}
        case ReviewStage():
            actions = ["pass", "reject", "fail"]
        case _ if stage.moved_by_rules:
            actions = ["elapse"]
        case _:
            more = {"fields": stage.output_fields}
    return DryNeed(visit=visit.id, stage=stage.id, name=stage.name, kind=stage.kind, actions=actions, **more)


def inputs_for(run: Run, visit: Visit, answer: DryAnswer) -> Iterator[i.VisitInput]:
    """The inputs that an answer stands for, apart from those of `gate_input`. Raises `FieldError` for bad output."""
    stage, text, passes = visit.stage, answer.text.strip(), answer.action == "pass"
    if answer.action == "fail":
        yield i.Failure(visit.id, text or "It failed in the dry run.")
    elif answer.action == "block":
        yield i.BlockedReport(visit.id, text or "It was blocked in the dry run.")
    elif isinstance(stage, GatedStage):
        yield _report(run, visit, answer)
    elif isinstance(stage, EffectStage):
        yield from _effect(run, visit, answer)
    elif isinstance(stage, ReviewStage):
        yield i.ReviewStart(visit.id, "")
        yield i.Verdict(visit.id, passes, text or ("Passed." if passes else "Rejected."))
    else:
        given = check_values(need_of(run, visit).fields, answer.output, typed=True) if passes else {}
        if isinstance(stage, HumanStage):
            yield i.Answer(visit.id, passes, run.start.user, text, given)
        else:
            yield i.Result(visit.id, text or _NOT_RUN, given)


def gate_input(run: Run, visit: Visit, answer: DryAnswer) -> i.VisitInput:
    """Every step passes, but for the one that the answer fails."""
    step, action, objection = gate.next_step(run, visit), answer.action, answer.text.strip() or _SENT_BACK
    if step is None:
        if action != "pass":
            raise Refusal("no_gate", "Nothing on that route can send the report back.")
        return i.Leave(visit.id)
    if step is gate.CHECKS:
        return i.CheckResult(visit.id, 1, objection) if action == "fail_check" else i.CheckResult(visit.id, 0)
    if step is gate.TESTS and (tests := visit.gated.tests):
        problem, command = objection if action == "fail_tests" else None, tests.run or run.start.tests or _ANY_TESTS
        summary = TestSummary(command=command, expect=tests.expect, has_report=False, problem=problem)
        return i.TestsResult(visit.id, summary.model_copy(update={"failed": int(bool(problem)), "notes": (_NO_TESTS,)}))
    if step is gate.SIGN_OFF:
        return i.Answer(visit.id, action != "refuse", run.start.user, objection)
    return i.Verdict(visit.id, False, objection) if action == "reject" else i.Verdict(visit.id, True)


def _may_end_run(run: Run, visit: Visit) -> bool:
    """Whether a route leads to the end through nothing but stages that may be skipped."""
    stages = run.workflow.stages
    skips = {it.id: set(it.exits[:1] if it.if_ else ()) for it in stages}
    ends = {it.id for it in stages if it.if_ and not it.exits}
    return not visit.scope and (not visit.stage.exits or not ends.isdisjoint(spread(visit.stage.exits, skips)))


def _effect(run: Run, visit: Visit, answer: DryAnswer) -> Iterator[i.VisitInput]:
    stage = visit.effect_stage
    try:
        asks = needs_confirming(run, visit)
    except ExpressionError as error:
        yield i.Failure(visit.id, str(error), retryable=False)
        return
    if answer.action == "pass":
        output = check_values(stage.output, answer.output, typed=True) if stage.output else _printed(answer.text)
        yield i.EffectStart(visit.id, visit.arguments, visit.id, allowed=True)
        yield i.Result(visit.id, _NOT_RUN, output)
    elif asks:
        yield i.Answer(visit.id, False, run.start.user, answer.text.strip())
    else:
        raise Refusal("no_gate", f"`{stage.confirm}` is false here, so nobody would be asked to confirm it.")


def _report(run: Run, visit: Visit, answer: DryAnswer) -> i.VisitInput:
    template = run.agent(visit).template
    wanted = template != "business" or is_gated(visit.stage, answer.route)
    output = check_values(_fields(run, visit), answer.output, typed=True) if wanted else {}
    if template == "router":
        return i.Routing(visit.id, visit.id, output, answer.route)
    summary = (answer.text.strip() if answer.action == "pass" else "") or "Reported in the dry run."
    return i.Report(visit.id, visit.id, summary, answer.route, output)


def _fields(run: Run, visit: Visit) -> dict[str, FieldSpec]:
    """A person who only wants to pick a router's label need not make up the rest."""
    role, fields = run.agent(visit), output_fields(run, visit)
    if role.template != "router":
        return fields
    usual = {"confidence": 1, "reason": "Chosen in the dry run."}
    fields |= {name: fields[name].model_copy(update={"default": it, "required": False}) for name, it in usual.items()}
    return fields | ({"label": FieldSpec(enum=tuple(role.labels))} if role.labels else {})


def _printed(text: str) -> dict[str, Any]:
    given = printed_data(text)
    return plain_data(given) if isinstance(given, dict) else {"text": given}
