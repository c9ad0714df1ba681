import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handrail.workflow.parser import InvalidWorkflowError, load_workflow
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import Check, Route

FULL = """\
- id: a
  name: 探索
  goal: Look at {{ this }}   # A comment.
  read_only: yes
  tools: read_*
  position: {x: 1, y: -2.5}
  output: {count: integer, tags: {type: list, items: integer, default: [1, 2]}}
  x-owner: {team: 7, label: "7"}
  next: b
- id: b
  if: steps.a.output.count > input.limit
  goal: Change it.
  checks:
    - make test
    - {run: make lint, timeout: 5}
  protect: tests/**
  secrets: GH_TOKEN
  review: false
  review_prompt: Unused.
  tools: []
  next: [c, {to: a, when: lost, gate: false}]
- {id: c, goal: End., approve: true, next: null}
"""
TOP = """\
budget: {cost: 0.5}
inputs:
  limit: {type: integer, default: 0, required: true}
  version: {default: 1.10}
  options: {type: object, default: {deep: [1, true, no]}}
  note: {required: false}
owner: me"""


def errors(loaded):
    return [(problem.line, problem.message) for problem in loaded.problems if problem.level == "error"]


def test_short_forms_and_types(load):
    workflow = load(FULL, TOP).require()
    a, b, c = workflow.stages
    assert (a.name, a.goal, a.read_only, a.tools) == ("探索", "Look at {{ this }}", True, ("read_*",))
    assert a.model_extra == {"x-owner": {"team": 7, "label": "7"}}
    assert a.output["tags"].default == [1, 2]
    assert b.checks == (Check(run="make test"), Check(run="make lint", timeout=5))
    assert b.next == (Route(to="c"), Route(to="a", when="lost", gate=False))
    assert (b.name, b.tools, b.protect, c.tools, c.next) == ("b", (), ("tests/**",), None, ())
    assert [spec.default for spec in workflow.inputs.values()] == [0, "1.10", {"deep": [1, True, "no"]}, None]
    assert (workflow.budget.steps, workflow.budget.cost, workflow.body) == (200, 0.5, "Body.")
    assert workflow.stage("b") is b
    assert type(a.id) is type(a.goal) is str


@pytest.mark.parametrize("by_alias", [True, False])
@pytest.mark.parametrize("exclude_defaults", [True, False])
def test_survives_the_log(load, by_alias, exclude_defaults):
    workflow = load(FULL, TOP).require()
    workflow.stage("a")
    stored = workflow.model_dump_json(by_alias=by_alias, exclude_defaults=exclude_defaults)
    assert Workflow.model_validate_json(stored) == workflow


def test_a_copy_looks_up_its_own_stages(load):
    workflow = load().require()
    changed = workflow.stage("a").model_copy(update={"goal": "other"})
    assert workflow.model_copy(update={"stages": (changed,)}).stage("a").goal == "other"


@pytest.mark.parametrize("id", ["1", "1.10", "no", "010", "12:30", "2026-02-30", "null", "审核", "two words"])
def test_ids_are_text_as_typed(load, id):
    workflow = load(f"- {{id: a, goal: g, next: [{id}]}}\n- id: {id}\n  goal: g").require()
    assert workflow.stages[0].next[0].to == workflow.stages[1].id == id


