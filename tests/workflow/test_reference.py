"""The reference page and the editors' schema say what the parser does."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.expressions import evaluate
from handrail.workflow.fields import FieldSpec, check_values
from handrail.workflow.json_schema import editor_schema
from handrail.workflow.kinds import STAGE_KINDS, AnyStage, Stage
from handrail.workflow.parser import load_workflow
from handrail.workflow.parts import fields_of
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import Route

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "workflow-format.md").read_text("utf-8")
ENGINE_PAGE = (DOCS / "engine-stages.md").read_text("utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def table(after, page=PAGE):
    rows = re.search(r"^\|-.*\n((?:\|.*\n)+)", page[page.index(after) :], re.MULTILINE)[1].splitlines()
    return [[cell.replace("\\|", "|") for cell in row[2:-2].split(" | ")] for row in rows]


@pytest.mark.parametrize(
    "example", re.findall("```markdown\n(.*?)```", PAGE + ENGINE_PAGE, re.DOTALL), ids=lambda text: text.split()[2]
)
def test_the_examples_are_valid(tmp_path, example):
    (tmp_path / "example.md").write_text(example, "utf-8")
    assert load_workflow(tmp_path / "example.md").problems == ()
    jsonschema.validate(yaml.safe_load(example.split("---")[1]), editor_schema())


def test_the_guide_for_the_agent_is_valid(tmp_path):
    guide = (DOCS.parent / "workflows/write-workflow/references/format.md").read_text("utf-8")
    examples = re.findall("```yaml\n(.*?)```", guide, re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "example.md").write_text(example, "utf-8")
        assert load_workflow(tmp_path / "example.md").problems == ()


@pytest.mark.parametrize("kind", [kind for kind in STAGE_KINDS if kind != "chat"])
def test_every_key_of_a_kind_is_described(kind):
    [row] = [row for row in table("## Kinds", ENGINE_PAGE) if row[0] == f"`{kind}`"]
    shared = {*fields_of(Stage if kind == "agent" else AnyStage), "kind", "timeout", "retries", "on_error"}
    assert set(re.findall("`(.*?)`", re.sub(r"\(.*?\)", "", row[1]))) == set(fields_of(STAGE_KINDS[kind])) - shared


def test_every_key_of_an_agent_is_described():
    keys = {key for row in table("## Agents", ENGINE_PAGE) for key in re.findall("`(.*?)`", row[0])}
    assert keys == set(fields_of(AgentSpec))


@pytest.mark.parametrize(
    ("heading", "model"),
    [("## Workflow keys", Workflow), ("## Stage keys", Stage), ("### Routes", Route), ("## Fields", FieldSpec)],
)
def test_every_key_is_described(heading, model):
    assert {key for row in table(heading) for key in re.findall("`(.*?)`", row[0])} == set(fields_of(model))


def test_the_expressions_hold_for_the_fields(load):
    inputs = load(top=block("yaml")).require().inputs
    typed = {"ticket": "7", "level": "major", "platforms": "linux,mac", "token": "t"}
    scope = {
        "input": {"task": "Please do", **check_values(inputs, typed, typed=True)},
        "steps": {"survey": {"output": {"breaking": False}}},
        "system": {"elapsed_ms": 5},
    }
    assert [evaluate(example.strip("`"), scope) for _, example in table("| It can use")] == [True] * 8


@pytest.mark.parametrize(("typed", "mended"), table("| Typed"))
def test_the_quoting_advice(load, typed, mended):
    def problems(line):
        rest = "".join(f"\n  {key}" for key in ("goal: g", "next: b") if not line.startswith(key[:4], 1))
        return load(f"- id: a\n  {line.strip('`')}{rest}\n- {{id: b, goal: g}}").problems

    [problem] = problems(typed)
    assert (problem.level, problem.line) == ("error", 7)
    assert "quotes" in problem.message
    assert problems(mended) == ()


def test_the_published_schema_is_current():
    published = json.loads((DOCS / "workflow.schema.json").read_text("utf-8"))
    assert published == editor_schema(), "Run: handrail schema > docs/workflow.schema.json"
    jsonschema.Draft7Validator.check_schema(published)


@pytest.mark.parametrize(
    ("keys", "is_valid"),
    [
        ("next: 1", True),
        ("next: {to: 1, gate: false}", True),
        ("next: [1], checks: make, tools: read_file, protect: tests", True),
        ("checks: [make, {run: make, timeout: 5}], next: null", True),
        ("output: {n: integer, l: {type: list, items: string, min: 1}, e: {enum: [1, b]}}", True),
        ("if: true, x-mine: [1], position: {x: 1, y: 2.5}", True),
        ("reveiw: true", False),
        ("review: maybe", False),
        ("review: null", False),
        ("max_rounds: 0", False),
        ("kind: switch", False),
        ("output: {n: int}", False),
        ("next: {when: x}", False),
    ],
)
def test_the_schema_agrees_with_the_parser(write, keys, is_valid):
    file = write(f"- {{id: a, goal: g, {keys}}}\n- {{id: 1, goal: g}}") / "WORKFLOW.md"
    frontmatter = yaml.safe_load(file.read_text().split("---")[1])
    assert jsonschema.Draft7Validator(editor_schema()).is_valid(frontmatter) == is_valid
    assert (load_workflow(file).workflow is not None) == is_valid


@pytest.mark.parametrize(
    ("keys", "is_valid"),
    [
        ("kind: set, vars: {n: 0, seen: [], last: null}", True),
        ("kind: command, run: make, confirm: true, with: {n: 1}, on_error: {goto: b}", True),
        ("kind: tool, tool: read_file, args: {path: a, limit: 5}, on_error: skip", True),
        ("kind: parallel, branches: b, join: 1", True),
        ("kind: loop, body: b, for_each: [1, 2]", True),
        ("kind: switch, cases: {if: true, to: b}, default: b", True),
        ("kind: agent, goal: g, override: {temperature: 0}", True),
        ("kind: human, form: {note: string}, approvers: lead", True),
        ("kind: wait, seconds: 0.5", True),
        ("kind: review, reject_to: b", True),
        ("kind: workflow, workflow: other", True),
        ("kind: end, status: failed", True),
        ("kind: end, status: stopped", False),
        ("kind: command", False),
        ("kind: command, run: make, checks: make", False),
        ("kind: command, run: make, on_error: retry", False),
        ("kind: parallel, branches: b, join: most", False),
        ("kind: agent, goal: g, override: {colour: red}", False),
        ("kind: dance", False),
    ],
)
def test_the_schema_agrees_on_engine_stages(write, keys, is_valid):
    file = write(f"- {{id: a, {keys}}}\n- {{id: b, goal: g}}") / "WORKFLOW.md"
    frontmatter = yaml.safe_load(file.read_text().split("---")[1])
    assert jsonschema.Draft7Validator(editor_schema()).is_valid(frontmatter) == is_valid
    assert (load_workflow(file).workflow is not None) == is_valid
