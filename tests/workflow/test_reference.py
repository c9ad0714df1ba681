"""The reference page and the editors' schema say what the parser does."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from handrail.workflow.expressions import evaluate
from handrail.workflow.fields import FieldSpec, check_values
from handrail.workflow.json_schema import editor_schema
from handrail.workflow.keys import fields_of
from handrail.workflow.parser import load_workflow
from handrail.workflow.schema import Route, Stage, Workflow

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "workflow-format.md").read_text("utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def table(after):
    rows = re.search(r"^\|-.*\n((?:\|.*\n)+)", PAGE[PAGE.index(after) :], re.MULTILINE)[1].splitlines()
    return [[cell.replace("\\|", "|") for cell in row[2:-2].split(" | ")] for row in rows]


def test_the_example_is_valid(tmp_path):
    (tmp_path / "example.md").write_text(block("markdown"), "utf-8")
    assert load_workflow(tmp_path / "example.md").problems == ()
    jsonschema.validate(yaml.safe_load(block("markdown").split("---")[1]), editor_schema())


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
