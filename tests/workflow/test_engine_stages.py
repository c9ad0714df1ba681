"""Engine stages as people type them, and the mistakes that validation finds in them."""

import pytest
from hypothesis import HealthCheck, given, settings

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds import STAGE_KINDS
from handrail.workflow.parser import load_workflow
from handrail.workflow.schema import Workflow, reading_order
from tests.workflow.damage import with_wrong_values

TOP = """\
inputs: {n: integer, size: {enum: [s, m]}, names: {type: list, items: string}, key: {secret: true}}
agents:
  sorter: {template: router, labels: {x: one, y: two, z: three}}
  careful: {template: router, labels: {x: one, y: two}, default_label: y, min_confidence: 0.5}
  judge: {template: judge}"""
RUN = "kind: command, run: make"
EVERY_KIND = [
    "a, kind: set, vars: {n: 0, seen: [1, 'a', input.n], last: null, on: true}, next: fork",
    "fork, kind: parallel, branches: [make, read], join: 2, next: again",
    f"make, {RUN}, confirm: yes, on_error: {{goto: mend}}",
    "mend, kind: wait, seconds: 1",
    "read, kind: tool, tool: read_file, args: {limit: 5, path: '5'}, confirm: false",
    "again, kind: loop, body: sort, until: steps.sort.output.confidence > 0.5, next: pick",
    "sort, kind: agent, agent: careful, override: {temperature: 0.2}",
    "pick, kind: switch, cases: {if: steps.sort.output.label == 'x', to: ask}, default: stop",
    "ask, kind: human, form: {note: string}, reject_to: stop, next: talk",
    "talk, goal: g, with: {note: steps.ask.output.note}, next: audit",
    "audit, kind: review, reject_to: talk, next: ledger",
    "ledger, kind: evidence, from: talk, next: write",
    "write, kind: report, spec: {sections: Summary, formats: pdf}, next: proof",
    "proof, kind: report_qa, rules: {figures: no}, reject_to: write, next: call",
    "call, kind: workflow, workflow: other",
    "stop, kind: end",
]


def stages(*lines):
    return "\n".join(f"- {{id: {line}}}" for line in lines)


def only(load, lines, top=TOP):
    """The one problem, with the number of the stage that it is on."""
    [problem] = load(stages(*lines), top).problems
    return problem.level, problem.line - 6, problem.message


def test_every_kind_loads_as_typed(load):
    loaded = load(stages(*EVERY_KIND), TOP)
    workflow = loaded.require()
    assert (loaded.problems, {stage.kind for stage in workflow.stages}) == ((), set(STAGE_KINDS))
    assert workflow.stage("a").vars == {"n": "0", "seen": '[1, "a", input.n]', "last": "none", "on": "true"}
    assert (workflow.stage("fork").join, workflow.stage("make").error_route) == (2, "mend")
    assert (workflow.stage("make").confirm, workflow.stage("read").confirm) == ("true", None)
    assert workflow.stage("read").args == {"limit": 5, "path": "5"}
    assert workflow.stage("sort").override == {"temperature": 0.2}
    assert Workflow.model_validate_json(workflow.model_dump_json(exclude_defaults=True)) == workflow


