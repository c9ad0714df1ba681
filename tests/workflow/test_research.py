"""What validation and edits make of `evidence`, `report` and `report_qa` stages."""

import pytest

from handrail.authoring.amending import edited_text, parse_edits
from handrail.workflow.parser import load_workflow
from tests.workflow.test_engine_stages import stages

LINES = {
    "a": "kind: parallel, branches: [x, y], next: e",
    "x": "kind: agent, goal: g",
    "y": "kind: agent, goal: g",
    "e": "kind: evidence, from: [x, y], next: w",
    "w": "kind: report, spec: {sections: Summary, formats: [md, pdf], length: 300}, next: q",
    "q": "kind: report_qa, rules: {forbidden: sorry}, reject_to: w, next: z",
    "z": "kind: end, with: {a: steps.x.output.findings, b: 'steps.e.output.items[0].verified', c: steps.w.output.text}",
}


def changed(**lines):
    return stages(*(f"{id}, {keys}" for id, keys in (LINES | lines).items()))


@pytest.mark.parametrize("sources", ["[x, y]", "a"])
def test_researchers_need_not_declare_their_findings(load, sources):
    assert load(changed(e=f"kind: evidence, from: {sources}, next: w")).problems == ()


@pytest.mark.parametrize(
    ("id", "keys", "level", "words"),
    [
        ("e", "kind: evidence, from: [x, yy], next: w", "error", "no stage has that id"),
        ("e", "kind: evidence, from: [x, e], next: w", "error", "has no findings"),
        ("y", "kind: evidence, from: x", "error", "no path finishes that before"),
        ("y", "kind: evidence, from: []", "error", "`from` is empty"),
        ("y", "kind: report_qa", "error", "nothing to check"),
        ("y", "kind: report", "warning", "nothing to cite"),
        ("w", "kind: report, spec: {formats: html}, next: q", "error", "docx"),
        ("w", "kind: report, spec: {section: A}, next: q", "error", "Did you mean `sections`"),
        ("q", "kind: report_qa, on_error: skip, next: z", "error", "count as an approval"),
        ("q", "kind: report_qa, reject_to: nowhere, next: z", "error", "no stage has that id"),
        ("q", "kind: report_qa, reject_to: q, next: z", "warning", "would fail again"),
        ("z", "kind: end, with: {a: 'steps.e.output.items[0].clam'}", "error", "Did you mean `claim`"),
    ],
)
def test_a_mistake_is_reported_on_its_stage(load, id, keys, level, words):
    problems = [it for it in load(changed(**{id: keys})).problems if it.line - 6 == list(LINES).index(id)]
    assert [(it.level, words in it.message) for it in problems] == [(level, True)]


@pytest.mark.parametrize(
    ("edit", "sources"),
    [
        ({"op": "remove_stage", "stage": "y"}, ("x",)),
        ({"op": "replace_branch", "stages": [{"id": "n", "kind": "agent", "goal": "g"}]}, ("x", "n")),
        ({"op": "replace_branch", "stages": [{"id": "y", "kind": "agent", "goal": "h"}]}, ("x", "y")),
    ],
)
def test_from_follows_an_edit(load, tmp_path, edit, sources):
    where = {"stage": "a", "branch": "y"} if "stages" in edit else {}
    (tmp_path / "edited.md").write_text(edited_text(load(changed()).require(), parse_edits([edit | where])))
    assert load_workflow(tmp_path / "edited.md").require().stage("e").from_ == sources