def test_every_problem_comes_at_once(load):
    loaded = load("""
        - id: a
          goal: Release: build
          review: maybe
          next: [b, nowhere]
        - id: b
          gaol: g
          if: steps.c.summary == 'done'
          next: c
        - id: c
    """)
    assert [line for line, _ in errors(loaded)] == [7, 8, 9, 11, 12, 14]
    route = loaded.problems[2]
    assert (route.path, route.stage) == (("stages", 0, "next", 1), "a")
    with pytest.raises(InvalidWorkflowError) as raised:
        loaded.require()
    assert str(raised.value).splitlines()[1] == (
        f"{loaded.path}:8: error: Stage `a`: `review` must be true or false, not `maybe`."
    )
    assert len(str(raised.value).splitlines()) == 6


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("reveiw: true", "Did you mean `review`"),
        ("Review: true", "Did you mean `review`"),
        ("check: make", "Did you mean `checks`"),
        ("read-only: true", "Did you mean `read_only`"),
        ("if_: true", "Did you mean `if`"),
        ("goal: again", "given twice, here and on line 7"),
        ("review:", "has no value"),
        ("tools:", "write [] for none"),
        ("tools: read_file, write_file", "Write several as [a, b]"),
        ("secrets: $TOKEN", "without `$`"),
        ("end_conditions: done", "belongs to the workflow"),
        ("gate: false", "belongs to a route"),
        ("max_rounds: 0", "at least 1"),
        ("max_rounds: 1,000", "whole number"),
        ("instructions: See bug # 12", "would lose `# 12`"),
        ("instructions: #12 first", "would lose `#12 first`"),
        ("instructions: 修复 😀 问题 #12", "would lose `#12`"),
        ("instructions: [a, b]", "must be text"),
        ("instructions: `make` first", "Put it in quotes"),
        ('instructions: "C:\\0ld"', "no character"),
        ("instructions: !!python/tuple x", "tags are not allowed"),
        ("instructions: *other", "aliases"),
        ("instructions: \x1b[31m", "control character"),
        ("checks: [ -f out.txt ]", "needs its quotes"),
        ("checks: [[ -f out.txt ]]", "Put it in quotes"),
        ('checks: [grep "a: b" f]', "Put the command in quotes"),
        ("checks: {run: make, timeout: 5m}", "with no unit"),
        ("checks: {run: make, timeout: inf}", "finite"),
        ("protect: ./tests", "would match nothing"),
        ("protect: src/*.{js,ts}", "would match nothing"),
        ("protect: 'log[9-0].txt'", "would match nothing"),
        ("protect: 'log[0-9.txt'", "would match nothing"),
        ("protect: 'log[[:digit:]]'", "would match nothing"),
        ("protect: a*a*a*a*a*a*a*b", "more than 6 wildcards"),
        ("protect: tests\\unit", "backslash"),
        ("protect: tests/**, docs/**", "several globs"),
        ("next: end", "`next: []`"),
        ("next: a, b", "as a list"),
        ("next: [a", "Close the bracket"),
        ("output: {key: {secret: true}}", "can't be `secret`"),
        ("output: {n: int}", "`integer`"),
        ("output: {n: {type: integer, default: 1.5}}", "whole number"),
        ("output: {n: {type: integer, min: 3, max: 2}}", "below `min`"),
        ("output: {n: {min: 3}}", "does not apply"),
        ("output: {n: {enum: [x], default: y}}", "must be `x`"),
        ("output: {n: {enum: []}}", "must list"),
        ("output: {n: {requierd: false}}", "Did you mean `required`"),
        ("instructions_file: ../outside.md", "not in the workflow's folder"),
        ("timeout: 3", "would do nothing in a stage of the kind `chat`"),
        ("tool: read_file", "Did you mean `tools`"),
        ("kind: caht", "Did you mean `chat`"),
        ("review：true", "full-width colon"),
        ("review:true", "space after the colon"),
        ("\treview: true", "tab"),
        ("\xa0review: true", "Did you mean `review`"),
    ],
)
def test_one_mistake_is_one_error_on_its_line(load, line, words):
    [(number, message)] = errors(load(f"- id: a\n  goal: g\n  {line}"))
    assert number == 8
    assert words in message