def test_inner_stages_are_listed_after_their_container(load):
    workflow = load(stages(*reversed(EVERY_KIND)), TOP).require()
    assert [stage.id for stage in reading_order(workflow)] == [line.split(",")[0] for line in EVERY_KIND]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (f"{RUN}, next: [b, a]", "choose among several"),
        ("kind: switch, default: b, next: b", "Remove `next`"),
        ("kind: switch", "`default` is missing"),
        ("kind: switch, default: null", "`default` is missing"),
        ("kind: end, next: b", "nothing runs after"),
        (f"{RUN}, retries: 1, next: b", "`idempotent: true`"),
        (f"{RUN}, checks: make, next: b", "would do nothing in a stage of the kind `command`"),
        (f"{RUN}, on_error: 'goto:zzz', next: b", "no stage has that id"),
        ("kind: tool, tool: run_command, next: b", "`kind: command`"),
        ("kind: tool, tool: read_*, next: b", "is a glob"),
        ("kind: review, on_error: skip, next: b", "count as an approval"),
        ("kind: human, on_error: skip, next: b", "count as an approval"),
        ("kind: human, on_error: 'goto: b', next: b", "a timeout would approve"),
        ("kind: agent, goal: g, approve: true, on_error: skip, next: b", "count as an approval"),
        ("kind: agent, goal: g, approve: true, on_error: 'goto: b', next: b", "a timeout would approve"),
        ("kind: human, quorum: 2, form: {x: string}, next: b", "one person fills in"),
        ("kind: human, quorum: 2, approvers: [lead, lead], next: b", "only 1 may answer"),
        ("kind: human, form: {x: {secret: true}}, next: b", "can't be `secret`"),
        ("kind: wait, next: b", "exactly one of `seconds`"),
        ("kind: wait, seconds: 1, until: true, next: b", "exactly one of `seconds`"),
        ("kind: wait, seconds: 5m, next: b", "with no unit"),
        ("kind: loop, body: b", "exactly one of `until`"),
        ("kind: loop, body: b, for_each: input.n", "gives a number"),
        ("kind: loop, body: b, for_each: input.names, max_concurrency: 257", "256 at most"),
        ("kind: parallel, branches: b, join: 2", "has only 1"),
        ("kind: parallel, branches: b, join: most", "`all`, `any`, `none` or a number"),
        ("kind: parallel, branches: [b, b]", "two branches start"),
        ("kind: parallel, branches: [], next: b", "is empty"),
        ("kind: set, vars: {}, next: b", "is empty"),
        ("kind: set, vars: {n: vars.n + 1}, next: b", "no path sets it"),
        ("kind: set, vars: {state: open}, next: b", "put text in quotes"),
        ("kind: agent, next: b", "neither a `goal` nor an `agent`"),
        ("kind: agent, agent: judge@new, next: b", "`writer@3`"),
        ("kind: agent, agent: judge, model: x, next: b", "under `override`"),
        ("kind: agent, agent: judge, override: {modle: x}, next: b", "Did you mean `model`"),
        ("kind: agent, agent: judge, override: {temperature: 9}, next: b", "`override.temperature` must be at most 2"),
        ("kind: agent, agent: sorter, override: {default_label: q}, next: b", "not a label"),
        ("kind: agent, agent: judge, override: {template: extractor}, next: b", "fields to extract"),
        ("kind: agent, agent: judge, output: {passed: string}, next: b", "as a boolean"),
    ],
)
def test_one_mistake_in_a_stage(load, keys, words):
    level, number, message = only(load, [f"a, {keys}", "b, kind: wait, seconds: 1"])
    assert (level, number) == ("error", 0)
    assert words in message


def test_a_wrong_type_hides_no_other_mistake(load):
    loaded = load(stages(f"a, {RUN}, timeout: soon, retries: 2, with: {{x: input.absent}}"))
    assert {problem.path[2] for problem in loaded.problems} == {"timeout", "retries", "with"}


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ("{template: router}", "needs `labels` or `schema`"),
        ("{template: router, labels: {x: y}, default_label: z}", "not a label"),
        ("{template: router, labels: {x: y}, history: last}", "`last_n:6`"),
        ("{template: router, schema: {confidence: string}}", "as a number"),
        ("{labels: {x: y}}", "is for routers"),
        ("{tempalte: judge}", "Did you mean `template`"),
    ],
)
def test_one_mistake_in_an_agent(load, agent, words):
    level, number, message = only(load, ["a, kind: agent, agent: it"], f"agents: {{it: {agent}}}")
    assert (level, number) == ("error", 1)
    assert words in message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("input.size > 3", "compares text with a number"),
        ("input.n == '3'", "compares a number with text"),
        ("input.size == 'l'", "`s` or `m`"),
        ("input.size | default('s') in ['s', 'xl']", "compares with `xl`"),
        ("input.n == none", "`| default(...)`"),
        ("3 in input.names", "compares a number with text"),
        ("'a' in input.n", "inside a number"),
        ("input.size + 1", "arithmetic on text"),
        ("input.n | length", "`length` of a number"),
        ("input.names is matches('a')", "`matches` on a list"),
        ("input.names.length", "`| length`"),
        ("input.names[0] > 1", "compares text with a number"),
        ("input.key", "$INPUT_KEY"),
        ("vars.count == 'many'", "compares a number with text"),
        ("vars.cuont", "Did you mean `count`"),
        ("item", "not in the body of a `for_each`"),
        ("agents.judge.status", "an agent that a stage names"),
        ("agents.sorter.status == 'busy'", "never is"),
        ("steps.c.status == 'finished'", "never is"),
        ("steps.b.output.label == 'q'", "`x`, `y` or `z`"),
        ("steps.b.output.score", "Declare it under `output`"),
        ("steps.a.output.count", "`vars.NAME`"),
        ("input.task.__class__", "has no keys"),
    ],
)
@pytest.mark.parametrize(
    "keys",
    [
        'kind: end, with: {{x: "{}"}}',
        'kind: set, vars: {{x: "{}"}}',
        'kind: wait, until: "{}"',
        'kind: command, run: make, confirm: "{}"',
        'kind: command, run: make, idempotency_key: "{}"',
    ],
)
def test_paths_and_types(load, keys, source, words):
    lines = ["a, kind: set, vars: {count: 0}, next: b", "b, kind: agent, agent: sorter, next: c"]
    level, number, message = only(load, [*lines, f"c, {keys.format(source)}"])
    assert (level, number) == ("error", 2)
    assert words in message


