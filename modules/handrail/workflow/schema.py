"""A workflow, as frozen values. Each model checks its own fields; `validator` checks how they fit together."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.graph import Links, postorder, spread
from handrail.workflow.kinds import GatedStage, SomeStage
from handrail.workflow.parts import Many, Part, Text
from handrail.workflow.terms import Budget, Count, Name, StageId, ToolPattern

MAX_STAGES = 1000


class Workflow(Part):
    """The frontmatter of a WORKFLOW.md."""

    unwritten = ("body",)

    name: Name = Field(description="What it is started by, as in `/workflow NAME`")
    description: Text = Field(description="What it does and when to use it. The agent decides by this")
    entry: StageId = Field(description="The id of the first stage")
    stages: tuple[SomeStage, ...] = Field(description="The stages")
    review_mode: Literal["active", "readonly"] = Field(
        "active", description="active: the reviewer may read files and run commands. readonly: it sees only the record"
    )
    max_stage_rounds: Count = Field(20, description="Model replies in one visit to a stage")
    end_conditions: Text | None = Field(None, description="What the final review holds the whole run to")
    auto_activate: bool = Field(True, description="false: only a person may start it")
    inputs: dict[Text, FieldSpec] = Field({}, description="Fields that are asked for at the start")
    budget: Budget = Field(default_factory=Budget, description="Caps on the whole run")
    requires: Many[ToolPattern] = Field((), description="Tools, as names or globs, that must exist before it starts")
    agents: dict[Text, AgentSpec] = Field({}, description="Agents by name, for `agent` and `review` stages")
    model: str | None = Field(None, description="The model of its agents, where they name none")
    tags: Many[str] = Field((), description="Labels of your own")
    format: Count = Field(1, description="The version of the file format")
    body: str = Field("", description="The text after the frontmatter")

    def stage(self, id: str) -> SomeStage:
        """Raises KeyError for an id that no stage has."""
        return self._by_id[id]

    @cached_property
    def _by_id(self) -> dict[str, SomeStage]:
        return {stage.id: stage for stage in self.stages}

    def inner_stages(self, id: str) -> frozenset[str]:
        """The stages of a `parallel`'s branches or of a `loop`'s body, at any depth. Other stages have none."""
        if id not in self._inner:
            self._inner[id] = frozenset(spread(self.stage(id).track_starts, self.successors))
        return self._inner[id]

    @cached_property
    def _inner(self) -> dict[str, frozenset[str]]:
        return {}

    @cached_property
    def successors(self) -> Links:
        """Where the edges of each stage lead, whatever their role."""
        return {stage.id: {edge.to for edge in stage.edges()} for stage in self.stages}

    @cached_property
    def has_audits(self) -> bool:
        return any(stage.audits_work for stage in self.stages)

    @cached_property
    def has_tests(self) -> bool:
        return any("tests" in stage.gates for stage in self.stages)

    @cached_property
    def keeps_checks(self) -> bool:
        """Whether a check or a `tests` gate may have to run again before the run is done."""
        gated = (stage for stage in self.stages if isinstance(stage, GatedStage))
        return self.has_tests or any(check.keep for stage in gated for check in stage.checks)

    @cached_property
    def uses_chat(self) -> bool:
        return any(stage.uses_chat for stage in self.stages)

    @cached_property
    def calls(self) -> tuple[str, ...]:
        """The workflows that its stages call, each once."""
        return tuple(dict.fromkeys(name for stage in self.stages if (name := stage.called_workflow)))

    @cached_property
    def has_reviews(self) -> bool:
        return bool(self.end_conditions) or any("review" in stage.gates for stage in self.stages)

    @cached_property
    def asks_a_person(self) -> bool:
        """For a sign-off, or in a `human` stage."""
        return any("approve" in stage.gates or stage.kind == "human" for stage in self.stages)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        for cached in vars(copy).keys() - type(self).model_fields.keys():  # The copy may have other stages.
            del vars(copy)[cached]
        return copy


def reading_order(workflow: Workflow) -> list[SomeStage]:
    """Reverse postorder, in which only a route that closes a loop points up. Unreachable stages come last."""
    order = list(postorder([workflow.entry], lambda id: (edge.to for edge in workflow.stage(id).edges())))
    reached = set(order)
    return [*map(workflow.stage, reversed(order)), *(stage for stage in workflow.stages if stage.id not in reached)]


def side_tracks(workflow: Workflow) -> set[str]:
    """The stages of branches and of loops' bodies."""
    return {id for stage in workflow.stages for id in workflow.inner_stages(stage.id)}
