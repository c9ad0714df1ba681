"""Files that are written as `nodes`."""

import pytest
from hypothesis import HealthCheck, given, settings

from handrail.workflow.parser import load_workflow
from handrail.workflow.terms import Route
from tests.support.rig import passes, rejects, report, stages_of
from tests.workflow.damage import with_wrong_values

NODES = """\
name: translate
description: Translate a page.
nodes:
  - id: begin
    kind: start
    next: read
  - id: read
    kind: stage
    name: 阅读
    goal: Read the page.
    next: size
  - id: size
    kind: branch
    next:
      - target: write
        condition: It has text
      - target: finish
        condition: It is empty
  - id: write
    kind: stage
    goal: Translate it.
    next: meet
  - id: meet
    kind: branch
    next:
      - target: proof
        condition: ''
  - id: proof
    kind: review
    prompt: Is anything left out?
    max_rejects: 2
    reject_to: size
    next: finish
  - id: finish
    kind: end
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "nodes.md").write_text(f"---\n{text}---\nBody.\n", "utf-8")
        return load_workflow(tmp_path / "nodes.md")

    return read


def test_nodes_are_read_as_stages(read):
    loaded = read(NODES)
    workflow = loaded.require()
    assert (loaded.problems, workflow.entry, workflow.model_extra) == ((), "read", {})
    assert [(stage.id, stage.kind, stage.exits) for stage in workflow.stages] == [
        ("read", "chat", ("size",)),
        ("size", "chat", ("write", "finish")),
        ("write", "chat", ("proof",)),
        ("proof", "review", ("finish",)),
        ("finish", "end", ()),
    ]
    size, proof = workflow.stage("size"), workflow.stage("proof")
    assert (size.tools, size.next[0]) == ((), Route(to="write", when="It has text"))
    assert (proof.review_prompt, proof.max_rejections, proof.reject_to) == ("Is anything left out?", 2, "size")


async def test_it_runs_as_it_stands(rig):
    folder = rig.workspace / ".handrail/workflows/translate"
    folder.mkdir(parents=True)
    (folder / "WORKFLOW.md").write_text(f"---\n{NODES}---\n", "utf-8")
    twice = [report(to="write"), report()] * 2
    rig.script(report(), *twice, reviewer=[rejects("The title is missing."), passes()])
    snapshot = await rig.start(name="translate")
    assert (snapshot.status, stages_of(snapshot)) == ("done", ["read", *["size", "write", "proof"] * 2, "finish"])
    assert "Is anything left out?" in rig.seen_by("reviewer")[0].text


def test_routes_that_come_to_one_stage_keep_both_conditions(read):
    text = NODES.replace("target: write", "target: meet").replace("target: finish", "target: proof")
    assert read(text).require().stage("size").next == (Route(to="proof", when="It has text; or It is empty"),)


@pytest.mark.parametrize(
    ("old", "new", "level", "line", "words"),
    [
        ("max_rejects: 2", "max_rejects: two", "error", 32, "Stage `proof`: `max_rejects` must be a whole number"),
        ("max_rejects: 2", "max_reject: 2", "error", 32, "is not a key"),
        ("prompt: Is anything left out?", "prompt: See #4", "error", 31, "`prompt` would lose `#4`"),
        ("reject_to: size", "reject_to: sise", "error", 33, "Did you mean `size`"),
        ("target: finish", "target: finnish", "error", 18, "Did you mean `finish`"),
        ("target: proof", "target: prof", "error", 26, "Node `meet`: `next` leads to `prof`"),
        ("target: proof", "target: meet", "error", 26, "in a circle"),
        ("next: read", "next: raed", "error", 7, "Did you mean `read`"),
        ("  - id: begin\n    kind: start\n    next: read\n", "", "error", 4, "No node has `kind: start`"),
        ("kind: end", "kind: end\n  - {id: again, kind: start, next: read}", "error", 37, "has a start already"),
        ("kind: end", "kind: ende", "error", 36, "Did you mean `end`"),
        ("    goal: Translate it.\n", "", "error", 20, "`goal` is missing"),
        ("condition: ''", "condition: It is long", "warning", 24, "nothing uses `condition`"),
        ("kind: start", "kind: start\n    goal: Greet.", "warning", 7, "nothing uses `goal`"),
        ("name: 阅读", "colour: red", "warning", 10, "`colour` is not a key"),
    ],
)
def test_problems_are_on_the_files_own_lines(read, old, new, level, line, words):
    [problem] = read(NODES.replace(old, new)).problems
    assert (problem.level, problem.line) == (level, line)
    assert words in problem.message


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(with_wrong_values(NODES))
def test_any_wrong_value_gives_a_workflow_or_an_error(read, text):
    loaded = read(text)
    assert (loaded.workflow is None) == any(problem.level == "error" for problem in loaded.problems)
    if loaded.workflow:
        assert all(loaded.workflow.stage(id) for stage in loaded.workflow.stages for id in stage.exits)