@pytest.mark.parametrize(
    ("top", "words"),
    [
        ("review: true", "belongs to a stage"),
        ("body: text", "after the closing"),
        ("review_mode: read-only", "`active` or `readonly`"),
        ("budget: 200", "`key: value` pairs"),
        ("format: 2", "Upgrade"),
        ("nodes: []", "both `stages` and `nodes`"),
        ("inputs: {task: string}", "is the request"),
        ("inputs: {a b: string}", "letters, digits"),
        ("inputs: {a-b: string, A_B: string}", "$INPUT_A_B"),
        ("inputs: {key: {secret: true, default: x}}", "secret in the file"),
        ("x-deep: " + "[" * 500 + "]" * 500, "32 deep"),
        ("x-wide: [" + "1," * 100_001 + "]", "100,000 values"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_in_the_workflows_own_keys(load, top, words):
    [(number, message)] = errors(load(top=top))
    assert number == 7
    assert words in message


@pytest.mark.parametrize("name", ["status", "Save", "../up", "a/b", "two words", ".hidden", "-x", "a@1", "x" * 65])
def test_refuses_names(load, tmp_path, name):
    loaded = load(name=name, folder=tmp_path / "filed")
    assert [problem.path for problem in loaded.problems] == [("name",)]
    assert loaded.name == "filed"


@pytest.mark.parametrize("name", ["代码评审", "समीक्षा", "v1.2_x", "2026", "null"])
def test_accepts_names(load, name):
    assert load(name=name).require().name == name


def test_an_unknown_kind_is_one_error(load):
    stages = "- {id: a, kind: dance, run: x, cases: [{to: b}]}\n- {id: b, goal: g, if: steps.a.output.x}"
    [problem] = load(stages).problems
    assert "`dance` is not a kind of stage" in problem.message


def test_unknown_keys_are_kept_with_a_warning(load):
    loaded = load(top="owner: me\nx-mine: 1")
    assert [(problem.level, problem.line) for problem in loaded.problems] == [("warning", 7)]
    assert loaded.workflow.model_extra == {"owner": "me", "x-mine": 1}


def test_a_review_prompt_turns_the_review_on(load):
    assert load("- {id: a, goal: g, review_prompt: Sound?}").require().stage("a").review
    loaded = load("- {id: a, goal: g, review_prompt: Sound?, review: false}")
    assert not loaded.require().stage("a").review
    assert "is not used" in loaded.problems[0].message


def test_instructions_come_from_the_folder(write):
    folder = write("- {id: a, goal: g, instructions_file: ./docs/how.md}")
    (folder / "docs").mkdir()
    (folder / "docs/how.md").write_bytes("\ufeffOne\r\n二\r\n".encode())
    assert load_workflow(folder / "WORKFLOW.md").require().stage("a").instructions == "One\n二"
    lone = (folder / "WORKFLOW.md").rename(folder / "lone.md")
    assert "not in the workflow's folder" in load_workflow(lone).problems[0].message


def test_warns_of_a_missing_script(write):
    folder = write("""- {id: a, goal: g, checks: 'sh "$WORKFLOW_DIR/check.sh" -q'}""")
    assert "`check.sh`" in load_workflow(folder).problems[0].message
    (folder / "check.sh").touch()
    assert load_workflow(folder).problems == ()


def test_the_body_keeps_its_rules_and_indentation(write):
    file = write() / "WORKFLOW.md"
    file.write_text(file.read_text().replace("Body.", "\n    code\n\n---\nmore"))
    assert load_workflow(file).require().body == "    code\n\n---\nmore"


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (b"", 1, "is empty"),
        (b"\n# Title\n---\n", 2, "does not start with frontmatter"),
        (b"---\nname: x\n", 1, "never closed"),
        (b"---\n- a\n---\n", 1, "`key: value` lines"),
        (b"---\n---\n", 1, "`key: value` lines"),
        (b"---\ntracker: {kind: linear}\ntags: []\n---\n", 1, "not a Handrail workflow"),
        (b"\n\n---\n\n\nstages:\n  - id: a\n   goal: g\n---\n", 8, "Line it up"),
        (b"---\nname: caf\xe9\n---\n", 2, "not UTF-8"),
        ("---\nname: x\n---\n".encode("utf-16"), 1, "not UTF-8"),
        (b"x" * (2**20 + 1), 1, "larger than 1 MB"),
        (b"---\nstages: [" + b"a," * 1001 + b"]\n---\n", 2, "limit is 1,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_files_that_are_not_workflows(tmp_path, content, line, words):
    (tmp_path / "odd.md").write_bytes(content)
    loaded = load_workflow(tmp_path / "odd.md")
    [(number, message)] = errors(loaded)
    assert (number, loaded.workflow) == (line, None)
    assert words in message


def test_paths_that_cannot_be_read(tmp_path):
    os.mkfifo(tmp_path / "pipe.md")
    (tmp_path / "loop.md").symlink_to("loop.md")
    for name in ("absent.md", "pipe.md", "loop.md", ".", "nul\0.md", "x" * 300):
        assert len(errors(load_workflow(tmp_path / name))) == 1


def test_errors_are_capped(load):
    loaded = load("\n".join(f"- id: s{number}" for number in range(500)))
    assert len(loaded.problems) == 101
    assert "more than 100 errors" in loaded.problems[-1].message


PIECES = [*"[]{}:,-#&*!|>'\"\n\t ?%\\", ": ", "\n  ", "null", "[]", "{}", "- ", "\u2028", "\x85", "\ufeff", "---\n"]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 900), st.integers(0, 12), st.sampled_from(PIECES)), min_size=1, max_size=3))
def test_any_damage_gives_a_workflow_or_an_error(write, edits):
    file = write(FULL, TOP) / "WORKFLOW.md"
    text = file.read_text("utf-8")
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    file.write_text(text, "utf-8")
    loaded = load_workflow(file)
    assert (loaded.workflow is None) == bool(errors(loaded))
    if loaded.workflow:
        assert Workflow.model_validate_json(loaded.workflow.model_dump_json(exclude_defaults=True)) == loaded.workflow


def test_endless_warnings_become_an_error(load, monkeypatch):
    monkeypatch.setattr("handrail.workflow.problems.MAX_WARNINGS", 2)
    assert load(top="k1: v\nk2: v").workflow
    loaded = load(top="k1: v\nk2: v\nk3: v")
    assert loaded.workflow is None and "more than 2 warnings" in loaded.problems[-1].message
