"""Seeded random workflows of every kind, with random agents, commands, people, crashes and stops.

The judge keeps its own record of what commands, reviewers and people really did, and holds the public events to it.
"""

import asyncio
import os
import random
import re
import shutil
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import is_dataclass

from handrail.base.errors import UsageError
from handrail.insight.replay.rules import replay
from handrail.run.refusal import Refusal
from handrail.run.trail import Trail
from handrail.runtime.commands import Activate, Amend, GiveFeedback, Interrupt, Respond, Resume, Show
from handrail.runtime.revisions import preview_feedback
from handrail.runtime.state import Watcher
from handrail.tools.shell import Shell, ShellResult
from tests.support.arbitrary_graphs import KINDS, Graphs
from tests.support.engine import stage_of
from tests.support.rig import passes, rejects, report, workflow_text
from tests.support.scripted import call, fail, say

SEEDS = int(os.environ.get("ARBITRARY_RUNS", "40"))
STEPS, RESUMES = 40, 3


class World(Watcher):
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.graphs = Graphs(self.dice)
        self.earned = Counter()
        """How often each stage's check, review, approval and command really went through."""
        self.unclear = set()
        """The keys of commands that may have had their effect, and that nobody has said to try again."""
        self.repeated = []
        self.crash_at, self.work = 0, None

    def step(self, seen):
        roll, name = self.dice.random(), stage_of(seen)
        if name == "reviewer":
            if roll < 0.75:
                self.earned["review"] += 1
                return passes()
            return rejects("No.") if roll < 0.95 else fail(400)
        if roll < 0.12:
            return self.dice.choice([say("Done!"), call("list_files"), call("ask_user", question="Why?"), fail(400)])
        return report(to=self.dice.choice([None, *re.findall(r"^- (s\d+)", seen.text, re.MULTILINE)[-2:]]))

    async def shell(self, command, access, **_):
        what, name = command.split()
        key = access.variables.get("IDEMPOTENCY_KEY")
        if what == "effect" and not self.graphs.stages[name].get("idempotent"):
            self.repeated += [key] * (key in self.unclear)
            self.unclear.add(key)
        await asyncio.sleep(self.dice.choice([0, 0, 0.01]))
        exit_code = self.dice.choice([0, 0, 0, 0, 0, 0, 1, None])
        self.earned[what, name] += exit_code == 0
        if exit_code == 1:
            self.unclear.discard(key)
        return ShellResult(exit_code=exit_code, output="", timed_out=exit_code is None)

    def answer(self, request):
        if request.kind == "question":
            text = self.dice.choice(request.options or ["Because."])
            self.earned["effect", request.stage] += text == "done"
            if text == "retry":
                self.unclear.discard(re.search(r"\(key (\S+)\)", request.prompt)[1])
            return Respond(request_id=request.id, text=text)
        approve = self.dice.random() < 0.85
        self.earned["approve", request.stage] += approve
        return Respond(request_id=request.id, approve=approve, fields={"n": 1} if "n" in request.fields else {})

    def on_events(self, state, events):
        if self.work and events and events[0].seq <= self.crash_at <= events[-1].seq:
            self.work.cancel()

    def judge(self, snapshot, events):
        assert self.repeated == [] and "fault of its own" not in str(events)
        visits, owed, due, inner = {}, Counter(), {}, defaultdict(set)
        for data in (event.data for event in events if event.type == "workflow_progress"):
            if data["step"] == "entered":
                visits[data["visit"]] = scope = data["scope"]
                assert data["stage"] in self.landings(due.pop(scope, data["stage"]))
            elif data["step"] == "finished":
                scope, rules = visits.pop(data["visit"]), self.graphs.stages[data["stage"]]
                assert data["route"] in self.routes(rules, data["status"])
                due[scope] = data["route"]
                if None in self.landings(data["route"]):
                    inner[scope.rpartition("/")[2].partition(".")[0]].add(scope)
                if data["status"] == "done":
                    owed.update(self.gates(rules))
                    assert len(inner[data["visit"]]) >= self.tracks_needed(rules)
            elif data["step"] == "cancelled":
                del visits[data["visit"]]
        assert owed <= self.earned
        assert (snapshot.status == "done") == (not visits) and len(snapshot.history) <= (STEPS + 1) * (RESUMES + 1)

    def landings(self, name):
        """Where a route leads, past the stages whose `if` is false."""
        while name and self.graphs.stages[name].get("if") == "input.task == 'other'":
            rules = self.graphs.stages[name]
            name = rules.get("default") or next(iter(rules.get("next", ())), None)
        return [name]

    def routes(self, rules, status):
        if status == "rejected":
            return [rules["reject_to"]]
        if status == "failed":
            return [rules["on_error"].removeprefix("goto:")]
        assert status == "done" or rules["on_error"] == "skip"
        if "cases" in rules:
            return [rules["cases"][0]["to"] if rules["cases"][0]["if"] == "true" else rules["default"]]
        return rules.get("next") or [None]

    def gates(self, rules):
        kind, name = rules.get("kind"), rules["id"]
        assert rules.get("until") != "input.task == ''" and rules.get("args") != {"path": "gone"}
        yield from [("check", name)] * len(rules.get("checks", ()))
        yield from ["review"] * bool(kind == "review" or rules.get("review"))
        yield from [("approve", name)] * bool(kind == "human" or rules.get("approve") or rules.get("confirm"))
        yield from [("effect", name)] * (kind == "command")

    def tracks_needed(self, rules):
        if "branches" in rules:
            return {"all": len(rules["branches"]), "any": 1, "none": 0, 2: 2}[rules["join"]]
        return 2 if "body" in rules else 1 if "workflow" in rules else 0


