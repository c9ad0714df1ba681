from itertools import product

import pytest

from tests.support.engine import command, engine, notes, noting, respond, until_file


async def test_a_loop_succeeds_on_its_last_allowed_pass(rig):
    rig.workflow(
        engine("loop", "tries", body="try", until="steps['try'].output.n == 3", max_loops=3),
        noting("try", then='echo "{\\"n\\": $(wc -l < notes)}"'),
    )
    assert (await rig.start()).result == {"passes": 3, "last": {"n": 3}}


def test_a_failed_branch_fails_the_run_and_resume_redoes_only_that_branch(rig):
    rig.workflow(
        engine("parallel", "both", "after", branches=["good", "first"]),
        noting("good", then=f"{until_file('failed')}; sleep 0.3"),
        noting("first", "bad"),
        noting("bad", then="touch failed; test -e mended"),
        noting("after"),
    )
    failed = rig.json("run", "job", "--conversation", "c1", status=1)
    assert (failed["status"], failed["stage"]["id"]) == ("failed", "bad")
    assert sorted(visit["stage"] for visit in failed["history"]) == ["first", "good"]
    assert rig.json("status", "c1")["status"] == "failed"
    (rig.workspace / "mended").touch()
    [question] = rig.json("resume", "c1", status=3)["requests"]
    assert question["stage"] == "bad" and sorted(notes(rig)) == ["bad", "first", "good"]
    assert rig.json("answer", "c1", "retry")["status"] == "done"
    assert sorted(notes(rig)) == ["after", "bad", "bad", "first", "good"]


@pytest.mark.parametrize(("quick", "slow"), list(product([True, False], repeat=2)))
async def test_a_join_runs_once_and_after_both_branches(rig, quick, slow):
    def branch(name, first):
        cases = [{"if": f"input.{name}", "to": f"{name}-yes"}]
        choice = engine("switch", f"{name}-choice", cases=cases, default=f"{name}-no")
        return command(name, first, choice["id"]), choice, noting(f"{name}-yes"), noting(f"{name}-no")

    rig.workflow(
        engine("parallel", "both", "joined", branches=["quick", "slow"]),
        *branch("quick", "true"),
        *branch("slow", f"{until_file('notes')}; sleep 0.2"),
        noting("joined"),
        inputs={"quick": "boolean", "slow": "boolean"},
    )
    assert (await rig.start(inputs={"quick": quick, "slow": slow})).status == "done"
    assert notes(rig) == [f"quick-{'yes' if quick else 'no'}", f"slow-{'yes' if slow else 'no'}", "joined"]


@pytest.mark.parametrize("order", ["ab", "ba"])
async def test_approvals_in_two_branches_can_be_answered_in_any_order(rig, order):
    rig.workflow(
        engine("parallel", "both", "joined", branches=["a", "b"]),
        *(stage for name in "ab" for stage in (engine("human", name, f"do-{name}"), noting(f"do-{name}"))),
        noting("joined"),
    )
    snapshot = await rig.start()
    for name in order:
        assert snapshot.status == "waiting"
        snapshot = await respond(rig, snapshot, name, approve=True)
    assert (snapshot.status, notes(rig)) == ("done", [*(f"do-{name}" for name in order), "joined"])
