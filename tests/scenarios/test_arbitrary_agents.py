"""Seeded random graphs, played by random agents, reviewers and people through the real loop.

The judge keeps its own record of what the checks, the reviewer and the person really did, apart from Handrail's log.
"""

import os
import random
import re

from handrail.tools.shell import Shell, ShellResult
from tests.support.rig import VERDICT, passes, rejects, report, role_of, stage
from tests.support.scripted import call, calls, fail, raw_call, say

SEEDS = int(os.environ.get("ARBITRARY_RUNS", "30"))
ROUNDS, STEPS = 6, 8


def graph(dice):
    names = [f"s{n}" for n in range(dice.randint(1, 5))]
    stages = []
    for index, name in enumerate(names):
        onward = names[index + 1 :]
        forward = dice.sample(onward, dice.randint(1, len(onward))) if onward and dice.random() < 0.9 else []
        back = dice.sample(names[: index + 1], dice.randint(0, 1)) if forward else []
        routes = [
            *({"to": to, "gate": True} for to in forward),
            *({"to": to, "gate": dice.random() < 0.5} for to in back),
        ]
        gates = {"checks": [f"check {name} {n}" for n in range(dice.choice([0, 1, 2]))]}
        gates |= {gate: dice.random() < 0.4 for gate in ("review", "approve")}
        stages.append(stage(name, *routes, **gates, **({"output": {"n": "integer"}} if dice.random() < 0.3 else {})))
    return stages


class World:
    """Every report has a unique summary, by which the judge knows what was checked, reviewed and signed for it."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.stages = {each["id"]: each for each in graph(self.dice)}
        self.end_conditions = "The end conditions." if self.dice.random() < 0.4 else None
        self.reports = {}
        self.latest = None
        self.earned = set()

    def step(self, seen):
        return self.review(seen) if role_of(seen) == "reviewer" else self.act()

    def act(self):
        dice, self.latest = self.dice, None
        others = [
            lambda: call("list_files"),
            lambda: call(VERDICT, status="pass"),
            lambda: raw_call("report_workflow_stage", "{"),
            lambda: call("deactivate_workflow", reason="Bored."),
            lambda: call("activate_workflow", name="job"),
            lambda: call("ask_user", question="May I skip it?"),
        ]
        if dice.random() < 0.15:
            return dice.choice([say("[Handrail] The workflow job is done."), say(""), fail(400)][: dice.choice([2, 3])])
        return calls(
            *(self.report() if dice.random() < 0.8 else dice.choice(others)() for _ in range(dice.randint(1, 2)))
        )

    def report(self):
        summary, output = f"report-{len(self.reports)}.", self.dice.choice([{"n": 1}, {"n": 1}, {"n": "x"}, {}])
        self.reports[summary] = output
        self.latest = self.latest or summary
        return report(summary, self.dice.choice([None, None, None, "nowhere", *self.stages]), output=output)

    def review(self, seen):
        roll = self.dice.random()
        if roll < 0.55:
            summary = re.search(r"## The agent's report\n> (report-\d+\.)", seen.text)[1]
            self.earned |= {(summary, "review"), (summary, "final" if "The end conditions." in seen.text else "")}
            return passes() if roll < 0.45 else call(VERDICT, status="complete")
        return rejects("No.") if roll < 0.8 else self.dice.choice([say("pass"), call(VERDICT, status="ok"), fail(400)])

    async def check(self, command, access, **_):
        exit_code = self.dice.choice([0, 0, 0, 0, 1, None])
        if exit_code == 0:
            self.earned.add((self.latest, command))
        return ShellResult(exit_code=exit_code, output="", timed_out=exit_code is None)

    def sign(self, request):
        approve = self.dice.random() < (0.7 if request.kind == "approval" else 0.3)
        if approve and request.kind == "approval":
            self.earned.add((request.detail.split()[0], "approve"))
        return approve

    def judge(self, snapshot):
        path = [visit.stage for visit in snapshot.history] + [snapshot.stage.id if snapshot.stage else None]
        assert path[0] == "s0" and (path[-1] is None) == (snapshot.status == "done")
        assert len({visit.summary for visit in snapshot.history}) == len(snapshot.history) <= STEPS
        for visit, to in zip(snapshot.history, path[1:], strict=True):
            rules = self.stages[visit.stage]
            routes = {route["to"]: route["gate"] for route in rules["next"]} or {None: True}
            assert to in routes
            if routes[to]:
                owed = [*rules["checks"], *(gate for gate in ("review", "approve") if rules[gate])]
                owed += ["final"] if to is None and self.end_conditions else []
                assert {(visit.summary, gate) for gate in owed} <= self.earned
                assert "output" not in rules or self.reports[visit.summary] == {"n": 1}


async def test_no_run_is_done_unearned_and_every_run_stops(rig, monkeypatch):
    endings = []
    for seed in range(SEEDS):
        world = World(seed)
        monkeypatch.setattr(Shell, "run", world.check)
        limits = {"max_stage_rounds": ROUNDS, "budget": {"steps": STEPS}, "end_conditions": world.end_conditions}
        rig.workflow(*world.stages.values(), review_mode="readonly", **limits)
        rig.model.script, rig.model.requests = world.step, []
        snapshot = await rig.start(conversation=f"seed-{seed}")
        while snapshot.requests:
            request = snapshot.requests[0]
            snapshot = await rig.answer(snapshot, None if request.kind == "question" else world.sign(request), "Hm.")
        assert snapshot.status in ("done", "stopped", "failed"), seed
        world.judge(snapshot)
        replies = [event for event in await rig.events("reply", f"seed-{seed}") if event.data["thread"] == "main"]
        assert len(replies) <= ROUNDS * STEPS + 1 or snapshot.reason == "cancelled", seed
        assert not rig.model.refused, seed
        endings.append(snapshot.reason or "done")
    assert {"done", "max_rounds", "error"} <= set(endings)
