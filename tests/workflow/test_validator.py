import pytest


def stages(*lines):
    return "\n".join(f"- {{goal: g, id: {line}}}" for line in lines)


@pytest.mark.parametrize(
    ("lines", "level", "line", "words"),
    [
        (["b"], "error", 4, "`entry` leads to `a`"),
        (["a", "a"], "error", 7, "line 6 has this id too"),
        (["a, next: reprot", "report"], "error", 6, "Did you mean `report`"),
        (["a, next: [b, {to: b, gate: false}]", "b"], "error", 6, "two routes"),
        (["a, next: [b, d]", "b, next: c", "c, next: b", "d"], "error", 8, "reached from `b` and `c`"),
        (["a, next: a"], "error", 6, "no end can be reached"),
        (["a, next: [[b]]", "b"], "error", 6, "next[0]"),
        (["a", "b, next: b"], "warning", 7, "never runs"),
        (["a, review: true, next: {to: b, gate: false}", "b, next: c", "c"], "warning", 6, "past no other gate"),
        (["a, if: input.task, next: [a, b]", "b"], "warning", 6, "leads back here"),
    ],
)
def test_graph_problems(load, lines, level, line, words):
    [problem] = load(stages(*lines)).problems
    assert (problem.level, problem.line) == (level, line)
    assert words in problem.message


@pytest.mark.parametrize(
    "lines",
    [
        ["a, next: b", "b, checks: x, next: [c, {to: a, gate: false}]", "c"],
        ["a, review: true, next: {to: b, gate: false}", "b, approve: true"],
        ["a, if: steps.b.visits | default(0) < 2, next: b", "b, next: [c, a]", "c"],
    ],
)
def test_sound_graphs(load, lines):
    assert load(stages(*lines)).problems == ()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("steps.c.summary", "no path runs `c` before"),
        ("steps.b.summary", "no path runs `b` before"),
        ("steps.z.status", "The stages are"),
        ("steps.a.output.cuont", "Did you mean `count`"),
        ("steps.a.output.other", "Declare it under `output`"),
        ("steps.a.result", "Use `output`, `summary`"),
        ("steps.write-up.status", "`steps['write-up']`"),
        ("input.level", "Declare it under `inputs`"),
        ("inputs.task", "Did you mean `input`"),
        ("input.task == high", "put text in quotes"),
        ("system.loops", "does not exist"),
        ("vars.x", "in a `set` stage"),
        ("input.task.lower()", "a call is not allowed"),
    ],
)
def test_what_an_expression_reads(load, source, words):
    lines = ["a, output: {count: integer}, next: b", f'b, if: "{source}", next: c', "c"]
    [problem] = load(stages(*lines)).problems
    assert (problem.level, problem.path) == ("error", ("stages", 1, "if"))
    assert words in problem.message


def test_the_longest_workflow(load):
    chain = [f"s{n}, if: steps.{f's{n - 1}' if n else 'a'}.summary, next: s{n + 1}" for n in range(998)]
    assert len(load(stages("a, next: s0", *chain, "s998")).require().stages) == 1000


def test_an_unfinished_stage_that_nothing_leads_to_hides_no_warning(load):
    problems = load(stages("a", "b") + "\n- {id: c, kind: loop}").problems
    assert [it.stage for it in problems if "never runs" in it.message] == ["b", "c"]
