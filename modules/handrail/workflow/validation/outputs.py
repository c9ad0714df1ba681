"""What `steps.ID` holds for a stage, and what a called workflow gives."""

from collections.abc import Mapping

from handrail.workflow import kinds as k
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.hints import code, listing
from handrail.workflow.outlines import Outline
from handrail.workflow.research import has_tools, researchers_output
from handrail.workflow.shapes import ANYTHING, NUMBER, OBJECT, TEXT, TRUTH, Shape, either, record, shapes_of

_STATUS = Shape(TEXT.kind, ("pending", "running", "done", "skipped", "failed", "rejected", "cancelled"))


def step_shape(
    outline: Outline, agent: AgentSpec | None, results: Mapping[str, Shape], *, is_researcher: bool
) -> Shape:
    """The shape of `steps.ID` for the stage. `results` has the shape of each called workflow's result."""
    stage = outline.stage
    output = results.get(outline.called_workflow or "") or (stage.output_shape(agent) if stage else OBJECT)
    if is_researcher and output.keys is not None and isinstance(stage, k.GatedStage) and has_tools(stage, agent):
        output = record(shapes_of(researchers_output(stage.output)), output.remedy)
    step = {"output": output, "summary": TEXT, "status": _STATUS, "visits": NUMBER}
    if outline.is_a(k.EffectStage):
        given = OBJECT
        if isinstance(stage, k.EffectStage):
            given = record(dict.fromkeys([*stage.fixed_arguments, *stage.with_], ANYTHING))
        step |= {"arguments": given, "done_before": TRUTH}
    return record(step)


def result_shape(workflow: str, outputs: list[Shape]) -> Shape:
    """What a called workflow gives, from the outputs of the stages that it can end at."""
    known = [output.keys for output in outputs if output.keys is not None]
    if not known or len(known) < len(outputs):
        return OBJECT
    keys = {key: either([each[key] for each in known if key in each]) for output in known for key in output}
    return record(keys, f"The result of {code(workflow)} {f'has {listing(keys)}' if keys else 'is empty'}.")
