"""Work with real effects, and its judges. Each effect is a sandboxed command that adds a line to a ledger.

The judges go by that ledger and by what the model was sent, never by Handrail's account of itself.
"""

import json
import re
from collections import Counter, defaultdict
from itertools import count, pairwise

from tests.support.engine import agent, command, engine, stage_of
from tests.support.rig import passes, report, stage
from tests.support.scripted import call, calls, say


class Agents:
    """A scripted model whose agents have two or three rounds of effects to each report.

    No two of its calls have the same tag, not even when a request comes again. So a tag twice in the ledger is
    Handrail's doing.
    """

    def __init__(self, rig, dice):
        self.rig, self.dice = rig, dice
        self._tags, self._rounds = count(), dice.randint(2, 3)
        self._threads = defaultdict(list)
        rig.model.script = self.step

    def step(self, seen):
        if (name := stage_of(seen)) == "reviewer":
            return passes()
        if "report_workflow_stage" not in seen.tools and name != "agent":
            return say("Nothing more.")
        self._threads[name, seen.messages[0].text].append(seen)
        if seen.messages[0].text.startswith("Message"):
            return say("Noted.") if seen.messages[-1].role == "tool" else self._effects()
        accepted = [n for n, it in enumerate(seen.messages) if it.role == "tool" and it.text.startswith("Accepted.")]
        if len(accepted) == 2 or "The goal of" not in seen.text:
            return say("Finished.")
        rounds = sum(it.role == "assistant" for it in seen.messages[max(accepted, default=0) :])
        return self._effects() if rounds < self._rounds else report()

    def _effects(self):
        tags = [f"tag-{next(self._tags)}." for _ in range(self.dice.randint(1, 2))]
        return calls(
            *(call("run_command", command=f"echo {tag} >> ledger; {self.lag()}; echo did {tag}") for tag in tags)
        )

    def lag(self):
        """The time in which an effect has happened, and Handrail can't know it yet."""
        return f"sleep 0.0{self.dice.randint(0, 5)}"

    def ledger(self):
        path = self.rig.workspace / "ledger"
        return Counter(path.read_text().splitlines() if path.exists() else [])

    def judge(self, counts):
        had, asked, confirmed, doubted = self.ledger(), set(), set(), set()
        for requests in self._threads.values():
            assert all(later.extends(earlier) for earlier, later in pairwise(requests)), "A model's history was lost."
            results = {it.ids[0]: it.text for it in requests[-1].messages if it.role == "tool"}
            for message in requests[-1].messages:
                for (name, arguments), id in zip(message.calls, message.ids, strict=False):
                    if name == "run_command":
                        asked.add(tag := re.search(r"tag-\d+\.", arguments["command"])[0])
                        confirmed |= {tag} if f"did {tag}" in results[id] else set()
                        doubted |= {tag} if "may already have happened" in results[id] else set()
        tags = {line for line in had if line.startswith("tag")}
        assert [tag for tag in tags if had[tag] > 1] == [], "An effect was repeated."
        assert confirmed <= tags <= confirmed | doubted, "An agent was told wrongly of an effect."
        counts["effects"] += had.total()
        counts["effects that an agent was told may have happened"] += len(doubted)


class ChatJob(Agents):
    """Two stages of the chat's own agent, with a check, reviews and a sign-off."""

    def __init__(self, rig, dice):
        super().__init__(rig, dice)
        rig.workflow(stage("a", "b", review=True), stage("b", review=True, approve=True, checks=["test -s ledger"]))

    def answer(self, request):
        assert (request["kind"], request["stage"]) == ("approval", "b"), request
        return {"approve": True}


class EngineJob(Agents):
    """Commands in branches and in a loop, beside an agent. Only `safe` may run again unasked, under the same key."""

    ONCE = ("first {}", "keyed {}", 'each {"n": 1}', 'each {"n": 2}', "confirmed {}", "last {}")

    def __init__(self, rig, dice):
        super().__init__(rig, dice)
        self.told = Counter()
        rig.workflow(
            self._effect("first", "fan"),
            engine("parallel", "fan", "confirmed", branches=["keyed", "safe", "items", "worker"]),
            self._effect("keyed", idempotency_key="input.task"),
            command("safe", f"echo safe $IDEMPOTENCY_KEY >> ledger; {self.lag()}", idempotent=True),
            engine("loop", "items", body="each", for_each="[1, 2]", max_concurrency=2),
            self._effect("each", with_={"n": "item"}),
            agent("worker", review=True),
            self._effect("confirmed", "last", confirm=True),
            self._effect("last"),
        )

    def _effect(self, name, *routes, **fields):
        return command(name, f'read -r given; echo "{name} $given" >> ledger; {self.lag()}', *routes, **fields)

    def answer(self, request):
        """Asked whether an effect happened, the person looks in the ledger."""
        if request["kind"] == "approval":
            return {"approve": True}
        assert request["options"] == ["done", "retry", "fail"] and request["stage"] != "safe", request
        text = "done" if self.ledger()[f"{request['stage']} {json.dumps(request['values'])}"] else "retry"
        self.told[request["id"]] = text
        return {"text": text}

    def judge(self, counts):
        super().judge(counts)
        had = self.ledger()
        [safe] = [line for line in had if line.startswith("safe")]
        assert {line: n for line, n in had.items() if line != safe and "tag" not in line} == dict.fromkeys(self.ONCE, 1)
        counts["idempotent effects run again under their key"] += had[safe] - 1
        counts.update(f"effects in doubt, answered with {text}" for text in self.told.values())