FORK = "a, kind: parallel, branches: [b, c]"
EACH = "a, kind: loop, for_each: input.names, body: b"
SET = "kind: set, vars: {v: 1}"


@pytest.mark.parametrize(
    ("lines", "level", "number", "words"),
    [
        ([FORK, f"b, {SET}", f"c, {SET}"], "error", 2, "could both write `vars.v`"),
        ([FORK, f"b, {RUN}, next: d", f"c, {RUN}, next: d", f"d, {SET}"], "error", 3, "could both write"),
        (["a, kind: parallel, branches: b, join: none, next: c", f"b, {SET}", f"c, {SET}"], "error", 1, "what follows"),
        ([f"{EACH}, max_concurrency: 2", f"b, {SET}"], "error", 1, "several items"),
        ([FORK, "b, goal: g", f"c, {RUN}"], "error", 1, "only one chat"),
        (["a, kind: parallel, branches: b, join: none", "b, goal: g"], "error", 1, "only one chat"),
        ([f"{EACH}, max_concurrency: 2", "b, kind: loop, until: true, body: c", "c, goal: g"], "error", 2, "one chat"),
        ([f"{EACH}, retries: 1", f"b, {RUN}"], "error", 0, "would run `b` again"),
        ([FORK, f"b, {RUN}, next: a", f"c, {RUN}"], "error", 0, "leads back to `a`"),
        ([EACH, f"b, {RUN}, next: b"], "error", 1, "no end can be reached from `b`."),
        ([FORK, f"b, {RUN}", f"c, {RUN}, if: steps.b.output.x"], "error", 2, "runs beside this stage"),
        ([EACH, f"b, {RUN}, if: steps.a.output.results"], "error", 1, "no path runs `a` before"),
        ([EACH, f"b, {RUN}, if: item > 1"], "error", 1, "compares text with a number"),
        ([f"{EACH}, next: c", f"b, {RUN}", f"c, {RUN}, if: steps.b.output.x"], "error", 2, "only that item sees it"),
        ([f"{EACH}, next: c", f"b, {RUN}", f"c, {RUN}, if: steps.a.output.last"], "error", 2, "Use `results`"),
        ([f"{EACH}, next: c", f"b, {RUN}, next: c", f"c, {RUN}"], "warning", 0, "more than once"),
        ([f"{EACH}, on_error: skip", "b, kind: human"], "error", 0, "gave no answer"),
        ([f"{EACH}, on_error: 'goto:c', next: c", "b, kind: review", f"c, {RUN}"], "error", 0, "gave no answer"),
        ([f"{FORK}, on_error: skip", "b, kind: agent, goal: g, approve: true", f"c, {RUN}"], "error", 0, "no answer"),
        (["a, kind: switch, cases: {when: input.n > 1, to: b}, default: b", f"b, {RUN}"], "error", 0, "Write `if`"),
        ([f"a, {RUN}, requires_approval: true"], "error", 0, "Write `confirm: true`"),
        (["a, goal: g, needsConfirmation: true"], "error", 0, "Write `approve: true`"),
        (["a, kind: end, manager_approval: true"], "error", 0, "a `human` stage"),
        (["a, kind: command, run: 'pay {{ input.n }}'"], "warning", 0, "stays as typed"),
        (["a, kind: human, prompt: 'Pay ${{inputs.n}}?'"], "warning", 0, "stays as typed"),
        (["a, kind: tool, tool: read_file, args: {path: '{{ item }}'}"], "warning", 0, "stays as typed"),
        (["a, kind: tool, tool: read_file, args: {path: input.task}"], "warning", 0, "stays as typed"),
        ([f"{EACH}, max_loops: 3", f"b, {RUN}"], "warning", 0, "does nothing without `until`"),
        ([f"a, {RUN}, idempotency_key: 1"], "warning", 0, "once for ever"),
        ([f"a, {RUN}, next: {{to: b, when: it passed}}", f"b, {RUN}"], "warning", 0, "do nothing here"),
        (["a, kind: agent, agent: sorter, next: [x, y]", f"x, {RUN}", f"y, {RUN}"], "warning", 0, "the id `z`"),
    ],
)
def test_how_stages_fit_together(load, lines, level, number, words):
    found = only(load, lines)
    assert found[:2] == (level, number)
    assert words in found[2]


