"""What `steps.ID` holds for a stage of each kind."""

from collections.abc import Mapping

from handrail.workflow import kinds as k
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.hints import code, listing
from handrail.workflow.outlines import Outline
from handrail.workflow.research import has_tools, researchers_output
from handrail.workflow.validation.shapes import (
    ANYTHING,
    LIST,
    NUMBER,
    OBJECT,
    TEXT,
    TRUTH,
    Shape,
    either,
    record,
    shape_of,
)

_STATUS = Shape(TEXT.kind, ("pending", "running", "done", "skipped", "failed", "rejected", "cancelled"))
_TEXTS = Shape(LIST.kind, items=TEXT)
_ITEM = record(
    dict.fromkeys(("id", "claim", "source", "excerpt", "stage"), TEXT) | {"confidence": NUMBER, "verified": TRUTH}
)
_LEDGER = record({"items": Shape(LIST.kind, items=_ITEM), "assumptions": _TEXTS, "gaps": _TEXTS, "cut": _TEXTS})
_REPORT = record({"title": TEXT, "text": TEXT, "cited": _TEXTS, "files": _TEXTS})


def step_shape(
    outline: Outline, agent: AgentSpec | None, results: Mapping[str, Shape], *, is_researcher: bool
) -> Shape:
    """`results` has what the workflows that may be called give."""
    output, stage = results.get(outline.callee or "") or _output(outline, agent), outline.stage
    if is_researcher and output.keys is not None and isinstance(stage, k.GatedStage) and has_tools(stage, agent):
        output = record(_shapes(researchers_output(stage.output)), output.remedy)
    step = {"output": output, "summary": TEXT, "status": _STATUS, "visits": NUMBER}
    if outline.kind in ("command", "tool"):
        given = record(dict.fromkeys([*getattr(stage, "args", ()), *stage.with_], ANYTHING)) if stage else OBJECT
        step |= {"arguments": given, "done_before": TRUTH}
    return record(step)


def result_shape(workflow: str, outputs: list[Shape]) -> Shape:
    """What a called workflow gives, from the outputs of the stages that it can end at."""
    known = [output.keys for output in outputs if output.keys is not None]
    if not known or len(known) < len(outputs):
        return OBJECT
    keys = {key: either([each[key] for each in known if key in each]) for output in known for key in output}
    return record(keys, f"The result of {code(workflow)} {f'has {listing(keys)}' if keys else 'is empty'}.")


def _output(outline: Outline, agent: AgentSpec | None) -> Shape:
    remedy = f"Declare it under `{'form' if outline.kind == 'human' else 'output'}` in {code(outline.id)}."
    match stage := outline.stage:
        case k.Stage():
            return record(_shapes(stage.output), remedy)
        case k.AgentStage() if agent:
            label = {"label": Shape(TEXT.kind, tuple(agent.labels))} if agent.labels else {}
            if agent.template == "business" and stage.agent and not stage.output:
                remedy += " For a `label`, give its agent `template: router` and `labels`."
            return record(_shapes(agent.own_output() | stage.output) | label, remedy)
        case k.EffectStage() if stage.output:
            return record(_shapes(stage.output), remedy)
        case k.HumanStage():
            return record(_shapes(stage.form | stage.editable), remedy)
        case k.ParallelStage() if stage.join != "none":
            return record({"branches": record(dict.fromkeys(stage.branches, OBJECT))})
        case k.LoopStage():
            results = Shape(LIST.kind, items=OBJECT)
            return record({"results": results} if stage.for_each else {"passes": NUMBER, "last": OBJECT})
        case k.EvidenceStage():
            return _LEDGER
        case k.ReportStage():
            return _REPORT
        case k.EndStage():
            return record(dict.fromkeys(stage.with_, ANYTHING))
        case k.SetStage():
            return record({}, "A `set` stage has no output. Read `vars.NAME`.")
        case k.ReviewStage() | k.SwitchStage() | k.WaitStage() | k.ParallelStage():
            return record({}, f"{code(outline.id)} has no output. Read its `status` or `summary`.")
    return OBJECT


def _shapes(fields: Mapping[str, FieldSpec]) -> dict[str, Shape]:
    return {name: shape_of(spec) for name, spec in fields.items()}
