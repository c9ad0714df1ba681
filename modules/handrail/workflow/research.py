"""Researchers: the stages that an `evidence` stage draws on, and the output that this gives them."""

from collections.abc import Mapping

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds import AnyStage, GatedStage
from handrail.workflow.schema import Workflow

FINDINGS = "findings"
_NOTES = FieldSpec(type="list", items=FieldSpec(), required=False)
_OBJECTS = FieldSpec(type="list", items=FieldSpec(type="object"))


def sources(workflow: Workflow, stage: AnyStage) -> list[str]:
    """The stages that it names and those within them, in the order in which it names them, and then of the file."""
    found = []
    for name in stage.source_stages:
        inside = workflow.inner_stages(name)
        found += [it.id for it in workflow.stages if it.id in inside] or [name]
    return list(dict.fromkeys(found))


def is_researcher(workflow: Workflow, id: str) -> bool:
    return any(id in sources(workflow, it) for it in workflow.stages)


def has_tools(stage: AnyStage, agent: AgentSpec | None) -> bool:
    """Whether an agent that can read sources does it."""
    return isinstance(stage, GatedStage) and (agent is None or agent.template == "business")


def findings_field(fields: Mapping[str, FieldSpec]) -> str:
    """The name of the list that holds a researcher's findings."""
    lists = (name for name, spec in fields.items() if spec.items and spec.items.type == "object")
    return FINDINGS if FINDINGS in fields else next(lists, FINDINGS)


def researchers_output(declared: Mapping[str, FieldSpec]) -> dict[str, FieldSpec]:
    return {findings_field(declared): _OBJECTS, "assumptions": _NOTES, "gaps": _NOTES, **declared}
