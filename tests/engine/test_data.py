"""Stages that steer, and the data that passes between stages."""

import json
import tracemalloc

import pytest

from handrail.base.errors import UsageError
from tests.support.engine import command, engine, notes, noting, steps_of
from tests.support.rig import stages_of, standing


@pytest.mark.parametrize(("amount", "taken"), [(5, "small"), (50, "middle"), (5000, "large")])
async def test_a_switch_takes_the_first_true_case_and_needs_no_model(rig, amount, taken):
    cases = [{"if": "input.amount > 1000", "to": "large"}, {"if": "input.amount > 10", "to": "middle"}]
    ends = [engine("end", name, with_={"size": f"'{name}'"}) for name in ("small", "middle", "large")]
    rig.workflow(engine("switch", "sort", cases=cases, default="small"), *ends, inputs={"amount": "integer"})
    snapshot = await rig.start(inputs={"amount": str(amount)})
    assert (snapshot.status, stages_of(snapshot), snapshot.result) == ("done", ["sort", taken], {"size": taken})
    assert rig.model.requests == []


async def test_set_sees_the_variables_as_they_were_before(rig):
    rig.workflow(
        engine("set", "first", "swap", vars={"a": "1", "b": "2"}),
        engine("set", "swap", vars={"a": "vars.b", "b": "vars.a"}),
    )
    assert (await rig.start()).vars == {"a": 2, "b": 1}


async def test_an_end_that_fails_fails_the_run_and_keeps_its_result(rig):
    rig.workflow(engine("end", "no", status="failed", with_={"why": "input.task"}))
    snapshot = await rig.start("Because.")
    assert (standing(snapshot), snapshot.result) == (("failed", "error", "no"), {"why": "Because."})


async def test_a_false_if_skips_an_engine_stage(rig):
    rig.workflow(noting("a", "b", if_="input.task == 'other'"), noting("b"))
    snapshot = await rig.start()
    assert (snapshot.status, snapshot.skipped, notes(rig)) == ("done", ("a",), ["b"])


async def test_values_reach_a_command_as_json_and_never_as_shell_text(rig):
    hostile = '\'; touch a; echo "$(touch b)" `touch c` {{ 7 * 7 }}\n审核'
    rig.workflow(command("copy", "cat; : '{{ input.task }}'", with_={"text": "input.task", "n": "1 + 1"}))
    snapshot = await rig.start(hostile)
    assert snapshot.result == {"text": hostile, "n": 2}
    assert [path.name for path in rig.workspace.iterdir()] == [".handrail"]


@pytest.mark.parametrize(
    ("printed", "result"),
    [('{"n": 1}', {"n": 1}), ("[1]", {"text": "[1]"}), ("plain", {"text": "plain"}), ('{"n": NaN}', None)],
)
async def test_a_commands_stdout_is_its_output_and_stderr_is_not(rig, printed, result):
    rig.workflow(command("say", f"echo '{printed}'; echo noise >&2"))
    assert (await rig.start()).result == result


@pytest.mark.parametrize(("printed", "fault"), [("plain", "no JSON object"), ('{"n": "x"}', "`n` must be")])
async def test_output_that_does_not_fit_is_an_error(rig, printed, fault):
    rig.workflow(command("say", f"echo '{printed}'", output={"n": "integer"}))
    snapshot = await rig.start()
    assert snapshot.status == "failed" and fault in snapshot.detail


async def test_a_missing_value_is_an_error_and_never_quietly_false(rig):
    rig.workflow(command("a", "echo '{}'", "b"), noting("b", if_="steps.a.output.ok"))
    snapshot = await rig.start()
    assert standing(snapshot) == ("failed", "error", "b") and "ok" in snapshot.detail
    assert (await rig.send("/workflow resume")).status == "failed" and notes(rig) == []


