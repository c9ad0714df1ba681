"""The classes that every kind of stage is built on."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from handrail.workflow.edges import Edge, Leads, edges_in
from handrail.workflow.expression_keys import expressions_in
from handrail.workflow.fields import FieldSpec
from handrail.workflow.parts import Many, Part, Text, as_json, rule
from handrail.workflow.problems import Place
from handrail.workflow.terms import (
    Check,
    Confirm,
    Count,
    Expression,
    Glob,
    Name,
    Position,
    Route,
    Seconds,
    StageId,
    ToolPattern,
    Variable,
    error_route,
)

Data = Annotated[dict[str, JsonValue], BeforeValidator(as_json)]
OnError = Annotated[
    str, rule(lambda it: it in ("fail", "skip") or it.startswith("goto:"), "must be `fail`, `skip` or `goto:ID`")
]
RejectTo = Annotated[StageId | None, Leads("aside", "if rejected")]
WHO = "Who does the stage"


class AnyStage(Part):
    """What stages of every kind have."""

    moved_by_rules: ClassVar[bool] = False
    """Whether the rules of a run move it on by themselves, with no task at work on it."""

    if TYPE_CHECKING:
        kind: str

    id: StageId = Field(description="What routes call this stage")
    name: str = Field("", description="What people see; the id if left out")
    next: Annotated[Many[Route], Leads("next")] = Field(
        (), description="The allowed routes. With none, the run ends here"
    )
    if_: Expression | None = Field(None, alias="if", description="An expression. If it is false, the stage is skipped")
    with_: dict[Text, Expression] = Field({}, alias="with", description="Data for the stage, as name: expression")
    network: bool = Field(False, description="Give this stage's commands the network")
    secrets: Many[Variable] = Field((), description="Environment variables to give this stage's commands")
    renderer: Name | None = Field(None, description="Shows its output in the web client: NAME, for renderers/NAME.vue")
    position: Position | None = Field(None, description="Where an editor draws the stage")

    @model_validator(mode="before")
    @classmethod
    def _name_by_id(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.get("name") and isinstance(data.get("id"), str):
            return {**data, "name": data["id"]}
        return data

    @property
    def exits(self) -> tuple[str, ...]:
        """Where it can go on to when it succeeds."""
        return tuple(route.to for route in self.next)

    @property
    def gates(self) -> tuple[str, ...]:
        """The fields that guard the way out, in the order in which they apply."""
        return ()

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        """The fields of its output. A dry run asks a person for them."""
        return {}

    def edges(self) -> list[Edge]:
        """The tracks that it starts, then its ways on, then those for a rejection and an error."""
        return [edge for edge in edges_in(type(self), self) if edge]

    def expressions(self) -> list[tuple[Place, str]]:
        """Each of its expressions, with its place within the stage, such as `("with", "amount")`."""
        return expressions_in(type(self), self)


class GatedStage(AnyStage):
    """A stage that an agent does, and leaves through the gate."""

    goal: Text = Field(description="What to achieve")
    instructions: str | None = Field(None, description="How to go about it")
    instructions_file: Text | None = Field(None, description="A file in the folder that holds the instructions")
    tools: Many[ToolPattern] | None = Field(None, description="The allowed tools, as names or globs; all if left out")
    read_only: bool = Field(False, description="Nothing in the workspace can be changed")
    output: dict[Text, FieldSpec] = Field({}, description="Fields that the report must carry")
    checks: Many[Check] = Field((), description="Shell commands that must exit 0 before the stage is left")
    protect: Many[Glob] = Field((), description="Files that must be as they were, as .gitignore-style globs")
    review: bool = Field(False, description="A reviewer audits the report")
    review_prompt: str | None = Field(None, description="What the reviewer should look for. It turns `review` on")
    approve: bool = Field(False, description="A person signs the report off")
    max_rounds: Count | None = Field(None, description="Model replies in one visit; `max_stage_rounds` if left out")
    max_rejections: Count = Field(3, description="Rejections by the reviewer, in one visit, that stop the run")

    @property
    def gates(self) -> tuple[str, ...]:
        return tuple(field for field in ("output", "protect", "checks", "review", "approve") if getattr(self, field))

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return self.output


class EngineStage(AnyStage):
    """A stage that the engine does."""

    timeout: Seconds | None = Field(None, description="Seconds after which a try has failed")
    retries: Annotated[int, Field(ge=0, le=100)] = Field(0, description="Further tries after a failure")
    on_error: Annotated[OnError, Leads("aside", "on error", prefix="goto:")] = Field(
        "fail", description="After the last try: `fail`, `skip` or `goto:ID`"
    )

    @property
    def error_route(self) -> str | None:
        return error_route(self.on_error)

    @property
    def goes_on_after_error(self) -> bool:
        """Whether a failure leads where success does."""
        return self.on_error == "skip" or any(it.gate and it.to == self.error_route for it in self.next)


class EffectStage(EngineStage):
    """A stage that may change the world."""

    output: dict[Text, FieldSpec] = Field({}, description="Fields of the JSON object that it gives")
    idempotent: bool = Field(False, description="It is safe to run twice. Needed for `retries`")
    confirm: Confirm = Field(None, description="true, or an expression: a person sees the arguments first")
    idempotency_key: Expression | None = Field(None, description="A result stored under this value is reused")

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return self.output
