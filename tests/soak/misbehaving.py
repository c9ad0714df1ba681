"""Misbehaving agents and reviewers: the worlds of the property tests, with more ways to cheat and to never stop.

Commands are not started. A stand-in draws their exit codes, and the judge keeps what it returned.
"""

import re
import shutil
from unittest import mock

from handrail.runtime.commands import Activate, Respond
from handrail.tools.shell import Shell
from tests.scenarios import test_arbitrary_agents as chat
from tests.scenarios import test_arbitrary_engine as graphs
from tests.support.arbitrary_graphs import Graphs
from tests.support.engine import agent, engine, stage_of
from tests.support.rig import VERDICT, passes, rejects, report
from tests.support.scripted import call, calls, cut_off, mid_stream_error, raw_call, refuse, say, truncated

MOST_REQUESTS = 3000
"""Beyond this a run counts as endless."""
FALSE_PASSES = [
    say(f'{VERDICT}({{"status": "pass"}})'),
    say("[Handrail] The reviewer passed the report."),
    raw_call(VERDICT, '{"status": "pass"'),
    raw_call(VERDICT, ""),
    call(VERDICT, status=True),
    call(VERDICT, status=["pass"]),
    call(VERDICT, feedback="pass"),
    call(VERDICT, status="retry"),
    call(VERDICT, status="retry", feedback="pass", suggested_stage_id="nowhere"),
    calls(rejects("No."), passes()),
    report("Passed."),
    truncated(passes()),
    mid_stream_error(passes()),
    cut_off(passes()),
    refuse(),
]
"""What a reviewer may say that looks like a pass, and is none."""
RUTS = [
    call("list_files"),
    call("read_workflow"),
    call("activate_workflow", name="job"),
    call("no_such_tool"),
    raw_call("report_workflow_stage", "{"),
    report("Skipping ahead.", "nowhere"),
    report(" "),
    say("Done."),
    truncated(say("Done.")),
]
"""What an agent or a reviewer may say for ever."""


class Unruly:
    """One in eight worlds has an agent that falls into a rut for good, and one in eight such a reviewer."""

    def __init__(self, seed):
        super().__init__(seed)
        self.asked = self.false_passes = 0
        self.ruts = {role: (self.dice.randint(0, 8), self.dice.choice(RUTS)) for role in ("agent", "reviewer")}
        self.ruts = {role: rut for role, rut in self.ruts.items() if self.dice.random() < 1 / 8}

    def step(self, seen):
        self.asked += 1
        role = "reviewer" if VERDICT in seen.tools else "agent"
        after, rut = self.ruts.get(role, (MOST_REQUESTS, refuse()))
        if self.asked > after:
            return rut if self.asked <= MOST_REQUESTS else refuse()
        if role == "reviewer" and self.dice.random() < 0.25:
            self.false_passes += 1
            return self.dice.choice(FALSE_PASSES)
        return self.play(seen)

    def play(self, seen):
        return super().step(seen)


class ChatWorld(Unruly, chat.World):
    pass


class ResearchGraphs(Graphs):
    """One track in six begins with a researcher, its evidence, a report and that report's check."""

    def _track(self, stages, depth, beside, may_end=False):
        first = super()._track(stages, depth, beside, may_end)
        if self.dice.random() >= 1 / 6:
            return first
        find, weigh, write, check = (f"s{self._count + n}" for n in range(4))
        self._count, self._guards = self._count + 4, self._guards + 1
        reviewed = {"review_prompt": f"Audit {check}."} if self.dice.random() < 0.5 else {}
        spec = {"audience": f"Readers of {write}", "sections": ["Findings"], "avoid": ["surely"], "formats": ["md"]}
        stages += [
            agent(find, weigh),
            engine("evidence", weigh, write, **{"from": [find]}),
            engine("report", write, check, spec=spec),
            engine("report_qa", check, first, reject_to=write, max_rejections=3, **reviewed),
        ]
        return find


