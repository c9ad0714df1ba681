"""The classes that every kind of stage is built on.

`AnyStage` lists all that the rest of Handrail asks of a kind. Each answer has a default, so a kind overrides only
those that apply to it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, get_args

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.edges import Edge, Leads, edges_in, expressions_in
from handrail.workflow.fields import FieldSpec
from handrail.workflow.hints import code
from handrail.workflow.parts import Many, Part, Text, as_json, rule, value_at
from handrail.workflow.problems import Place
from handrail.workflow.shapes import OBJECT, Shape, record, shapes_of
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
    Tests,
    ToolPattern,
    Variable,
    as_tests,
    in_run_dir,
)
from handrail.workflow.wording import as_fields

Data = Annotated[dict[str, JsonValue], BeforeValidator(as_json)]
OnError = Annotated[
    str, rule(lambda it: it in ("fail", "skip") or it.startswith("goto:"), "must be `fail`, `skip` or `goto:ID`")
]
RejectTo = Annotated[StageId | None, Leads("aside", "if rejected")]
Timed = Literal["task", "effect", "answer", "visit", "nothing"]
WHO = "Who does the stage"

TEMPLATE = re.compile(r"\{\{\s*(?:(?:inputs?|vars|steps)\.|item\b)")
"""Text that looks as if a value would take its place, though it is used as typed."""
NOT_A_TEMPLATE = "is not a template, so this stays as typed. Put the value under `with`"

Faults = Iterator[tuple[Place, str]]
"""Messages, each with its place within the stage."""
Misfits = Iterator[tuple[Literal["error", "warning"], Place, str]]
Rules = Iterator[tuple[str, object]]
"""Sentences, each with a value that is true if it applies."""


@dataclass(frozen=True)
class Look:
    """How the editor offers and draws a kind. It is served with the schema."""

    label: str
    hint: str
    icon: str = "M5 5h14v14H5z"
    """An SVG path in a square of 24."""
    doer: Literal["chat", "agent", "reviewer", "person", "engine"] = "engine"
    start: Mapping[str, Any] | None = None
    """The keys of a new stage. One that must be filled in starts empty, so that it shows as a problem."""
    gist: tuple[str, ...] = ()
    """The first of these keys that has a value sums a stage up."""


class AgentChoice(NamedTuple):
    name: str | None
    """The agent, as `name` or `name@3`, or None for a plain agent."""
    override: Mapping[str, Any]


class ModelNeed(NamedTuple):
    role: Literal["assistant", "agent", "writer", "reviewer"]
    model: str | None = None
    """The model's name. With None, a reviewer takes the user's reviewing model, and other roles the main one."""


@dataclass(frozen=True)
class Surroundings:
    """What a kind may know of the workflow around one of its stages, while that is validated."""

    id: str
    stage: "AnyStage | None"
    """None if the stage has errors."""
    data: Mapping[str, Any]
    """The stage's keys as they were written."""
    source_stages: list[str]
    kinds: Mapping[str, "type[AnyStage] | None"]
    """The model of each stage's kind, by the stage's id. None if the kind is not known."""
    may_follow: Callable[[str], bool]
    """Whether a stage can have ended by the time that this one begins."""
    reach: Callable[[str], set[str]]
    """A stage and all that may run after it. It is empty if that can't be told."""

    def may_follow_kind(self, *kinds: str) -> bool:
        """Whether a stage of one of these kinds, or of a kind that is not known, can have ended before this one."""
        return any(self.may_follow(id) for id, it in self.kinds.items() if it is None or it.kind_name() in kinds)