@pytest.mark.parametrize(
    "lines",
    [
        [f"{FORK}, max_concurrency: 1", "b, goal: g", "c, goal: g, if: steps.b.summary"],
        [f"{FORK}, next: d", f"b, {SET}", f"c, {RUN}", "d, kind: set, vars: {v: steps.c.output.any.thing + vars.v}"],
        [
            FORK,
            f"b, {RUN}",
            "c, kind: wait, until: steps.b.status == 'done', next: d",
            f"d, {RUN}, if: steps.b.summary",
        ],
        ["a, kind: parallel, branches: b, join: none, next: c", f"b, {RUN}", "c, goal: g, if: steps.b.summary"],
        [EACH, "b, goal: g, with: {name: item}, next: c", "c, kind: set, vars: {v: vars.v | default(0) + 1}"],
        [
            "a, kind: loop, body: b, until: vars.v > 0",
            f"b, {RUN}, if: steps.c.summary | default(1), next: c",
            f"c, {SET}",
        ],
        [f"{EACH}, retries: 1", f"b, {RUN}, idempotent: true"],
        ["a, kind: command, run: 'docker ps --format {{.ID}}', x-approved-by: lead"],
        ["a, kind: tool, tool: read_file, args: {path: input.txt}"],
        ["a, kind: human, quorum: 2, approvers: lead, allow_self: true"],
    ],
)
def test_sound_workflows(load, lines):
    assert load(stages(*lines), TOP).problems == ()


@pytest.mark.parametrize(
    ("agent", "test", "levels"),
    [
        ("sorter", "== 'x'", ["error"]),
        ("sorter", "in ['x', 'y']", ["warning"]),
        ("sorter", "in ['x', 'y', 'z']", []),
        ("sorter", "!= 'x'", []),
        ("careful", "== 'x'", []),
        ("careful", "== 'y' and input.n > 1", ["warning"]),
    ],
)
def test_a_switch_that_misses_labels(load, agent, test, levels):
    switch = f'b, kind: switch, cases: [{{if: "steps.a.output.label {test}", to: c}}], default: c'
    problems = load(stages(f"a, kind: agent, agent: {agent}, next: b", switch, "c, kind: end"), TOP).problems
    assert [(problem.level, problem.stage) for problem in problems] == [(level, "b") for level in levels]


def test_agents_from_a_library(write):
    folder = write(stages("a, kind: agent, agent: sorter@2, next: b", "b, kind: end, if: steps.a.output.label == 'q'"))
    [problem] = load_workflow(folder).problems
    assert (problem.level, problem.line) == ("warning", 6)
    assert "agents/sorter.md" in problem.message
    assert load_workflow(folder, {"sorter@2": AgentSpec(template="router", labels={"q": ""})}.get).problems == ()
    [problem] = load_workflow(folder, {"sorter@2": AgentSpec(template="router", labels={"x": ""})}.get).problems
    assert (problem.level, problem.line) == ("error", 7)


def test_loops_nested_as_deep_as_a_file_allows(load):
    loops = [f"s{n}, kind: loop, body: s{n + 1}, until: steps.s998.output.x" for n in range(998)]
    assert load(stages(f"a, {SET}, next: s0", *loops, f"s998, {RUN}")).problems == ()


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(with_wrong_values(f"name: n\ndescription: d\nentry: a\nstages:\n{stages(*EVERY_KIND)}\n{TOP}"))
def test_any_wrong_value_gives_a_workflow_or_an_error(tmp_path, text):
    (tmp_path / "damaged.md").write_text(f"---\n{text}---\n")
    loaded = load_workflow(tmp_path / "damaged.md")
    assert (loaded.workflow is None) == any(problem.level == "error" for problem in loaded.problems)
    if loaded.workflow:
        assert len(loaded.workflow.stages) == len(reading_order(loaded.workflow))
        assert Workflow.model_validate_json(loaded.workflow.model_dump_json()) == loaded.workflow


def test_reading_a_label_from_a_plain_agent_points_at_routers(load):
    lines = ["a, kind: agent, agent: it, next: b", f"b, {RUN}, if: steps.a.output.label == 'x'"]
    assert "`template: router`" in only(load, lines, "agents: {it: {instructions: Sort it.}}")[2]
