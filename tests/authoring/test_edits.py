import re
from pathlib import Path

import pytest

from handrail.authoring.amending import edited_text, parse_edits, read_edits
from handrail.base.errors import UsageError
from handrail.base.folders import asset_folder
from handrail.workflow.parser import load_workflow

STAGES = """---
name: job
description: Does the job.
entry: a
stages:
  - {id: a, goal: Plan., instructions_file: how.md, review_prompt: Sound?, review: false, next: pick}
  - {id: pick, kind: switch, cases: [{if: "input.task == 'no'", to: b}], default: d}
  - {id: b, kind: tool, tool: read_file, args: {n: 0.0000001, m: '1', o: ''}, on_error: 'goto:c', next: c}
  - {id: c, goal: Check., next: [d, {to: c, gate: false}]}
  - {id: d, kind: end}
---
The body.
"""
NODES = """---
name: job
description: Does the job.
nodes:
  - {id: start, kind: start, next: a}
  - {id: a, kind: stage, goal: Plan., next: check}
  - {id: check, kind: review, prompt: Sound?, reject_to: a, next: end}
  - {id: end, kind: end}
---
"""
NEW = {"id": "x", "goal": "More."}


@pytest.fixture
def edit(tmp_path):
    (tmp_path / "how.md").write_text("Like this.")

    def load(text):
        (tmp_path / "WORKFLOW.md").write_text(text)
        return load_workflow(tmp_path).require()

    return lambda *edits, text=STAGES: load(edited_text(load(text), parse_edits(edits)) or text)


def paths(workflow):
    return " ".join(f"{stage.id}>{','.join(link.to for link in stage.edges())}" for stage in workflow.stages)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"op": "add_stage", "stage": NEW, "after": "a"}, "a>x x>pick pick>b,d b>c,c c>d,c d>"),
        ({"op": "remove_stage", "stage": "c"}, "a>pick pick>b,d b>d,d d>"),
        ({"op": "remove_stage", "stage": "a"}, "pick>b,d b>c,c c>d,c d>"),
        ({"op": "rewire", "stage": "a", "to": None}, "a> pick>b,d b>c,c c>d,c d>"),
        ({"op": "rewire", "stage": "pick", "from": "d", "to": "c"}, "a>pick pick>b,c b>c,c c>d,c d>"),
        ({"op": "replace_branch", "stage": "pick", "branch": "b", "stages": [NEW]}, "a>pick pick>x,d d> x>"),
        (
            {"op": "replace_branch", "stage": "pick", "branch": "b", "stages": [NEW | {"id": "b", "next": "c"}]},
            "a>pick pick>b,d c>d,c d> b>c",
        ),
    ],
)
def test_an_edit_changes_the_routes(edit, written, expected):
    assert paths(edit(written)) == expected


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"op": "delete"}, "must have an `op`"),
        ({"op": "remove_stage", "stag": "a"}, "stag: Extra inputs"),
        ({"op": "remove_stage", "stage": "pik"}, r"Edit 1 \(remove_stage\): .* Did you mean `pick`"),
        ({"op": "remove_stage", "stage": "pick"}, "several ways on"),
        ({"op": "remove_stage", "stage": "d"}, "`default` of `pick` would lead nowhere"),
        ({"op": "add_stage", "stage": {"id": "a"}}, "already"),
        ({"op": "add_stage", "stage": {"goal": "More."}}, "needs an `id`"),
        ({"op": "add_stage", "stage": NEW, "after": "pick"}, "no single way on"),
        ({"op": "rewire", "stage": "c", "to": "a"}, "Give `from`"),
        ({"op": "rewire", "stage": "a", "from": "d", "to": "b"}, "leads to `pick`, not to `d`"),
        ({"op": "set_field", "stage": "a", "field": "id", "value": "z"}, "can't be set"),
        ({"op": "set_field", "stage": "a", "field": "reveiw", "value": True}, "Did you mean `review`"),
        ({"op": "set_field", "stage": "a", "field": "goal.text", "value": 1}, "has no keys"),
        ({"op": "set_variable", "name": "n", "value": float("nan")}, "only what JSON can"),
    ],
)
def test_a_refusal_says_why(edit, written, words):
    with pytest.raises(UsageError, match=words):
        edit(written)


def test_what_no_edit_names_stays_as_it_was(edit):
    before = edit({"op": "set_variable", "name": "n", "value": 1})
    after = edit({"op": "set_field", "field": "budget.steps", "value": 5})
    assert after.budget.steps == 5 and (after.stages, after.body) == (before.stages, "The body.")


@pytest.mark.parametrize("path", sorted(asset_folder("workflows").glob("*/WORKFLOW.md")), ids=lambda it: it.parent.name)
def test_a_built_in_workflow_comes_through_an_edit_unchanged(path, tmp_path):
    before = load_workflow(path).require()
    (tmp_path / "job.md").write_text(
        edited_text(before, parse_edits([{"op": "set_field", "field": "x-n", "value": 1}]))
    )
    assert load_workflow(tmp_path / "job.md").require().model_dump() == before.model_dump() | {"x-n": 1}


def test_nodes_are_edited_as_the_stages_that_they_run_as(edit):
    after = edit({"op": "add_stage", "stage": NEW, "after": "a"}, text=NODES)
    assert paths(after) == "a>x x>check check>end,a end>" and after.stage("check").review_prompt == "Sound?"


def test_the_examples_in_the_docs_work(edit, tmp_path):
    def example(page, language):
        text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
        return re.search(rf"```{language}\n(.*?)```", text, re.S)[1]

    (tmp_path / "edits.yaml").write_text(example("amending.md", "yaml"))
    after = edit(*read_edits(tmp_path / "edits.yaml"), text=example("engine-stages.md", "markdown"))
    assert "credit>file file>reply" in paths(after) and after.stage("allow").if_ == "input.amount > 200"
