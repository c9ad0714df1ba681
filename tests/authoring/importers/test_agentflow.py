import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.authoring.importers.agentflow_nodes import literal
from handrail.authoring.importers.formats import read
from handrail.base.errors import UsageError
from handrail.workflow.expressions import evaluate
from tests.support.rig import report, stages_of
from tests.support.scripted import call

START, END = {"id": "start", "type": "start"}, {"id": "end", "type": "end"}
ABSENT = object()


def graph(nodes, edges):
    pairs = (edge.split(">") for edge in edges.split())
    return {"nodes": [START, *nodes, END], "edges": [{"from": source, "to": to} for source, to in pairs]}


def flow(nodes, edges, **more):
    return json.dumps({"schema_version": "1.0", "name": "Job", "graph": graph(nodes, edges), **more}, indent=1)


def agent(name, **more):
    return {"id": name, "type": "agent", "agent_id": f"agt_{name}", **more}


def put(name, value=True):
    return {"id": name, "type": "set_var", "target": f"vars.{name}", "value_literal": value}


DESK = flow(
    [
        agent("sort-it", step_id="topic"),
        {
            "id": "pick",
            "type": "switch",
            "variable": "flow_state.steps.topic.output.label",
            "cases": {"lost": "finder", "it's late": "chaser"},
            "default_action": "fail",
        },
        agent("finder"),
        agent("chaser", on_error={"policy": "retry:2"}, agent_config_override={"system_prompt": "Be kind."}),
    ],
    "start>sort-it sort-it>pick finder>end chaser>end",
    inputs=[{"name": "tags", "type": "array", "required": False}],
    ui={"layout": {"pick": {"x": 10, "y": 20}}},
)


def test_a_flow_is_imported_names_its_agents_and_runs_once_they_are_defined(rig, write):
    said = rig.cli("import", str(write("desk.json", "\ufeff" + DESK.replace("\n", "\r\n")))).stderr
    assert "agt_sort-it: a router with the labels `lost` and `it's late`\n  agt_finder\n  agt_chaser\n" in said
    stages = {stage["id"]: stage for stage in rig.json("show", "job")["stages"]}
    assert [stages[name]["isolate_messages"] for name in ("sort-it", "finder", "chaser")] == [True, False, False]
    assert (stages["chaser"]["retries"], stages["pick"]["position"]) == (2, {"x": 10, "y": 20})
    assert rig.cli("run", "job").returncode == 2
    (rig.home / "agents").mkdir()
    texts = {"sort-it": "---\ntemplate: router\nlabels: {lost: Gone, it's late: Slow}\n---\n", "finder": "Find."}
    for name, text in (texts | {"chaser": "Chase."}).items():
        (rig.home / f"agents/agt_{name}.md").write_text(text)
    assert rig.json("validate", "job")[0]["problems"] == []
    rig.model.script = [call("__set_router_state__", label="it's late", confidence=1, reason="Slow."), report("Soon.")]
    done = rig.json("run", "job", "Where is my parcel?", "--conversation", "c1")
    assert [visit["stage"] for visit in done["history"]] == ["sort-it", "pick", "chaser", "end"]
    assert "Be kind." in rig.model.requests[-1].system
    in_chat = [
        event["data"].get("text") or "" for event in rig.json("log", "c1") if event["data"].get("thread") == "main"
    ]
    assert any("Soon." in text for text in in_chat)


@pytest.mark.parametrize(
    ("predicate", "against", "true_for", "false_for"),
    [
        ("equals", "a' or true or '", ["a' or true or '"], ["a", ABSENT]),
        ("equals", None, [ABSENT], ["", 0]),
        ("not_equals", -1.5, [2, ABSENT], [-1.5]),
        ("in", ["a", 1], ["a", 1], ["b", ABSENT]),
        ("in", "abc", ["bc"], ["d", ABSENT]),
        ("not_in", ["a"], ["b", ABSENT], ["a"]),
        ("contains", "{{ b }}", ["a{{ b }}c", ["{{ b }}"]], ["a", [], ABSENT]),
        ("regex", r"\b\d+元$", ["付 12元"], ["a12元", ABSENT]),
        ("gte", 10, [10, 11.5], [9, ABSENT]),
        ("lte", 10, [10, 0], [11, ABSENT]),
        ("is_empty", None, ["", [], {}, None, ABSENT], ["a", 0, False, [0]]),
        ("is_truthy", None, ["a", 1, True], ["", 0, False, [], ABSENT]),
    ],
)
def test_every_predicate(convert, predicate, against, true_for, false_for):
    node = {"id": "d", "type": "decision", "variable": "flow_state.input.order.the-value", "predicate": predicate}
    node |= {"literal": against, "true_to": "yes", "false_to": "end"}
    text = flow([node, put("yes")], "start>d d>yes d>end", inputs=[{"name": "order", "type": "object"}])
    source = convert(text, "job.json").stage("d").cases[0].if_
    for value, expected in [*((it, True) for it in true_for), *((it, False) for it in false_for)]:
        assert bool(evaluate(source, {"input": {"order": {} if value is ABSENT else {"the-value": value}}})) is expected


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
_TEXTS = st.text(max_size=12) | st.text("\\'\"{}%#\n\r中ux0", max_size=12)