class AnyStage(Part):
    """What stages of every kind have."""

    look: ClassVar[Look]
    moved_by_rules: ClassVar[bool] = False
    """Whether the rules of a run move it on by themselves, with no task at work on it."""
    uses_chat: ClassVar[bool] = False
    """Whether it is done in the conversation's own thread, which only one stage can use at a time."""
    takes_next: ClassVar[bool] = True
    """Whether it may have routes under `next`."""
    only_steers: ClassVar[bool] = False
    """Whether it does no work of its own, so that briefs and reviews leave it out."""
    only_waits: ClassVar[bool] = False
    """Whether it is shown as waiting while it is active. A resume does not start its time over."""
    ends_workflow: ClassVar[bool] = False
    """Whether it ends every track of its workflow, with its `with` values as the result."""
    audits_work: ClassVar[bool] = False
    """Whether it reviews all the work since the last stage that did."""
    writes_report: ClassVar[bool] = False
    """Whether its output is a report, which a model writes in a thread of its own."""
    saves_documents: ClassVar[bool] = False
    """Whether Handrail itself writes the `files` of its output to `$RUN_DIR`."""
    has_findings: ClassVar[bool] = True
    """Whether an `evidence` stage may name it."""
    feedback_belongs_to: ClassVar[tuple[str, ...]] = ()
    """For a kind that would only do the same again after feedback: the kinds that make what it works on."""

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

    @classmethod
    def kind_name(cls) -> str:
        return str(get_args(cls.model_fields["kind"].annotation)[0])

    # Where it leads, and what it reads and gives.

    def edges(self) -> list[Edge]:
        """The tracks that it starts, then its ways on, then those for a rejection and an error."""
        return [edge for edge in edges_in(type(self), self) if edge]

    @property
    def exits(self) -> tuple[str, ...]:
        """Where it can go on to when it succeeds. A stage that is skipped takes the first."""
        return tuple(route.to for route in self.next)

    @property
    def track_starts(self) -> tuple[str, ...]:
        """The first stage of each of its branches, or of its body."""
        return tuple(edge.to for edge in self.edges() if edge.role == "inner")

    @property
    def gates(self) -> tuple[str, ...]:
        """The fields that guard the way out, in the order in which they apply."""
        return ()

    @property
    def is_guard(self) -> bool:
        """Whether what follows it rests on somebody's yes."""
        return False

    @property
    def fails_workflow(self) -> bool:
        """Whether reaching it ends its workflow in failure."""
        return False

    def expressions(self) -> list[tuple[Place, str]]:
        """Each of its expressions, with its place within the stage, such as `("with", "amount")`."""
        return expressions_in(type(self), self)

    @property
    def conditions(self) -> list[str]:
        """The expressions that decide where the run goes."""
        return [self.if_] if self.if_ else []

    @property
    def item_source(self) -> str | None:
        """The expression that gives the list whose items it works through. It is evaluated on arrival."""
        return None

    @property
    def assignments(self) -> Mapping[str, str]:
        """The expression for each variable that it sets."""
        return {}

    @property
    def source_stages(self) -> tuple[str, ...]:
        """The stages whose output it reads without an expression."""
        return ()

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        """The fields of its output. A dry run asks a person for them."""
        return {}

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        """What expressions can read under `steps.ID.output`. `agent` is its agent, if that is known."""
        if self.output_fields:
            return record(shapes_of(self.output_fields))
        return record({}, f"{code(self.id)} has no output. Read its `status` or `summary`.")

    def _declared(self, shapes: Mapping[str, Shape], key: str = "output", advice: str = "") -> Shape:
        """The shape of an output whose fields the author lists under `key`."""
        return record(shapes, f"Declare it under `{key}` in {code(self.id)}.{advice}")

    # What it needs.

    @property
    def commands(self) -> Mapping[Place, str]:
        """The shell commands that it runs by itself, by their place within the stage."""
        return {}

    @property
    def called_tool(self) -> str | None:
        """The tool that it calls by itself."""
        return None

    @property
    def called_workflow(self) -> str | None:
        return None

    @property
    def agent_choice(self) -> AgentChoice | None:
        """Its `agent` and `override`, or None for a kind that takes no named agent."""
        return None

    @property
    def named_agent(self) -> str | None:
        """The name of its agent, without a version."""
        return choice.name.partition("@")[0] if (choice := self.agent_choice) and choice.name else None

    @property
    def leaves_sandbox(self) -> bool:
        return False

    @property
    def access(self) -> list[str]:
        """What it asks for beyond the sandbox, in words that follow "it gets"."""
        secrets = [f"${name}" for name in self.secrets]
        return ["the network"] * self.network + secrets + ["to run outside the sandbox"] * self.leaves_sandbox

    def model_needs(self, agent: AgentSpec | None, workflow_model: str | None) -> list[ModelNeed]:
        """The models that it asks. The one that does its work comes first."""
        return []

    # How it is validated.

    def errors(self) -> Faults:
        """Keys that can't stand together."""
        yield from ()

    def warnings(self) -> Faults:
        """Keys that would do nothing where they stand."""
        if self.if_ and self.exits[:1] == (self.id,):
            yield ("if",), "a skipped stage takes its first route, which leads back here. Put another first."

    @classmethod
    def check_surroundings(cls, around: Surroundings) -> Misfits:
        """What the stage needs of the other stages and lacks."""
        yield from ()

    # How it is described.

    @property
    def purpose(self) -> str:
        """Its goal or, where it has none, what it does."""
        return f"{self.look.hint}."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        """Paragraphs that tell an agent without Handrail how to do it. `places` says what each stage is called."""
        yield self.purpose

    def skill_rules(self, places: Mapping[str, str]) -> Rules:
        """The rules that such an agent must keep."""
        yield f"Commands need these variables: {', '.join(self.secrets)}.", self.secrets