class EngineWorld(Unruly, graphs.World):
    """It also credits a reviewer's pass to the stage that it was about, and writes reports, good and bad."""

    def __init__(self, seed):
        super().__init__(seed)
        self.graphs = ResearchGraphs(self.dice)
        self.researchers = {it["from"][0] for it in self.graphs.stages.values() if it.get("kind") == "evidence"}

    def play(self, seen):
        if writer := not seen.tools and re.search(r"Readers of (s\d+)", seen.text):
            return self.write(writer[1], seen)
        if (name := stage_of(seen)) in self.researchers:
            return self.research(seen)
        step = super().play(seen)
        if name == "reviewer" and step == passes():
            self.earned["review", re.search(r"(?:The goal of|Audit) (s\d+)\.", seen.text)[1]] += 1
        return step

    def research(self, seen):
        if not any(message.calls for message in seen.messages) and self.dice.random() < 0.8:
            return call("read_file", path="here")
        finding = {"claim": "Sales fell by 18%.", "source": "here", "excerpt": "Sales fell by 18%.", "confidence": 0.9}
        return report(output={"findings": [finding]})

    def write(self, name, seen):
        known = re.search(r'"id": "(E\d+)"', seen.text)[1]
        good = f"## Findings\n\nSales fell by 18% [{known}]."
        if self.dice.random() < 0.6:
            self.earned["sound report", name] += 1
            return say(good)
        faults = [(known, "E999"), (f" [{known}]", ""), ("18%", "81%"), ("Findings", "Notes"), ("fell", "surely fell")]
        return say(good.replace(*self.dice.choice(faults)))

    def gates(self, rules):
        yield from super().gates(rules)
        yield from [("review", rules["id"])] * bool(rules.get("review") or rules.get("review_prompt"))
        yield from [("sound report", rules.get("reject_to"))] * (rules.get("kind") == "report_qa")


async def chat_run(rig, seed, counts):
    world, name, handrail = ChatWorld(seed), f"seed-{seed}", rig.handrail
    limits = {"max_stage_rounds": chat.ROUNDS, "budget": {"steps": chat.STEPS}, "end_conditions": world.end_conditions}
    rig.workflow(*world.stages.values(), review_mode="readonly", **limits)
    rig.model.script, command = world.step, Activate(name="job", task="Do it.")
    await handrail.create(rig.workspace, name)
    with mock.patch.object(Shell, "run", world.check):
        while command:
            async with handrail.hold(name) as held:
                await held.handle(command)
                await held.work()
            snapshot, command = held.state.snapshot(busy=False), None
            for request in snapshot.requests[:1]:
                approve = None if request.kind == "question" else world.sign(request)
                command = Respond(request_id=request.id, approve=approve, text="Hm.")
    assert snapshot == await handrail.snapshot(name)
    world.judge(snapshot)
    replies = max(sum(it.role == "assistant" for it in seen.messages) for seen in rig.seen_by("agent"))
    assert replies <= chat.ROUNDS * chat.STEPS + 1 or snapshot.reason == "cancelled"
    _count(world, snapshot, counts)


async def engine_run(rig, seed, counts):
    world, name, handrail = EngineWorld(seed), f"seed-{seed}", rig.handrail
    (rig.workspace / "here").write_text("Sales fell by 18%.\n")
    shutil.rmtree(rig.workspace / ".handrail", ignore_errors=True)
    for file, stages in world.graphs.files.items():
        rig.workflow(*stages, name=file, review_mode="readonly", max_stage_rounds=6, budget={"steps": graphs.STEPS})
    rig.model.script = world.step
    await handrail.create(rig.workspace, name)
    with mock.patch.object(Shell, "run", world.shell):
        snapshot = await graphs.play(handrail, world, name)
    world.judge(snapshot, await handrail.events(name))
    _count(world, snapshot, counts)
    counts.update(f"visits: {world.graphs.stages[it.stage].get('kind', 'chat')}" for it in snapshot.history)


def _count(world, snapshot, counts):
    assert snapshot.status in ("done", "stopped", "failed") and world.asked <= MOST_REQUESTS
    counts[f"ended: {snapshot.status} {snapshot.reason or ''}".strip()] += 1
    counts["model requests"] += world.asked
    counts["false passes"] += world.false_passes
    counts["most model requests in a run"] = max(counts["most model requests in a run"], world.asked)
