"""The kinds of stage. To add one: a model here, its line in `SomeStage`, and the rest as in docs/architecture.md."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from handrail.workflow.fields import FieldSpec
from handrail.workflow.parts import Many, Part, Text, as_json, rule
from handrail.workflow.terms import (
    Check,
    Command,
    Confirm,
    Count,
    Expression,
    Glob,
    Join,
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
_KIND = "Who does the stage"


class AnyStage(Part):
    """What stages of every kind have."""

    id: StageId = Field(description="What routes call this stage")
    name: str = Field("", description="What people see; the id if left out")
    next: Many[Route] = Field((), description="The allowed routes. With none, the run ends here")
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


class Stage(GatedStage):
    """A stage that the conversation's own agent does."""

    kind: Literal["chat"] = Field("chat", description=_KIND)


class EngineStage(AnyStage):
    """A stage that the engine does."""

    timeout: Seconds | None = Field(None, description="Seconds after which a try has failed")
    retries: Annotated[int, Field(ge=0, le=100)] = Field(0, description="Further tries after a failure")
    on_error: OnError = Field("fail", description="After the last try: `fail`, `skip` or `goto:ID`")

    @property
    def error_route(self) -> str | None:
        return error_route(self.on_error)

    @property
    def goes_on_after_error(self) -> bool:
        """Whether a failure leads where success does."""
        return self.on_error == "skip" or any(it.gate and it.to == self.error_route for it in self.next)


class AgentStage(GatedStage, EngineStage):
    """A named agent does it, in a context of its own."""

    kind: Literal["agent"] = Field(description=_KIND)
    goal: str = Field("", description="What to achieve. It may be left out if the agent's instructions say it")
    agent: Text | None = Field(None, description="The agent, as `name` or `name@3`; a plain one if left out")
    override: Data = Field({}, description="Fields of the agent to replace for this stage")
    isolate_messages: bool = Field(True, description="false: it sees the chat, and its answer joins it")


class ReviewStage(EngineStage):
    """A reviewer audits the work since the last review that passed."""

    kind: Literal["review"] = Field(description=_KIND)
    review_prompt: str | None = Field(None, description="What the reviewer should look for")
    agent: Text | None = Field(None, description="An agent whose instructions and model the reviewer takes")
    override: Data = Field({}, description="Fields of the agent to replace for this stage")
    reject_to: StageId | None = Field(None, description="Where a rejection goes. Without it, one stops the run")
    max_rejections: Count = Field(3, description="Rejections, until it passes, that stop the run")

    @property
    def gates(self) -> tuple[str, ...]:
        return ("review",)


class EffectStage(EngineStage):
    """A stage that may change the world."""

    output: dict[Text, FieldSpec] = Field({}, description="Fields of the JSON object that it gives")
    idempotent: bool = Field(False, description="It is safe to run twice. Needed for `retries`")
    confirm: Confirm = Field(None, description="true, or an expression: a person sees the arguments first")
    idempotency_key: Expression | None = Field(None, description="A result stored under this value is reused")


class CommandStage(EffectStage):
    """A shell command. Its `with` values are a JSON object on stdin, and its stdout is its output."""

    kind: Literal["command"] = Field(description=_KIND)
    run: Command = Field(description="The command")
    unsandboxed: bool = Field(False, description="Run it outside the sandbox")


class ToolStage(EffectStage):
    """One call to a built-in or MCP tool."""

    kind: Literal["tool"] = Field(description=_KIND)
    tool: ToolPattern = Field(description="The tool's name")
    args: Data = Field({}, description="Fixed arguments. The `with` values are added to them")


class Case(Part):
    """One way out of a switch."""

    if_: Expression = Field(alias="if", description="An expression")
    to: StageId = Field(description="Where to go if it is true")


class SwitchStage(EngineStage):
    """The first case that is true chooses the route."""

    kind: Literal["switch"] = Field(description=_KIND)
    cases: Many[Case] = Field((), description="Tried in order")
    default: StageId = Field(description="Where to go if no case is true")

    @property
    def exits(self) -> tuple[str, ...]:
        """The default comes first: that is the route of a switch that is skipped."""
        return tuple(dict.fromkeys([self.default, *(case.to for case in self.cases)]))


class SetStage(EngineStage):
    """Writes variables."""

    kind: Literal["set"] = Field(description=_KIND)
    vars: dict[Text, Expression] = Field(description="name: expression. All see the variables as they were before")