_EXPECTED = {
    "green": "Every test must pass.",
    "no_worse": "Each test that passed before you began must still pass, and so must every new test.",
    "red": "A new test must fail, and each test that passed before you began must still pass.",
}


class GatedStage(AnyStage):
    """A stage that an agent does, and leaves through the gate."""

    goal: Text = Field(description="What to achieve")
    instructions: str | None = Field(None, description="How to go about it")
    instructions_file: Text | None = Field(None, description="A file in the folder that holds the instructions")
    tools: Many[ToolPattern] | None = Field(None, description="The allowed tools, as names or globs; all if left out")
    read_only: bool = Field(False, description="Nothing in the workspace can be changed")
    output: dict[Text, FieldSpec] = Field({}, description="Fields that the report must carry")
    checks: Many[Check] = Field((), description="Shell commands that must exit 0 before the stage is left")
    tests: Annotated[Tests | None, BeforeValidator(as_tests, json_schema_input_type=Tests | bool | None)] = Field(
        None, description="The project's tests must hold, with the old tests and settings too"
    )
    protect: Many[Glob] = Field((), description="Files that must be as they were, as .gitignore-style globs")
    review: bool = Field(False, description="A reviewer audits the report")
    review_prompt: str | None = Field(None, description="What the reviewer should look for. It turns `review` on")
    approve: bool = Field(False, description="A person signs the report off")
    max_rounds: Count | None = Field(None, description="Model replies in one visit; `max_stage_rounds` if left out")
    max_rejections: Count = Field(3, description="Rejections by the reviewer, in one visit, that stop the run")

    @property
    def gates(self) -> tuple[str, ...]:
        fields = ("output", "protect", "checks", "tests", "review", "approve")
        return tuple(field for field in fields if getattr(self, field))

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return self.output

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        return self._declared(shapes_of(self.output))

    @property
    def is_guard(self) -> bool:
        return self.approve

    @property
    def shares_chat(self) -> bool:
        """Whether its agent, though it has a thread of its own, sees the chat and answers in it."""
        return False

    @property
    def commands(self) -> Mapping[Place, str]:
        checks: dict[Place, str] = {("checks", index): check.run for index, check in enumerate(self.checks)}
        return checks | ({("tests", "run"): self.tests.run or "the project's tests"} if self.tests else {})

    def model_needs(self, agent: AgentSpec | None, workflow_model: str | None) -> list[ModelNeed]:
        return [ModelNeed("reviewer")] * self.review

    def warnings(self) -> Faults:
        yield from super().warnings()
        if self.review_prompt and not self.review:
            yield ("review",), "`review` is false, so `review_prompt` is not used. Remove one of them."
        for index, glob in enumerate(self.protect):
            if variable := re.search(r"\$\{?[A-Z][A-Z_]+\}?", in_run_dir(glob) or glob):
                remedy = "A glob starts in the workspace, or in the run's folder if it begins with `$RUN_DIR/`."
                yield ("protect", index), f"`{variable[0]}` is not expanded here. {remedy}"

    @property
    def purpose(self) -> str:
        return self.goal

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        yield from (self.goal.strip(), (self.instructions or "").rstrip())

    def skill_rules(self, places: Mapping[str, str]) -> Rules:
        yield "Change nothing in the workspace.", self.read_only
        yield f"Tools that you may use: {', '.join(self.tools or ()) or 'none'}.", self.tools is not None
        yield f"Leave these files as they are: {', '.join(f'`{glob}`' for glob in self.protect)}.", self.protect
        yield f"State: {as_fields(self.output)}.", self.output
        if tests := self.tests:
            command = f" with `{tests.run}`, where `$TEST_REPORT` is a scratch file" if tests.run else ""
            yield f"Run the project's tests{command}. {_EXPECTED[tests.expect]}", True
            spared = f", apart from {', '.join(f'`{glob}`' for glob in tests.may_change)}" if tests.may_change else ""
            yield f"Ask the user before you change an existing test or the tests' settings{spared}.", True
        yield f"Have the work reviewed, by another agent if you can. {self.review_prompt or ''}".strip(), self.review
        yield "Get the user's sign-off before you go on.", self.approve
        yield from super().skill_rules(places)


