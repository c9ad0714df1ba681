"""In a dry run a person stands in for models, commands, tools and approvers: what they are asked, and what follows."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from handrail.base.events import Fact
from handrail.base.values import Value
from handrail.run import events as e
from handrail.run import rules
from handrail.run.data import holds, printed_data
from handrail.run.edits import editable_values
from handrail.run.moves import Moves
from handrail.run.state import Run, Visit
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.fields import FieldSpec, check_values, plain_data
from handrail.workflow.kinds import EffectStage, EvidenceStage, GatedStage, HumanStage, ReportStage, ReviewStage
from handrail.workflow.terms import Route

STOOD_IN_FOR = (GatedStage, EffectStage, HumanStage, ReviewStage, EvidenceStage, ReportStage)
Action = Literal["pass", "fail_check", "reject", "refuse", "fail", "elapse"]

_FAILS: dict[rules.Step, tuple[Action, Literal["check", "reviewer", "person"]]] = {
    "checks": ("fail_check", "check"),
    "review": ("reject", "reviewer"),
    "approval": ("refuse", "person"),
}

_TEXT, _TEXTS = FieldSpec(default="Written in the dry run."), FieldSpec(type="list", items=FieldSpec(), default=[])
_ITEMS = FieldSpec(type="list", items=FieldSpec(type="object"), default=[])
_MADE = {
    "evidence": {"items": _ITEMS, "assumptions": _TEXTS, "gaps": _TEXTS, "cut": _TEXTS},
    "report": {"title": _TEXT, "text": _TEXT, "cited": _TEXTS, "files": _TEXTS},
}


class DryNeed(Value):
    visit: str
    stage: str
    name: str
    kind: str
    actions: list[Action] = Field(
        description="`reject` is the reviewer's no, and `refuse` a person's. `elapse` lets its time run out"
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
    """For a stage that is not stood in for, that is only whether its time runs out."""
    stage, more = visit.stage, dict[str, Any]()
    actions: list[Action] = ["elapse"]
    match stage:
        case GatedStage():
            reviewed = stage.review or (run.workflow.end_conditions and not stage.exits and not visit.scope)
            gates = {"checks": stage.checks, "review": reviewed, "approval": stage.approve}
            actions = ["pass", *(action for step, (action, _) in _FAILS.items() if gates[step]), "fail"]
            chooses = len(stage.exits) > 1 and not run.agent(visit).routes_by_label(stage.exits)
            more = {"fields": _fields(run, visit), "routes": stage.next if chooses else []}
        case EffectStage():
            actions = ["pass", "refuse", "fail"] if stage.confirm else ["pass", "fail"]
            more = {"fields": stage.output, "prints": not stage.output}
        case HumanStage():
            actions, more = ["pass", "refuse", "fail"], {"fields": stage.form | editable_values(stage, visit.values)}
        case ReviewStage():
            actions = ["pass", "reject", "fail"]
        case EvidenceStage() | ReportStage():
            actions, more = ["pass", "fail"], {"fields": _MADE[stage.kind]}
    return DryNeed(visit=visit.id, stage=stage.id, name=stage.name, kind=stage.kind, actions=actions, **more)


def outcome(run: Run, visit: Visit, answer: DryAnswer) -> list[Fact]:
    """Raises `FieldError` or `Refusal` for an answer that a real run would not take either."""
    stage, moves, text = visit.stage, Moves(run), answer.text.strip()
    if answer.action == "fail":
        detail = text or "It failed in the dry run."
        if visit.is_chat or isinstance(stage, ReviewStage):
            return rules.outage(run, visit, detail)
        return moves.fail(visit, detail).facts
    match stage:
        case EffectStage():
            return _effect(moves, visit, stage, answer)
        case HumanStage() if answer.action == "refuse":
            return moves.send_back(visit, "person", text or "Refused.", stage.reject_to).facts
        case HumanStage():
            given = check_values(need_of(run, visit).fields, answer.output, typed=True)
            return moves.done(visit, text or "Approved.", stage.output_for(visit.values, given)).facts
        case ReviewStage():
            return _review(moves, visit, stage, answer.action == "pass", text)
        case EvidenceStage() | ReportStage():
            output = check_values(_MADE[stage.kind], answer.output, typed=True)
            return moves.done(visit, text or "Not run: its output was given.", output).facts
    return _report(moves, visit, answer)


def _effect(moves: Moves, visit: Visit, stage: EffectStage, answer: DryAnswer) -> list[Fact]:
    try:
        asks = stage.confirm and holds(moves.run, visit.scope, stage.confirm)
    except ExpressionError as error:
        return moves.fail(visit, str(error), retry=False).facts
    if answer.action == "pass":
        output = check_values(stage.output, answer.output, typed=True) if stage.output else _printed(answer.text)
        moves.add(e.EffectStarted(**moves.run.where(visit), arguments=visit.arguments, key=visit.id))
        return moves.done(visit, "Not run: its output was given.", output).facts
    if not asks:
        raise rules.Refusal("no_gate", f"`{stage.confirm}` is false here, so nobody would be asked to confirm it.")
    return moves.send_back(visit, "person", answer.text.strip() or "Refused.", None).facts


def _review(moves: Moves, visit: Visit, stage: ReviewStage, passed: bool, text: str) -> list[Fact]:
    where, feedback = moves.run.where(visit), text or ("Passed." if passed else "Rejected.")
    verdict = e.Reviewed(**where, passed=passed, feedback=feedback)
    return rules.settle_review(moves.add(e.ReviewStarted(**where, thread="")), visit, stage, verdict).facts


def _report(moves: Moves, visit: Visit, answer: DryAnswer) -> list[Fact]:
    run, route, role = moves.run, answer.route, moves.run.agent(visit)
    wanted = role.template != "business" or rules.is_gated(visit.stage, route)
    output: dict[str, Any] = check_values(_fields(run, visit), answer.output, typed=True) if wanted else {}
    if role.template == "router" and output["confidence"] < role.min_confidence:
        if role.label_when_unsure:
            output["label"] = role.label_when_unsure
        elif role.on_low_confidence != "passthrough":
            detail = f"The router could not decide: its confidence was {output['confidence']:g}."
            return moves.fail(visit, detail).facts
    if role.routes_by_label(visit.stage.exits):
        route = output["label"]
    summary = (answer.text.strip() if answer.action == "pass" else "") or "Reported in the dry run."
    moves.add(rules.receive_report(run, visit, visit.id, summary, route, None, output))
    return _through_gate(moves, visit.id, answer)


def _through_gate(moves: Moves, name: str, answer: DryAnswer) -> list[Fact]:
    """Every step passes, but for the one that the answer fails."""
    while step := rules.next_step(moves.run, visit := moves.run.active[name]):
        run, (action, by) = moves.run, _FAILS[step]
        where = run.where(visit)
        if answer.action == action:
            return [*moves.facts, *rules.refuse(run, visit, by, answer.text.strip() or "Sent back in the dry run.")]
        if step == "checks":
            moves.add(*(e.CheckRan(**where, command=it.run, exit_code=0, output="") for it in visit.gated.checks))
        elif step == "review":
            moves.add(e.Reviewed(**where, passed=True, feedback="", final=rules.needs_final_review(run, visit)))
        else:
            moves.add(e.SignedOff(**where, by=run.start.user))
    if answer.action != "pass":
        raise rules.Refusal("no_gate", "That route has `gate: false`, so nothing can send the report back.")
    return [*moves.facts, *rules.finish(moves.run, visit)]


def _fields(run: Run, visit: Visit) -> dict[str, FieldSpec]:
    """A person who only wants to pick a router's label need not make up the rest."""
    role, fields = run.agent(visit), rules.output_fields(run, visit)
    if role.template != "router":
        return fields
    usual = {"confidence": 1, "reason": "Chosen in the dry run."}
    fields |= {name: fields[name].model_copy(update={"default": it, "required": False}) for name, it in usual.items()}
    return fields | ({"label": FieldSpec(enum=tuple(role.labels))} if role.labels else {})


def _printed(text: str) -> dict[str, Any]:
    given = printed_data(text)
    return plain_data(given) if isinstance(given, dict) else {"text": given}