class HumanStage(EngineStage):
    """A person sees the `with` values, and approves or fills in a form."""

    kind: Literal["human"] = Field(description=_KIND)
    prompt: str = Field("", description="What they are asked")
    form: dict[Text, FieldSpec] = Field({}, description="Fields to fill in, which become the output")
    editable: dict[Text, FieldSpec] = Field(
        {}, description="The `with` values that the approver may change, which become the output"
    )
    approvers: Many[Text] = Field((), description="On a multi-user server, the users who may answer")
    quorum: Annotated[int, Field(ge=1, le=100)] = Field(1, description="How many people must approve")
    allow_self: bool = Field(False, description="On a multi-user server, whoever started the run may approve")
    reject_to: StageId | None = Field(None, description="Where a refusal goes. Without it, one stops the run")

    @property
    def gates(self) -> tuple[str, ...]:
        return ("approve",)

    def output_for(self, values: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """`values` are what it showed, and `given` is what was filled in or changed."""
        return {name: values[name] for name in self.editable} | dict(given)


class WaitStage(EngineStage):
    """Waits for a time, or for an expression to hold."""

    kind: Literal["wait"] = Field(description=_KIND)
    seconds: Annotated[float, Field(ge=0, le=10**9)] | None = Field(None, description="How long")
    until: Expression | None = Field(None, description="An expression")


class ParallelStage(EngineStage):
    """Runs branches side by side, each from its stage to one with no `next`."""

    kind: Literal["parallel"] = Field(description=_KIND)
    branches: Many[StageId] = Field(description="The first stage of each branch")
    join: Join = Field("all", description="How many branches it waits for")
    max_concurrency: Count | None = Field(None, description="The most branches at once; all if left out")

    @property
    def is_concurrent(self) -> bool:
        return self.join == "none" or min(len(self.branches), self.max_concurrency or 2) > 1


class LoopStage(EngineStage):
    """Runs `body` like a branch, repeatedly."""

    kind: Literal["loop"] = Field(description=_KIND)
    body: StageId = Field(description="The body's first stage")
    until: Expression | None = Field(None, description="Worked out after each pass. When it is true, the loop ends")
    max_loops: Count = Field(10, description="With `until`: passes after which it has failed")
    for_each: Expression | None = Field(None, description="A list. The body sees each element as `item`")
    max_concurrency: Count = Field(1, description="With `for_each`: the most items at once")

    @property
    def is_concurrent(self) -> bool:
        return self.for_each is not None and self.max_concurrency > 1


class WorkflowStage(EngineStage):
    """Runs another workflow, with the `with` values as its inputs."""

    kind: Literal["workflow"] = Field(description=_KIND)
    workflow: Text = Field(description="Its name in the library")


class EvidenceStage(EngineStage):
    """Numbers what researchers found, and checks each excerpt against what their tools returned. No model is asked."""

    kind: Literal["evidence"] = Field(description=_KIND)
    from_: Many[StageId] = Field(alias="from", description="The researchers, or a `parallel` or `loop` that holds them")


class ReportSpec(Part):
    """What a report is to be like."""

    audience: str | None = Field(None, description="Who reads it")
    language: str | None = Field(None, description="The language to write in; the request's if left out")
    length: str | None = Field(None, description="How long, in words such as `one page`")
    sections: Many[Text] = Field((), description="Headings that it must have")
    tone: str | None = Field(None, description="How it should sound")
    avoid: Many[Text] = Field((), description="Words and phrases that it must not contain")
    citations: bool = Field(True, description="It must cite the evidence")
    formats: Many[Literal["md", "docx", "pdf"]] = Field(("md",), description="The files to make: md, docx, pdf")


class ReportStage(EngineStage):
    """A writer with no tools turns the evidence into a cited report. It never sees the chat."""

    kind: Literal["report"] = Field(description=_KIND)
    spec: ReportSpec = Field(ReportSpec(), description="What the report is to be like")


class ReportRules(Part):
    """What a report is held to. Its citations must always exist, and it must always meet its own `spec`."""

    figures: bool = Field(True, description="Each figure must be in an item that is cited beside it")
    verified_only: bool = Field(False, description="It may cite only verified items")
    forbidden: Many[Text] = Field((), description="Words and phrases that fail it, besides the spec's `avoid`")


class ReportQaStage(ReviewStage):
    """Checks the latest report by rule and then, if it has a `review_prompt` or an `agent`, by a reviewer."""

    kind: Literal["report_qa"] = Field(description=_KIND)  # type: ignore[assignment]
    rules: ReportRules = Field(ReportRules(), description="What the report is held to")

    @property
    def has_reviewer(self) -> bool:
        return bool(self.review_prompt or self.agent or self.override)

    @property
    def gates(self) -> tuple[str, ...]:
        return ("checks", "review") if self.has_reviewer else ("checks",)


class EndStage(EngineStage):
    """Ends the run. Its `with` values are the result."""

    kind: Literal["end"] = Field(description=_KIND)
    status: Literal["done", "failed"] = Field("done", description="How the run ends")


def _kind_of(stage: Any) -> str:
    return str(stage.get("kind", "chat") if isinstance(stage, dict) else stage.kind)


SomeStage = Annotated[
    Annotated[Stage, Tag("chat")]
    | Annotated[AgentStage, Tag("agent")]
    | Annotated[ReviewStage, Tag("review")]
    | Annotated[CommandStage, Tag("command")]
    | Annotated[ToolStage, Tag("tool")]
    | Annotated[SwitchStage, Tag("switch")]
    | Annotated[SetStage, Tag("set")]
    | Annotated[HumanStage, Tag("human")]
    | Annotated[WaitStage, Tag("wait")]
    | Annotated[ParallelStage, Tag("parallel")]
    | Annotated[LoopStage, Tag("loop")]
    | Annotated[WorkflowStage, Tag("workflow")]
    | Annotated[EvidenceStage, Tag("evidence")]
    | Annotated[ReportStage, Tag("report")]
    | Annotated[ReportQaStage, Tag("report_qa")]
    | Annotated[EndStage, Tag("end")],
    Discriminator(_kind_of),
]
STAGE_KINDS: dict[str, type[AnyStage]] = {
    tag.tag: model for model, tag in map(get_args, get_args(get_args(SomeStage)[0]))
}
