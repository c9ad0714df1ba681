"""A kind of stage is its own files and one line in the table. Nothing else names it."""

import re

import pytest

from handrail.workflow.kinds import STAGE_KINDS
from tests.support.served import client_of, server_process
from tests.support.toy_kinds import ROOT, add_toy_kinds, toy_workflow


@pytest.fixture
def toys(rig, tmp_path, monkeypatch):
    add_toy_kinds(rig, tmp_path / "checkout", monkeypatch)


def test_new_kinds_are_validated_by_their_keys_edges_output_and_own_checks(rig, toys):
    good = toy_workflow(rig)
    bad = toy_workflow(rig, "bad", read="steps.choose.output.frist", ledger="../up", retries=1) / "WORKFLOW.md"
    bad.write_text(bad.read_text().replace("if_empty: nobody", "if_empty: nobdy").replace("input.names", "input.x"))
    checked = rig.cli("validate", str(good), str(bad))
    errors = [line for line in (checked.stdout + checked.stderr).splitlines() if ": error: " in line]
    assert all(line.startswith(str(bad)) or "/bad/" in line for line in errors)
    wanted = ("`among` reads `input.x`", "`if_empty` leads to `nobdy`", "`ledger` must be", "`first`?", "could repeat")
    assert [sum(words in line for line in errors) for words in wanted] == [1] * len(errors), errors


def test_new_kinds_run_replay_and_show_in_the_receipt(rig, toys):
    toy_workflow(rig, idempotency_key="steps.choose.output.first")
    ran = rig.json("run", "job", "--yes")
    assert (ran["status"], ran["result"]) == ("done", {"lines": 1})

    replayed = rig.json("replay", ran["run_id"])
    assert replayed["difference"] is None and replayed["checked"] > 5
    receipt = rig.cli("log", ran["run_id"], "--audit").stdout
    assert "Picked Ann." in receipt and "Ran a stamp in guests" in receipt

    assert rig.json("run", "job", "--yes")["result"] == {"lines": 1}
    assert (rig.workspace / "guests").read_text() == "Ann\n"


async def test_new_kinds_are_run_dry(rig, toys):
    toy_workflow(rig)
    with server_process(rig) as server:
        async with client_of(server.url, server.token) as api:
            [need] = (await api.post("/api/workflow/dry-run", name="job"))["needs"]
            answer = {"visit": need["visit"], "stage": "mark", "output": {"lines": "7"}}
            played = await api.post("/api/workflow/dry-run", name="job", answers=[answer])
            empty = await api.post("/api/workflow/dry-run", name="job", inputs={"names": []})
    assert (need["kind"], list(need["fields"])) == ("stamp", ["lines"])
    assert [visit["output"] for visit in played["path"]["visits"]] == [{"first": "Ann"}, {"lines": 7}]
    assert [visit["stage"] for visit in empty["path"]["visits"]] == ["choose", "nobody"]
    assert not (rig.workspace / "guests").exists()


def test_only_the_code_of_a_kind_names_its_model():
    """`human` and `review` are also bases: the rules know by them that a stage takes an answer, or a verdict."""
    models = {model.__name__ for kind, model in STAGE_KINDS.items() if kind not in ("human", "review", "chat")}
    # Reports are the work of the three kinds for research, and the planner builds workflows out of certain kinds.
    own = ("kinds", "reports", "planning")
    sources = [it for top in ("modules", "server") for it in (ROOT / top).rglob("*.py") if it.parent.name not in own]
    naming = {it.name: models & set(re.findall(r"\b[A-Z]\w+Stage\b", it.read_text("utf-8"))) for it in sources}
    assert len(sources) > 100 and {name: found for name, found in naming.items() if found} == {}
