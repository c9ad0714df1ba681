"""The names, numbers and small parts that stages and workflows are written in."""

import json
import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from handrail.base.test_results import Expect
from handrail.workflow.hints import listing
from handrail.workflow.parts import Many, Number, Part, Text, Unquoted, is_false, rule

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


def allows(globs: Sequence[str] | None, tool: str) -> bool:
    """Whether a `tools` list lets a tool through. With no list, all are."""
    return globs is None or any(fnmatchcase(tool, glob) for glob in globs)


def is_stage_id(text: str) -> bool:
    return 0 < len(text) <= 100 and text == text.strip() and text.isprintable()


def _is_glob(glob: str) -> bool:
    if not re.search(r"[\[\\!]", glob):
        return True  # Nothing else can be malformed, and compiling is slow.
    from pathspec import GitIgnoreSpec

    try:
        return "[:" not in glob and any(it.include is not None for it in GitIgnoreSpec.from_lines([glob]).patterns)
    except (ValueError, re.error):
        return False


def in_run_dir(glob: str) -> str | None:
    """A `protect` glob that begins with `$RUN_DIR`, as one from that folder down. None for any other."""
    found = re.fullmatch(r"(!?)\$(?:RUN_DIR|\{RUN_DIR\})(?:/+(.*))?", glob)
    return found and f"{found[1]}/{found[2] or '**'}"


def as_expression(value: object) -> object:
    """YAML takes `[1, 'a']` for a list of its own, and JSON gives `0` and `true` as values. Each means what it says."""
    if isinstance(value, list):
        items = (json.dumps(it, ensure_ascii=False) if type(it) is str else as_expression(it) for it in value)
        return f"[{', '.join(map(str, items))}]"
    if isinstance(value, Unquoted) and value in ("null", "~"):
        return "none"
    return json.dumps(value) if isinstance(value, int | float) else value


def as_confirm(value: object) -> object:
    word = str(value).lower()
    return None if word in ("false", "no", "off") else "true" if word in ("true", "yes", "on") else value


def _as_join(value: object) -> object:
    if value in ("all", "any", "none"):
        return str(value)
    if not re.fullmatch(r"[1-9][0-9]{0,8}", str(value)):
        raise ValueError("must be `all`, `any`, `none` or a number of branches")
    return int(str(value))


Name = Annotated[str, AfterValidator(_check_name)]
StageId = Annotated[str, rule(is_stage_id, "must be one line of 1 to 100 visible characters, with no space around it")]
Count = Annotated[int, Field(ge=1, le=10**12)]
Expression = Annotated[Text, BeforeValidator(as_expression)]
Confirm = Annotated[Expression | None, BeforeValidator(as_confirm)]
Join = Annotated[Literal["all", "any", "none"] | Count, BeforeValidator(_as_join)]
Seconds = Annotated[float, Field(gt=0, le=10**9)]
ToolPattern = Annotated[
    str,
    rule(str.strip, "is empty. Name a tool, such as read_file"),
    rule(re.compile(r"[^\s,，、;]+").fullmatch, "must be one tool's name or glob. Write several as [a, b]"),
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
    rule(_is_glob, "would match nothing. Close each `[`, and write ranges in it as in [a-z0-9]"),
    # The time that a match takes grows by a power with each.
    rule(lambda glob: len(re.findall(r"\*+", glob)) <= 6, "has more than 6 wildcards. Write several simpler globs"),
]
Command = Annotated[
    Text,
    rule(
        lambda run: not run.startswith("-"),
        "is not a command. In the file, a test such as '[ -f out.txt ]' needs its quotes",
    ),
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
    keep: bool = Field(False, description="Run it again before the run is done, if files have changed since it passed")

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        return {"run": data} if isinstance(data, str) else data


class Tests(Part):
    """The project's tests, run so that the agent has no say in the result. `true` is short for all the defaults."""

    run: Command | None = Field(None, description="A command that writes JUnit XML to $TEST_REPORT; found if left out")
    expect: Expect = Field(
        "green",
        description="`green`: every test passes. `no_worse`: what passed at the run's start still does, and so does "
        "every new test. `red`: as `no_worse` for the old tests, and a new test fails",
    )
    may_change: Many[Glob] = Field(
        (), description="Tests, test settings and environment folders that may change with nobody asked"
    )
    hidden: Text | None = Field(None, description="A folder of the workflow with tests that the agent can't read")
    timeout: Seconds = Field(600.0, description="Seconds for one run of the suite")


def as_tests(value: object) -> object:
    if isinstance(value, str | bool):
        if not (is_false(value) or str(value).lower() in ("true", "yes", "on")):
            raise ValueError("must be `true`, or keys such as {expect: no_worse} or {run: make test}")
        return None if is_false(value) else {}
    return value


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