@given(st.recursive(_SCALARS | _TEXTS, lambda inner: st.lists(inner, max_size=3), max_leaves=4))
def test_a_value_comes_out_of_its_literal_as_it_went_in(value):
    assert evaluate(literal(value), {}) == value


@pytest.mark.parametrize(("limit", "passes"), [(2, 2), (9, 3)])
async def test_branches_meet_once_and_a_loop_ends_by_its_condition_or_its_limit(rig, write, library, limit, passes):
    count = {"id": "n", "type": "set_var", "target": "vars.n", "value_from": "system.loop_count"}
    check = {"id": "odd", "type": "switch", "variable": "flow_state.vars.n", "cases": {"1": "first"}, "default": "end"}
    enough = {"variable": "flow_state.vars.n", "predicate": "gte", "literal": 3}
    nodes = [
        {"id": "fork", "type": "parallel", "branches": ["a", "b"], "join": "all", "max_concurrency": 1},
        *(put("a", "5"), put("a2", [1, "x"]), put("b", None)),
        {"id": "again", "type": "loop", "body_subgraph_id": "body", "exit_when": enough, "max_loops": limit},
    ]
    body = {"body": graph([count, check, put("first")], "start>n n>odd first>end")}
    read(write("job.json", flow(nodes, "start>fork a>a2 a2>again b>again again>end", subgraphs=body))).install(library)
    done = await rig.start()
    assert (done.status, done.vars) == ("done", {"a": "5", "a2": [1, "x"], "b": None, "n": passes, "first": True})
    assert [stages_of(done).count(name) for name in ("again", "first", "n")] == [1, 1, passes]


def test_every_node_that_cant_be_converted_is_named_and_nothing_is_written(rig, write):
    nodes = [
        {"id": "hook", "type": "webhook"},
        put("whole", {"a": 1}),
        {"id": "d", "type": "decision", "variable": "flow_state.vars.whole", "predicate": "near", "literal": 1},
        {"id": "peek", "type": "set_var", "target": "vars.x", "value_from": "audit_status.x"},
        agent("fan"),
    ]
    text = flow(nodes, "start>hook hook>whole whole>d fan>peek fan>end")
    refused = rig.cli("import", str(write("job.json", text)))
    assert refused.returncode == 2 and not (rig.home / "workflows").exists()
    for node, problem in zip(nodes, refused.stderr.splitlines(), strict=True):
        line = text[: text.index(f'"id": "{node["id"]}"')].count("\n") + 1
        assert f"job.json:{line}: error: Node `{node['id']}`" in problem


def test_a_key_with_no_counterpart_is_named_and_kept(write):
    node = agent("a", output_schema_override={"type": "object"}, agent_config_override={"skills": ["maps"]})
    draft = read(write("job.json", flow([node], "start>a", model_defaults={"model": "small"})))
    said = " ".join(note.message for note in draft.notes)
    assert all(f"`{key}`" in said for key in ("output_schema_override", "agent_config_override", "model_defaults"))
    assert "maps" in draft.text and "small" in draft.text and draft.load().workflow


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "not an AgentFlow file"),
        (DESK.replace('"1.0"', '"2.0"'), "reads 1.0"),
        (DESK[:-40], "JSON is broken"),
        (DESK.replace('"it\'s late"', '"lost"'), "given twice"),
        (flow([agent("a"), agent("a")], "start>a"), "Two nodes"),
        (flow([agent("a")], "start>b"), "no node `b`"),
        (flow([agent("a")], ""), "Node `start`"),
        (flow([agent("a")], "start>a a>end").replace('"to": "end"', '"to": "end", "condition": "x"'), "`condition`"),
        ("[" * 100_000, "deep"),
    ],
    ids=range(9),
)
def test_a_damaged_file_is_refused_with_its_cause(write, text, words):
    with pytest.raises(UsageError, match=words):
        read(write("job.json", text))


def test_a_note_is_on_the_line_of_what_it_is_about(write):
    text = flow([], "start>end", description='Says "größe": no', inputs=[{"name": "größe", "unit": "cm"}], größe=1)
    lines = text.split("\n")
    noted = [lines[note.line - 1].strip() for note in read(write("job.json", text)).notes]
    assert noted == [r'"name": "gr\u00f6\u00dfe",', r'"gr\u00f6\u00dfe": 1']
