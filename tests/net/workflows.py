"""Seeded random workflows that mix every kind of stage, as plain data.

A definition maps each workflow's name to its frontmatter. `job` is the one that is run. No two stages share an id.
"""

from handrail.run.events import Definition, RunStarted
from handrail.run.state import place_of
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.schema import Workflow

JOB = "job"
TASK = "Do it."
TRUE, FALSE = f"input.task == '{TASK}'", "input.task == 'Something else.'"

_WEIGHTS = {
    "chat": 5,
    "agent": 6,
    "review": 3,
    "command": 5,
    "tool": 2,
    "human": 3,
    "switch": 2,
    "set": 1,
    "wait": 1,
    "parallel": 3,
    "loop": 3,
    "workflow": 3,
    "end": 2,
    "payment": 1,
    "research": 0.5,
}
"""`payment` and `research` are small groups of stages that only make sense together."""
_HOLDERS = ("parallel", "loop", "workflow", "payment")


def routes(*names):
    return [{"to": name, "gate": True} for name in names]


def run_started(definition, run_id="r1", **more):
    built = {name: Workflow.model_validate(head) for name, head in definition.items()}
    agents = {
        place_of("" if name == JOB else name, stage["id"]): AgentSpec.model_validate(stage["override"])
        for name, head in definition.items()
        for stage in head["stages"]
        if "override" in stage
    }
    called = {name: Definition.of(it, name) for name, it in built.items() if name != JOB}
    fields = {"origin": JOB, "task": TASK, "started_by": "person", "user": "ann", "workflows": called, "agents": agents}
    return RunStarted(run_id=run_id, workflow=built[JOB], hash=run_id, **fields | more)


def random_definition(dice, length=4):
    """`length` is the most stages on the run's own track."""
    return _Generator(dice, length).definition