async def test_a_value_that_keeps_doubling_is_stopped(rig):
    rig.workflow(
        engine("set", "seed", "grow", vars={"x": "[1]"}),
        engine("loop", "grow", body="double", until="false", max_loops=100),
        engine("set", "double", vars={"x": "[vars.x, vars.x]"}),
    )
    snapshot = await rig.start()
    assert snapshot.status == "failed" and "1 MB" in snapshot.detail


async def test_a_tool_stage_calls_one_tool_with_args_and_values(rig):
    rig.workflow(
        engine("tool", "write", "read", tool="write_file", args={"path": "a.txt"}, with_={"content": "input.task"}),
        engine("tool", "read", tool="read_file", args={"path": "a.txt"}),
    )
    snapshot = await rig.start("Some words.")
    assert (rig.workspace / "a.txt").read_text() == "Some words." and "Some words." in snapshot.result["text"]
    assert (await steps_of(rig, "effect_started"))[0]["arguments"] == {"path": "a.txt", "content": "Some words."}


async def test_a_tool_that_is_not_there_is_refused_before_anything_runs(rig):
    rig.workflow(noting("a", "b"), engine("tool", "b", tool="reed_file"))
    with pytest.raises(UsageError, match="read_file"):
        await rig.start()
    assert notes(rig) == []


async def test_a_secret_that_a_command_prints_is_in_neither_the_log_nor_the_stored_result(rig, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2")
    rig.grant_all = True
    rig.workflow(command("leak", "echo $SHOP_TOKEN", secrets=["SHOP_TOKEN"], idempotency_key="'k'"))
    snapshot = await rig.start()
    assert snapshot.result == {"text": "[secret:SHOP_TOKEN]"}
    assert not any(b"hunter2" in path.read_bytes() for path in rig.home.rglob("*") if path.is_file())


async def test_access_beyond_the_sandbox_is_asked_for_before_any_engine_stage(rig):
    rig.workflow(noting("a", "b"), noting("b", unsandboxed=True))
    snapshot = await rig.start()
    assert (snapshot.status, notes(rig)) == ("waiting", []) and "outside the sandbox" in snapshot.requests[0].detail
    assert (await rig.answer(snapshot, True)).status == "done" and notes(rig) == ["a", "b"]


async def test_the_state_file_ends_as_the_run_does(rig):
    rig.workflow(engine("loop", "turns", body="step", until="system.loop_count == 90", max_loops=90), noting("step"))
    snapshot = await rig.start()
    assert json.loads((rig.home / "workflow_states" / "c1.json").read_text()) == snapshot.model_dump(mode="json")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"run": """echo Fetching; echo '{"n": 1}'"""}, "gave text, not one JSON object"),
        ({"run": "echo '{}'"}, "gave no output"),
        ({"run": "false", "on_error": "skip"}, "The status of stage get is skipped"),
        ({"run": "true", "if": "input.task == ''"}, "The status of stage get is skipped"),
    ],
)
async def test_a_missing_output_is_traced_to_what_its_stage_gave(rig, keys, cause):
    rig.workflow(engine("command", "get", "use", **keys), engine("end", "use", with_={"n": "steps.get.output.n"}))
    assert cause in (await rig.start()).detail


async def test_an_output_that_json_cannot_hold_is_named(rig):
    rig.workflow(command("get", """echo '{"n": NaN}'"""))
    assert "its output must hold only what JSON can, so no NaN" in (await rig.start()).detail


async def test_a_value_that_is_too_large_is_refused_before_it_is_written_out(rig):
    many = f"[{','.join(['steps'] * 150)}]"
    rig.workflow(command("a", "head -c 900000 /dev/zero | tr '\\0' x", "b"), engine("set", "b", vars={"x": many}))
    tracemalloc.start()
    try:
        assert "larger than 1 MB" in (await rig.start()).detail
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()


async def test_a_stages_values_are_limited_together(rig):
    copies = {f"v{number}": "steps.a.output.text" for number in range(12)}
    rig.workflow(command("a", "head -c 900000 /dev/zero | tr '\\0' x", "b"), engine("set", "b", vars=copies))
    assert "come to more than 10 MB" in (await rig.start()).detail