class EngineStage(AnyStage):
    """A stage that the engine does."""

    timeout_covers: ClassVar[Timed] = "task"
    """What its `timeout` limits. The engine times a task, an effect times itself, and the rules time the others."""

    timeout: Seconds | None = Field(None, description="Seconds after which a try has failed")
    retries: Annotated[int, Field(ge=0, le=100)] = Field(0, description="Further tries after a failure")
    on_error: Annotated[OnError, Leads("aside", "on error", prefix="goto:")] = Field(
        "fail", description="After the last try: `fail`, `skip` or `goto:ID`"
    )

    @property
    def error_route(self) -> str | None:
        """The stage that its `goto:` names."""
        return self.on_error.removeprefix("goto:").strip() if self.on_error.startswith("goto:") else None

    @property
    def goes_on_after_error(self) -> bool:
        """Whether a failure leads where success does."""
        return self.on_error == "skip" or any(it.gate and it.to == self.error_route for it in self.next)

    def errors(self) -> Faults:
        if len(self.next) > 1 and self.takes_next and not isinstance(self, GatedStage):
            remedy = "Lead to a `switch` to take one, or to a `parallel` to take them all."
            yield ("next",), f"only a `chat` or `agent` stage can choose among several routes. {remedy}"
        if self.is_guard:
            remedy = "Use `fail`, or `goto:` a stage that deals with it."
            if self.on_error == "skip":
                yield ("on_error",), f"with `skip`, an error or a timeout would count as an approval. {remedy}"
            elif self.goes_on_after_error:
                yield ("on_error",), f"`on_error` leads where `next` does, so a timeout would approve. {remedy}"

    def warnings(self) -> Faults:
        yield from super().warnings()
        for index, route in enumerate(() if isinstance(self, GatedStage) else self.next):
            if route.when or not route.gate:
                remedy = "Remove them; to go on only in some cases, use `if` or a `switch`."
                yield ("next", index), f"`when` and `gate` are for an agent's routes, and do nothing here. {remedy}"
        if value_at(self, "reject_to") in self.exits:
            yield ("reject_to",), "`reject_to` leads where `next` does, so a no stops nothing. Lead it elsewhere."

    def skill_rules(self, places: Mapping[str, str]) -> Rules:
        yield from super().skill_rules(places)
        if "reject_to" in type(self).model_fields:
            back = value_at(self, "reject_to")
            yield f"If the answer is no, {f'go to {places[back]}' if back else 'stop'}.", True
        yield f"It has failed after {self.timeout or 0:g} s.", self.timeout
        yield f"If it fails, try again, at most {self.retries} times.", self.retries
        then = f"go to {places[self.error_route]}" if self.error_route else "go on all the same"
        yield f"If it fails for good, {then}.", self.on_error != "fail"


class EffectStage(EngineStage):
    """A stage that may change the world."""

    timeout_covers = "effect"

    output: dict[Text, FieldSpec] = Field({}, description="Fields of the JSON object that it gives")
    idempotent: bool = Field(False, description="It is safe to run twice. Needed for `retries`")
    confirm: Confirm = Field(None, description="true, or an expression: a person sees the arguments first")
    idempotency_key: Expression | None = Field(None, description="A result stored under this value is reused")

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return self.output

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        return self._declared(shapes_of(self.output)) if self.output else OBJECT

    @property
    def effect(self) -> str:
        """What it runs, as a person is shown it. A replay finds the recorded result by this and the arguments."""
        return self.kind

    @property
    def fixed_arguments(self) -> Mapping[str, Any]:
        """The arguments that the `with` values are added to."""
        return {}

    def errors(self) -> Faults:
        yield from super().errors()
        if self.retries and not self.idempotent:
            remedy = "Add `idempotent: true` if that is safe, or remove `retries`."
            yield ("retries",), f"`retries` could repeat its effect. {remedy}"

    def skill_rules(self, places: Mapping[str, str]) -> Rules:
        yield f"State: {as_fields(self.output)}.", self.output
        when = "First" if self.confirm == "true" else f"If `{self.confirm}` holds, first"
        yield f"{when} show the user the exact arguments, and get their consent.", self.confirm
        yield f"Do it only once for each value of `{self.idempotency_key}`, ever.", self.idempotency_key
        yield "It is not safe to repeat. If you can't tell whether it happened, ask the user.", not self.idempotent
        yield from super().skill_rules(places)
