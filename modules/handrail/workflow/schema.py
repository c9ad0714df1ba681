"""A workflow, as frozen values. Each model checks its own fields; `validator` checks how they fit together.

To add a stage kind, subclass `AnyStage`, and move its name from `ENGINE_KINDS` to `STAGE_KINDS`. The parser picks
each stage's model from that table; `Workflow.stages` is then the union of its models, told apart by `kind`.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from handrail.workflow.fields import FieldSpec
from handrail.workflow.hints import listing
from handrail.workflow.parts import Many, Number, Part, Text, rule

__all__ = ["AnyStage", "Budget", "Check", "FieldSpec", "Position", "Route", "Stage", "Workflow"]

MAX_STAGES = 1000
RESERVED_NAMES = ("status", "stop", "resume", "restart", "pass", "save")


def name_fault(name: str) -> str | None:
    """Why `name` can't be both a folder's name and the word after `/workflow`, if it can't."""
    if name.casefold() in RESERVED_NAMES:
        return f"is taken by a /workflow command. Choose a word other than {listing(RESERVED_NAMES, 'or')}"
    is_word = all(char in "-_." or unicodedata.category(char)[0] in "LMN" for char in name)
    if not (is_word and name[:1].isalnum() and not name.endswith(".")):
        return "must be one word of letters, digits, `-`, `_` and `.` that starts with a letter or digit, as in fix-bug"
    if len(name) > 64 or len(name.encode()) > 200:
        return "is too long. Keep it to 64 characters"
    return None


def _check_name(name: str) -> str:
    if fault := name_fault(name):
        raise ValueError(fault)
    return name


def is_stage_id(text: str) -> bool:
    return 0 < len(text) <= 100 and text == text.strip() and text.isprintable()


Name = Annotated[str, AfterValidator(_check_name)]
StageId = Annotated[str, rule(is_stage_id, "must be one line of 1 to 100 visible characters, with no space around it")]
Count = Annotated[int, Field(ge=1, le=10**12)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]
ToolPattern = Annotated[
    str, rule(re.compile(r"[^\s,，、;]+").fullmatch, "must be one tool's name or glob. Write several as [a, b]")
]
Variable = Annotated[
    str,
    rule(
        re.compile(r"[A-Za-z_][A-Za-z0-9_]*").fullmatch,
        "must be the name of one environment variable, without `$`. Write several as [GH_TOKEN, NPM_TOKEN]",
    ),
]
# A glob that can match nothing would protect nothing, and nobody would be told.
Glob = Annotated[
    str,
    rule(lambda glob: len(glob) <= 300, "is longer than 300 characters. Shorten it"),
    rule(lambda glob: not re.search(r", |，|\n", glob), "holds several globs. Write them as a list: [a, b]"),
    rule(lambda glob: not re.search(r"\\(?![\[\]#! ?])", glob), "has a backslash. Separate folders with `/`"),
    rule(
        lambda glob: not re.search(r"(^|[/!])\.\.?(/|$)|^[#\s]|^~/|^!?/?$|\{.*,.*\}", glob),
        "would match nothing. Write it as in .gitignore, from the workspace down, with no `./`, `..` or `{a,b}`",
    ),
]
Command = Annotated[
    Text,
    rule(lambda run: not run.startswith("-"), "is not a command. A test such as '[ -f out.txt ]' needs its quotes"),
]


class Route(Part):
    """A way out of a stage. A stage's id by itself is short for `{to: ...}`."""

    to: StageId = Field(description="The id of the stage that it leads to")
    when: str | None = Field(None, description="When to take it, in prose, for the agent")
    gate: bool = Field(True, description="false, for going back: no output, checks, review or sign-off are needed")

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"to": data} if isinstance(data, str) else data


class Check(Part):
    """A shell command that must exit 0. The command by itself is short for `{run: ...}`."""

    run: Command = Field(description="The command")
    timeout: Seconds = Field(600.0, description="Seconds after which it has failed")

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"run": data} if isinstance(data, str) else data


class Position(Part):
    """Where an editor draws the stage."""

    x: Number = Field(description="From the left")
    y: Number = Field(description="From the top")


class Budget(Part):
    """Caps on a whole run, the reviewer included."""

    steps: Count = Field(200, description="Stage visits")
    tokens: Count | None = Field(None, description="Tokens, sent and received")
    cost: Annotated[float, Field(gt=0)] | None = Field(None, description="US dollars")
    seconds: Seconds | None = Field(None, description="Time at work; waiting for a person does not count")


class AnyStage(Part):
    """What stages of every kind have."""

    id: StageId = Field(description="What routes call this stage")
    name: str = Field("", description="What people see; the id if left out")
    next: Many[Route] = Field((), description="The allowed routes. With none, the run ends here")
    if_: Text | None = Field(None, alias="if", description="An expression. When it is false, the stage is skipped")
    network: bool = Field(False, description="Give this stage's commands the network")
    secrets: Many[Variable] = Field((), description="Environment variables to give this stage's commands")
    position: Position | None = Field(None, description="Where an editor draws the stage")

    @model_validator(mode="before")
    @classmethod
    def _name_by_id(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.get("name") and isinstance(data.get("id"), str):
            return {**data, "name": data["id"]}
        return data


class Stage(AnyStage):
    """A stage that the conversation's own agent does."""

    kind: Literal["chat"] = Field("chat", description="Who does the stage")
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
        """The fields that guard the way out, in the order in which they apply."""
        return tuple(field for field in ("output", "protect", "checks", "review", "approve") if getattr(self, field))


STAGE_KINDS: dict[str, type[Stage]] = {"chat": Stage}

ENGINE_KINDS = (
    *("agent", "review", "command", "tool", "switch", "set", "human", "wait"),
    *("parallel", "loop", "workflow", "evidence", "report", "report_qa", "end"),
)
"""Kinds that the format has and this version does not run."""


class Workflow(Part):
    """The frontmatter of a WORKFLOW.md."""

    name: Name = Field(description="What it is started by, as in `/workflow NAME`")
    description: Text = Field(description="What it does and when to use it. The agent decides by this")
    entry: StageId = Field(description="The id of the first stage")
    stages: tuple[Stage, ...] = Field(description="The stages")
    review_mode: Literal["active", "readonly"] = Field(
        "active", description="active: the reviewer may read files and run commands. readonly: it sees only the record"
    )
    max_stage_rounds: Count = Field(20, description="Model replies in one visit to a stage")
    end_conditions: Text | None = Field(None, description="What the final review holds the whole run to")
    auto_activate: bool = Field(True, description="false: only a person may start it")
    inputs: dict[Text, FieldSpec] = Field({}, description="Fields that are asked for at the start")
    budget: Budget = Field(default_factory=Budget, description="Caps on the whole run")
    requires: Many[ToolPattern] = Field((), description="Tools, as names or globs, that must exist before it starts")
    agents: dict[str, JsonValue] = Field({}, description="Named agents. This version does not use them")
    model: str | None = Field(None, description="The named agents' model. This version does not use it")
    tags: Many[str] = Field((), description="Labels of your own")
    format: Count = Field(1, description="The version of the file format")
    body: str = Field("", description="The text after the frontmatter")

    def stage(self, id: str) -> Stage:
        """Raises KeyError for an id that no stage has."""
        return self._by_id[id]

    @cached_property
    def _by_id(self) -> dict[str, Stage]:
        return {stage.id: stage for stage in self.stages}

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("_by_id", None)  # The copy may have other stages.
        return copy
