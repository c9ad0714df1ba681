"""Edits are written into a file's text, and nothing else in it changes."""

import copy
import difflib
import os
import random
from pathlib import Path

import pytest

from handrail.authoring.editor.comparison import same
from handrail.authoring.editor.form_data import as_read, written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.base.errors import UsageError
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.parser import load_workflow
from tests.workflow.test_nodes import NODES

UNTIDY = """\

---
# Ours since spring.
description:   'Release:  build it'   # c1
name: "demo"
x-owner: {team: ops,   pager: 1.10}
colour: teal
entry: 1
inputs:
    version: {type: string, default: 1.10}
    count: integer  # c2
stages:
# c3
-   id: 1
    goal: >-
        Folded over
        two lines.
    read_only: yes  # c4
    protect:
    # checks: [make test]
    next: 审核

# c5
-   {id: 审核, kind: review, reject_to: 1, position: { x: 10,y: 20 }, next: [no]}

-   id: no
    instructions: |+  # c6
      # Not a comment.

    goal: A plain value
      on two lines
    checks: [
      make lint,  # c7
      {run: "make test", timeout: 60},
    ]
    next:
    - to: last   # c8
      when: 'it''s done'
    - {to: 1, gate: false}
-
    id: last
    kind: command
    run: |
      echo done
    on_error: {goto: 1}
    with: {n: 5, all: [1, 'a']}
  # c9
---


  The body is indented.

---
It has a rule, and no last line break."""

SAMPLES = [
    UNTIDY,
    "\ufeff" + UNTIDY.replace("\n", "\r\n"),
    '---\n{"name": "j", "description": "d", "entry": "a",\n "stages": [{"id": "a", "goal": "g"}]}\n---',
    *(path.read_text("utf-8") for path in sorted(Path(__file__).parents[2].glob("workflows/*/WORKFLOW.md"))),
]


def edited(text, change):
    data = written_form(text)
    change(data)
    return rewrite(text, data)


def changes(old, new):
    return [line for line in difflib.ndiff(old.split("\n"), new.split("\n")) if line[0] in "+-"]


def stage(index, **keys):
    return lambda data: data["stages"][index].update(keys)


def test_the_editor_is_given_typed_long_forms_and_no_defaults(tmp_path):
    assert load_workflow(tmp_path / "a.md", text=UNTIDY).workflow
    data = written_form(UNTIDY)
    assert data["stages"][0] == {
        "id": "1",
        "goal": "Folded over two lines.",
        "read_only": True,
        "next": [{"to": "审核"}],
    }
    assert data["inputs"] == {"version": {"type": "string", "default": "1.10"}, "count": {"type": "integer"}}
    assert data["stages"][2]["checks"] == [{"run": "make lint"}, {"run": "make test", "timeout": 60}]
    assert (data["stages"][3]["on_error"], data["stages"][3]["with"]) == ("goto:1", {"n": "5", "all": '[1, "a"]'})
    assert data["colour"] == "teal"


@pytest.mark.parametrize("text", SAMPLES, ids=range(len(SAMPLES)))
def test_an_unedited_save_is_the_same_text(text):
    assert rewrite(text, written_form(text)) == text


@pytest.mark.parametrize(
    ("change", "lines"),
    [
        (stage(0, position={"x": 5, "y": -7.5}), ["+     position: {x: 5, y: -7.5}"]),
        (
            stage(1, position={"x": 11, "y": 20}),
            [
                "- -   {id: 审核, kind: review, reject_to: 1, position: { x: 10,y: 20 }, next: [no]}",
                "+ -   {id: 审核, kind: review, reject_to: 1, position: { x: 11,y: 20 }, next: [no]}",
            ],
        ),
        (stage(0, read_only=False), ["-     read_only: yes  # c4", "+     read_only: false  # c4"]),
        (stage(0, next=[{"to": "last"}]), ["-     next: 审核", "+     next: last"]),
        (stage(0, review=True), ["+     review: true"]),
        (stage(3, run="echo a\necho b\n"), ["-       echo done", "+       echo a", "+       echo b"]),
        (
            lambda data: data.update(description="New"),
            ["- description:   'Release:  build it'   # c1", "+ description: 'New'   # c1"],
        ),
        (
            lambda data: data["stages"].append({"goal": "Two\nlines", "next": [{"to": "no"}], "id": "new"}),
            ["+ - id: new", "+   goal: |-", "+     Two", "+     lines", "+   next: ['no']"],
        ),
    ],
)
def test_an_edit_changes_only_its_own_lines(change, lines):
    assert sorted(changes(UNTIDY, edited(UNTIDY, change))) == sorted(lines)


def test_a_windows_file_stays_one():
    text = edited(SAMPLES[1], stage(0, position={"x": 1, "y": 2}))
    assert text.replace("    position: {x: 1, y: 2}\r\n", "") == SAMPLES[1] != text


def test_comments_move_with_their_stage():
    text = edited(UNTIDY, lambda data: data["stages"].insert(0, data["stages"].pop(1)))
    assert text.index("# c5") < text.index("{id: 审核") < text.index("# c3") < text.index("id: 1\n")


def test_a_renamed_stage_keeps_its_comments_and_layout():
    assert changes(UNTIDY, edited(UNTIDY, stage(2, id="check"))) == ["- -   id: no", "+ -   id: check"]


def test_nodes_stay_nodes_when_one_moves_and_become_stages_when_a_route_changes(tmp_path):
    text = f"---\n{NODES}---\nBody\n".replace("kind: start", "kind: start  # From here.")
    assert changes(text, edited(text, stage(0, position={"x": 1, "y": 2}))) == ["+     position: {x: 1, y: 2}"]
    converted = edited(text, lambda data: data["stages"].append({"id": "extra", "goal": "g"}))
    before, after = (load_workflow(tmp_path / "a.md", text=it).require() for it in (text, converted))
    assert after.stages[:-1] == before.stages
    assert "nodes:" not in converted and "# From here." in converted


