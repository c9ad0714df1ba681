"""A quick, seeded share of the state machine's sequences, and the proof that its judge can fail."""

import ast
import json
from itertools import product
from pathlib import Path

import pytest

from handrail.run import (
    advance,
    baselines,
    decide,
    effects,
    fold_visits,
    gate,
    gate_files,
    moves,
    rechecks,
    revision,
    spending,
)
from handrail.run.refusal import Refusal
from handrail.workflow.parser import load_workflow
from tests.net import judge
from tests.net.amendments import amended
from tests.net.machine import run_sequences, unreached
from tests.net.world import generated

PLANTED = {
    "the gate leaves out the checks": (gate, "STEPS", gate.STEPS[1:], "done unearned"),
    "the gate leaves out the tests": (
        gate,
        "STEPS",
        [it for it in gate.STEPS if it is not gate.TESTS],
        "done unearned",
    ),
    "the tests are not kept": (
        rechecks,
        "_once_each",
        lambda kept, _: [it for it in kept if not it.tests],
        "tests stale",
    ),
    "no effect counts as a repeat": (effects, "would_repeat", lambda *_: None, "effect repeated"),
    "a pass sees the one before": (fold_visits, "_start_afresh", lambda run, *_: run, "another's approval"),
    "an amendment is never too late": (revision, "_check_additions_can_run", lambda *_: None, "change dropped"),
    "a called workflow spends nothing": (spending, "charged", lambda calls, *_: calls, "called workflow's budget"),
    "a stage that is cut off is forgotten": (baselines, "unchecked_after", lambda *_: {}, "done over tampering"),
    "a change voids nothing": (gate_files, "_voided", lambda *_: (), "stale gate"),
    "a report leaves with any files": (gate, "require_seen", lambda *_: None, "stale gate"),
    "no check is kept": (rechecks.Recheck, "is_kept", property(lambda it: bool(it.tests)), "kept check stale"),
    "a join runs no check": (gate, "join_checks", lambda *_: [], "stale join"),
    "the run ends with no look at signed files": (moves, "signatures", lambda *_: [], "signed plan changed"),
    "a hopeless wait goes on": (advance, "_end_hopeless_wait", lambda *_: None, "endless run"),
}


def test_the_rules_keep_their_promises_in_sequences_that_reach_all_of_them():
    assert unreached(run_sequences(1, 600)) == []


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(fault, monkeypatch):
    *planted, promise = PLANTED[fault]
    monkeypatch.setattr(*planted)
    with pytest.raises(AssertionError, match=f"^{promise}"):
        run_sequences(1, 1000, shrink=False)


def test_a_refusal_that_does_not_name_the_phase_is_caught(monkeypatch):
    monkeypatch.setattr(decide, "wrong_phase", lambda visit, given, *_: Refusal("wrong_phase", f"Not {given.what}."))
    with pytest.raises(AssertionError, match=r"^vague refusal"):
        run_sequences(1, 1000, shrink=False)


def test_the_judge_imports_none_of_the_rules():
    imports = [it for it in ast.walk(ast.parse(Path(judge.__file__).read_text())) if isinstance(it, ast.ImportFrom)]
    names = {f"{it.module}.{name.name}" for it in imports for name in it.names if it.module.startswith("handrail")}
    assert names == {"handrail.run.events", "handrail.run.inputs"}


def test_generated_workflows_and_their_amendments_are_valid(tmp_path):
    for seed, length in product(range(12), (3, 5)):
        definition, _ = generated(seed, length)
        stages = [stage["id"] for head in definition.values() for stage in head["stages"]]
        for head in amended(definition, stages[seed % len(stages)], seed, "added")[0].values():
            loaded = load_workflow(tmp_path / "job.md", text=f"---\n{json.dumps(head)}\n---\n")
            assert [it.message for it in loaded.problems if it.level == "error"] == [], head