def prepare(rig, monkeypatch, seed):
    world = World(seed)
    monkeypatch.setattr(Shell, "run", world.shell)
    shutil.rmtree(rig.workspace / ".handrail", ignore_errors=True)
    for file, stages in world.graphs.files.items():
        rig.workflow(*stages, name=file, review_mode="readonly", max_stage_rounds=6, budget={"steps": STEPS})
    rig.model.script, rig.model.requests = world.step, []
    return world


def laid_out(value):
    """A run's whole state, in a form that can be compared."""
    if is_dataclass(value):
        return laid_out(vars(value))
    if isinstance(value, dict):
        return {key: laid_out(it) for key, it in value.items()}
    return [laid_out(it) for it in value] if isinstance(value, Trail | tuple) else value


async def play(handrail, world, name, command=None):
    """Until it ends for good, with a crash or an interruption now and then."""
    command, resumes = command or Activate(name="job", task="Do it."), 0
    for _ in range(400):
        async with handrail.hold(name, world) as held:
            if command:
                await held.handle(command)
            world.crash_at = held.state.seq + world.dice.randint(1, 60)
            work = world.work = asyncio.create_task(held.work())
            await asyncio.wait([work], timeout=60)
            world.work = None
        read = await handrail.read(name)
        snapshot = read.snapshot(busy=False)
        assert snapshot == held.state.snapshot(busy=False) and laid_out(read.runs.all) == laid_out(held.state.runs.all)
        if work.cancelled():
            command = Interrupt() if world.dice.random() < 0.2 else None
        elif work.result() or snapshot.wake_at:
            # The timer might end the stage that asks, so let it go first.
            await asyncio.sleep(0.01)
            command = None
        elif snapshot.requests:
            command = world.answer(world.dice.choice(snapshot.requests))
        elif snapshot.status in ("stopped", "failed") and resumes < RESUMES:
            command, resumes = Resume(), resumes + 1
        else:
            assert snapshot.status in ("done", "stopped", "failed") and not held.state.in_turn
            return snapshot
    raise AssertionError("The run does not end.")


async def test_no_stage_is_passed_unearned_no_effect_is_repeated_and_every_run_ends(rig, monkeypatch):
    (rig.workspace / "here").touch()
    endings, kinds = set(), set()
    for seed in range(SEEDS):
        print("seed", seed)
        world, name = prepare(rig, monkeypatch, seed), f"seed-{seed}"
        async with rig.open() as handrail:
            await handrail.create(rig.workspace, name)
            snapshot = await play(handrail, world, name)
            world.judge(snapshot, await handrail.events(name))
            assert replay(await handrail.store.events(name)).difference is None
        assert not rig.model.refused
        endings.add(snapshot.status)
        kinds |= {world.graphs.stages[visit.stage].get("kind", "chat") for visit in snapshot.history}
    assert {"done", "failed"} <= endings and kinds == set(KINDS)


async def test_feedback_on_any_visit_reuses_what_it_said_it_would_and_the_revision_ends(rig, monkeypatch):
    (rig.workspace / "here").touch()
    revisions = 0
    for seed in range(SEEDS // 4):
        print("seed", seed)
        world, name = prepare(rig, monkeypatch, seed), f"seed-{seed}"
        async with rig.open() as handrail:
            await handrail.create(rig.workspace, name)
            snapshot = await play(handrail, world, name)
            for turn in range(2 * bool(snapshot.history)):
                visit = world.dice.choice(snapshot.history).visit
                given = GiveFeedback(stage=visit, text=f"Again {turn}.", repeat_effects=True)
                try:
                    rework = preview_feedback((await handrail.read(name)).runs, given)
                except UsageError as error:
                    assert error.code in ("cancelled", "reads_no_feedback")
                    continue
                snapshot, revisions = await play(handrail, world, name, given), revisions + 1
                assert visit in [it.visit for it in rework.redo]
                listed, redone = [it.visit for it in rework.reuse], {it.stage for it in rework.redo}
                kept = [it for it in snapshot.history if it.reused]
                assert [it.visit for it in kept if it.visit in listed or it.stage not in redone] == listed
                if not snapshot.history:
                    break
            assert "fault of its own" not in str(await handrail.events(name))
            assert replay(await handrail.store.events(name)).difference is None
    assert revisions > SEEDS // 4


async def test_a_run_that_is_amended_midway_ends_and_replays_alike(rig, monkeypatch):
    (rig.workspace / "here").touch()
    amended = 0
    for seed in range(SEEDS // 4):
        print("seed", seed)
        world, name = prepare(rig, monkeypatch, seed), f"seed-{seed}"
        renamed = [it | {"name": f"New {it['id']}"} for it in world.graphs.files["job"]]
        async with rig.open() as handrail:
            await handrail.create(rig.workspace, name)
            async with handrail.hold(name, world) as held:
                await held.handle(Activate(name="job", task="Do it."))
                world.crash_at, world.work = (
                    held.state.seq + world.dice.randint(1, 20),
                    asyncio.create_task(held.work()),
                )
                await asyncio.wait([world.work])
                world.work = None
                with suppress(Refusal):
                    await held.handle(
                        Amend(source=workflow_text(renamed, review_mode="readonly", budget={"steps": STEPS}))
                    )
                    amended += 1
            await play(handrail, world, name, Show(what="status"))
            assert replay(await handrail.store.events(name)).difference is None
    assert amended > SEEDS // 12