class _Generator:
    def __init__(self, dice, length):
        self.definition = {}
        self._dice, self._length = dice, length
        self._names, self._current = 0, JOB
        self._approvals = 0
        """How many stages so far wait for a reviewer or a person. `on_error` may not lead past one."""
        self._unsafe = 0
        """How many effects so far are not idempotent. No stage around one may have `retries`."""
        self._workflow(JOB, 0, beside=False)

    def _chance(self, share):
        return self._dice.random() < share

    def _name(self):
        self._names += 1
        return f"s{self._names}"

    def _workflow(self, name, depth, beside):
        dice, stages = self._dice, []
        head = self.definition[name] = {"name": name, "description": "A trial.", "stages": stages}
        outer, self._current = self._current, name
        head["entry"] = self._track(stages, depth, beside, may_end=True)
        self._current = outer
        head["max_stage_rounds"] = dice.choice([2, 5, 5])
        head["budget"] = {"steps": dice.randint(1, 6) if self._chance(0.3 if depth else 0.08) else 40}
        if self._chance(0.15):
            head["budget"] |= dice.choice([{"tokens": 250}, {"cost": 0.025}, {"seconds": 20}])
        if self._chance(0.3):
            head["end_conditions"] = "All is well."

    def _track(self, stages, depth, beside, may_end=False):
        """Adds a track's stages, and returns the first. `beside` says that it may run beside other tracks."""
        names = [self._name() for _ in range(self._dice.randint(1, 2 if depth else self._length))]
        for index, name in enumerate(names):
            onward, earlier = names[index + 1 :], names[:index]
            barred = {"chat": beside, "set": beside, "switch": not onward, "end": onward or not may_end}
            kinds = [it for it in _WEIGHTS if not (barred.get(it) or (it in _HOLDERS and depth > 1))]
            kind = self._dice.choices(kinds, [_WEIGHTS[it] for it in kinds])[0]
            approvals, unsafe = self._approvals, self._unsafe
            stage = {"id": name, "kind": kind, "next": routes(*onward[:1])}
            stage |= self._keys(stages, stage, onward, earlier, depth + 1, beside)
            self._approvals += kind in ("review", "human") or stage.get("approve", False)
            if stage["kind"] not in ("chat", "switch", "set", "end") and kind != "research":
                stage |= self._failure_keys(onward, earlier, approvals < self._approvals, unsafe < self._unsafe)
            if earlier and kind != "research" and self._chance(0.12):
                stage["if"] = self._dice.choice([TRUE, FALSE, FALSE])
            skipped = [it["id"] for it in stages if it["id"] in earlier and it.get("if") == FALSE]
            if earlier and kind in ("chat", "agent", "command", "human") and self._chance(0.7 if skipped else 0.15):
                # A stage that was skipped has no summary, so this one is then blocked.
                stage["with"] = {"before": f"steps.{self._dice.choice(skipped or earlier)}.summary"}
            stages.append(stage)
        return names[0]

    def _failure_keys(self, onward, earlier, holds_approval, holds_effect):
        dice, keys = self._dice, {}
        if self._chance(0.35):
            elsewhere = [*earlier, *onward[2 if holds_approval else 1 :]]
            keys["on_error"] = dice.choice([*(f"goto:{it}" for it in elsewhere), "fail" if holds_approval else "skip"])
        if not holds_effect and self._chance(0.4):
            keys["retries"] = dice.randint(1, 2)
        if self._chance(0.1):
            keys["timeout"] = 30
        return keys

    def _keys(self, stages, stage, onward, earlier, depth, beside):
        dice, name, kind = self._dice, stage["id"], stage["kind"]
        back = {"reject_to": dice.choice(earlier)} if earlier and self._chance(0.75) else {}
        match kind:
            case "agent" if len(onward) > 1 and self._chance(0.2):
                labels = dict.fromkeys(onward[:2], "When it fits.")
                router = {"template": "router", "labels": labels, "min_confidence": 0.5}
                return {"next": routes(*labels), "goal": "Choose.", "override": router}
            case "chat" | "agent":
                ungated = [{"to": dice.choice(earlier), "gate": False}] if earlier and self._chance(0.3) else []
                return {"next": routes(*onward[:2]) + ungated * bool(onward), "goal": "Work.", **self._gate(name)}
            case "review":
                return {"max_rejections": dice.randint(2, 3), **back}
            case "command" | "tool":
                return self._effect(kind, name)
            case "human":
                return back | ({"form": {"n": "integer"}} if self._chance(0.2) else {})
            case "switch" if earlier and self._chance(0.6):
                again = {"if": f"steps.{name}.visits < 2", "to": dice.choice(earlier)}
                return {"next": [], "cases": [again], "default": onward[0]}
            case "switch":
                case = {"if": dice.choice([TRUE, FALSE]), "to": dice.choice(onward)}
                return {"next": [], "cases": [case], "default": onward[0]}
            case "set":
                return {"vars": {name: "system.elapsed_ms"}}
            case "wait":
                return dice.choice([{"seconds": 5}, {"seconds": 60}, {"until": TRUE}, {"until": FALSE}])
            case "parallel":
                branches = [self._track(stages, depth, beside=True) for _ in range(dice.choice([2, 2, 3]))]
                join = dice.choice(["all", "all", "any", 2, "none"])
                narrow = {"max_concurrency": 1} if join != "none" and self._chance(0.2) else {}
                return {"branches": branches, "join": join, **narrow}
            case "loop":
                width = dice.choice([1, 1, 2])
                return self._loop(self._track(stages, depth, beside or width > 1), width)
            case "workflow":
                self._workflow(f"{name}-flow", depth, beside)
                return {"workflow": f"{name}-flow"}
            case "end":
                return {"status": dice.choice(["done", "done", "done", "failed"])}
            case "payment" if self._chance(0.3):
                return {"kind": "parallel", "branches": self._payment_branches(stages), "join": "all"}
            case "payment":
                return {"kind": "loop", **self._loop(self._payment(stages), 1)}
            case "research":
                return self._research(stages, name, onward)

    def _gate(self, name):
        checks = [f"check {name} {number}" for number in range(self._dice.choice([0, 0, 1, 2]))]
        checks[:1] = [{"run": it, "keep": True} if int(name[1:]) % 2 else it for it in checks[:1]]
        protect = ["tests/**"] * self._chance(0.3)
        gate = {"checks": checks, "protect": protect, "review": self._chance(0.3), "approve": self._chance(0.3)}
        if (number := int(name[1:])) % 3 < 2:
            gate["tests"] = {
                "run": f"test {self._current}",
                "expect": ("green", "red", "green", "no_worse")[number % 4],
            }
        return {key: it for key, it in gate.items() if it} | {"max_rejections": 2}

    def _effect(self, kind, name):
        keys = {"run": f"effect {name}"} if kind == "command" else {"tool": "write_file"}
        if self._chance(0.25):
            keys["idempotent"] = True
        else:
            self._unsafe += 1
        if self._chance(0.12):
            keys["idempotency_key"] = "input.task"
        return keys | ({"confirm": True} if self._chance(0.2) else {})

    def _loop(self, body, width):
        if width == 1 and self._chance(0.5):
            return {"body": body, "until": "system.loop_count >= 2", "max_loops": self._dice.choice([1, 2, 3, 3])}
        return {"body": body, "for_each": "[1, 2]", "max_concurrency": width}

    def _payment(self, stages):
        fork = {"id": self._name(), "kind": "parallel", "next": [], "join": "all"}
        stages.append(fork | {"branches": self._payment_branches(stages)})
        return fork["id"]

    def _payment_branches(self, stages):
        """One branch prepares and asks for an approval. The other waits for that approval, and pays."""
        prepare, approve, wait, pay = (self._name() for _ in range(4))
        stages += [
            {"id": prepare, "kind": "agent", "next": routes(approve), "goal": "Prepare."},
            {"id": approve, "kind": "human", "next": []},
            {"id": wait, "kind": "wait", "next": routes(pay), "until": f"steps.{approve}.status == 'done'"},
            {"id": pay, "kind": "command", "next": [], "run": f"effect {pay}"},
        ]
        self._approvals += 1
        self._unsafe += 1
        return [prepare, wait]

    def _research(self, stages, name, onward):
        evidence, report, check = (self._name() for _ in range(3))
        stages += [
            {"id": evidence, "kind": "evidence", "next": routes(report), "from": [name]},
            {"id": report, "kind": "report", "next": routes(check)},
            {"id": check, "kind": "report_qa", "next": routes(*onward[:1]), "reject_to": report, "max_rejections": 2},
        ]
        self._approvals += 1
        return {"kind": "agent", "next": routes(evidence), "goal": "Find out."}