def test_a_new_file_is_written_as_a_person_would():
    data = {"stages": [{"id": "a", "goal": "Go on.", "checks": [{"run": "make test"}]}], "name": "n", "body": "Text"}
    assert rewrite("", data) == (
        "---\nname: n\nstages:\n  - id: a\n    goal: Go on.\n    checks:\n      - make test\n---\nText\n"
    )
    assert rewrite("", {"template": "router", "body": "Hi"}, AgentSpec) == "---\ntemplate: router\n---\nHi\n"


@pytest.mark.parametrize("text", ["---\nname: [\n---\n", "---\ngoal: Fix #12 now\n---\n", "No frontmatter"])
def test_text_that_would_be_misread_is_not_rewritten(text):
    assert written_form(text) is None
    with pytest.raises(UsageError, match="YAML is broken"):
        rewrite(text, {"name": "n"})


WORDS = [
    *("a", "no", "null", "~", "1.10", "010", "true", "审核", "😀", "it's", 'say "so"', "a: b", "a #1", "# z", "- a"),
    *("*.py", "{{ x }}", "[a, b]", "a, b", "---", "...", "|", ">", "? a", "%a", "@a", "`a`", "\\n", "2026-01-01"),
    *("", " ", "\n", "\n\n", "\n---\n", "\n  ", "\t", "\r", "\x85", "\u2028", "\xa0", "\ufeff", "\x1b", "x" * 140),
]


def _text(rng):
    return "".join(rng.choices(WORDS, k=rng.choice([1, 1, 2, 4])))


def _data(rng, depth=2):
    makers = [lambda: _text(rng), lambda: rng.choice([0, -3, 2.5, 1e-7, True, False, None])]
    makers += depth * [
        lambda: [_data(rng, depth - 1) for _ in range(rng.randrange(3))],
        lambda: {_text(rng): _data(rng, depth - 1) for _ in range(rng.randrange(3))},
    ]
    return rng.choice(makers)()


def _fields(rng):
    return {
        "goal": _text(rng),
        "name": _text(rng),
        "review": rng.random() < 0.5,
        "max_rounds": rng.randrange(9),
        "position": {"x": rng.randrange(-99, 99), "y": rng.random()},
        "next": [
            rng.choice([{"to": "b"}, {"to": "1", "when": _text(rng), "gate": False}]) for _ in range(rng.randrange(3))
        ],
        "checks": [{"run": _text(rng)} for _ in range(rng.randrange(3))],
        "with": {_text(rng): _text(rng)},
        "output": {_text(rng): rng.choice([{"type": "list"}, {"type": "string", "default": _text(rng)}])},
        "x-own": _data(rng),
    }


def _slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])


def _edit(rng, data):
    """Returns whether anything was taken out."""
    slots = [(holder, key) for holder, key in _slots(data) if holder is not data or key not in ("stages", "body")]
    (holder, key), stages = rng.choice(slots or [({"a": 1}, "a")]), data["stages"]
    match rng.choice(["retype", "retype", "set", "set", "add", "move", "remove", "body"]):
        case "retype" if isinstance(holder[key], str) and key not in ("kind", "type"):
            holder[key] = _text(rng)
        case "set" if stages:
            field, value = rng.choice(list(_fields(rng).items()))
            was, rng.choice(stages)[field] = any(isinstance(it.get(field), list | dict) for it in stages), value
            return was
        case "add":
            stages.insert(
                rng.randrange(len(stages) + 1), {"id": _text(rng), **dict(rng.sample(list(_fields(rng).items()), 3))}
            )
        case "move" if isinstance(holder, list):
            holder.insert(rng.randrange(len(holder)), holder.pop(key))
        case "remove" if key not in ("kind", "type"):
            del holder[key]
            return True
        case "body":
            data["body"] = f"Start {as_read(_text(rng))} end"
    return False


@pytest.mark.parametrize("start", range(0, int(os.environ.get("ARBITRARY_RUNS", "300")), 100))
def test_any_edit_saved_and_reloaded_is_the_edit_that_was_made(start):
    for seed in range(start, start + 100):
        rng = random.Random(seed)
        text = rng.choice(SAMPLES[:3] if seed % 3 else SAMPLES)
        for _ in range(4):
            data, before = written_form(text), text
            removed = sum(_edit(rng, data) for _ in range(rng.choice([1, 1, 3])))
            try:
                text = rewrite(text, copy.deepcopy(data))
            except UsageError:
                pytest.fail(f"Seed {seed} was refused.")
            assert same(written_form(text), data), seed
            assert removed or all(f"# c{n}" in text for n in range(1, 10) if f"# c{n}" in before), seed


@pytest.mark.parametrize(
    ("written", "read", "edited", "becomes"),
    [
        ("true", True, True, "true"),
        ("yes  # why", True, True, "yes  # why"),
        ("off", False, True, "true"),
        ("true  # why", True, {"expect": "red"}, "# why\n    expect: red"),
        ("{may_change: a/**}", {"may_change": ["a/**"]}, True, "true"),
    ],
)
def test_a_tests_gate_without_keys_is_written_as_true(written, read, edited, becomes):
    text = "---\nname: job\ndescription: A job.\nentry: a\nstages:\n- id: a\n  goal: {}\n  tests: {}\n---\n"
    data = written_form(source := text.format("Old.", written))
    assert data["stages"][0]["tests"] == read
    data["stages"][0] |= {"goal": "New.", "tests": edited}
    assert rewrite(source, data).split() == text.format("New.", becomes).split()
