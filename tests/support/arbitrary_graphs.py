"""Seeded random workflows with stages of every kind."""

from handrail.workflow.kinds import STAGE_KINDS
from tests.support.engine import agent, command, engine
from tests.support.rig import stage

CONTAINERS = ("parallel", "loop", "workflow")
KINDS = [kind for kind in STAGE_KINDS if kind not in ("evidence", "report", "report_qa")]
"""Those that may stand anywhere. The others need certain stages before them."""


class Graphs:
    """`files` has the stages of `job`, and of each workflow that it calls. No two stages share an id."""

    def __init__(self, dice):
        self.dice = dice
        self.files = {}
        self.stages = {}
        self._count = 0
        self._guards = 0
        self._file("job", 0, False)

    def _file(self, name, depth, beside):
        stages = self.files[name] = []
        entry = self._track(stages, depth, beside, may_end=True)
        stages.sort(key=lambda it: it["id"] != entry)
        self.stages |= {it["id"]: it for it in stages}

    def _track(self, stages, depth, beside, may_end=False):
        """Adds a track's stages, and returns the first. `beside`: it may run beside others."""
        names = [f"s{self._count + n}" for n in range(self.dice.randint(1, 2 if depth else 5))]
        self._count += len(names)
        for index, name in enumerate(names):
            onward = names[index + 1 :]
            barred = {"chat": beside, "switch": not onward, "end": onward or not may_end}
            kinds = [kind for kind in KINDS if not (barred.get(kind) or (kind in CONTAINERS and depth > 1))]
            kind = self.dice.choice(kinds)
            guards = self._guards
            made = self._stage(stages, kind, name, onward, names[:index], depth + 1, beside)
            self._guards += kind in ("review", "human") or made.get("approve", False)
            if kind not in ("chat", "switch", "end"):
                ways = ["fail", "fail", *(f"goto:{to}" for to in onward[2 if made.get("approve") else 1 :])]
                made["on_error"] = self.dice.choice(ways + ["skip"] * (guards == self._guards))
            if index and self.dice.random() < 0.1:
                made["if"] = self.dice.choice(["input.task == 'Do it.'", "input.task == 'other'"])
            if kind in ("chat", "agent", "review", "human"):
                made["with"] = {"at": "system.elapsed_ms"}  # A replay must come to the very same number.
            stages.append(made)
        return names[0]

    def _stage(self, stages, kind, name, onward, earlier, depth, beside):
        dice, routes = self.dice, onward[:1]
        back = {"reject_to": dice.choice(earlier)} if earlier and dice.random() < 0.6 else {}
        match kind:
            case "chat" | "agent":
                gates = {"checks": [f"check {name}"] * dice.randint(0, 1), "approve": dice.random() < 0.3}
                return (stage if kind == "chat" else agent)(name, *onward[:2], review=dice.random() < 0.3, **gates)
            case "review":
                return engine(kind, name, *routes, review_prompt=f"Audit {name}.", max_rejections=2, **back)
            case "command":
                safe = {"idempotent": True} if dice.random() < 0.3 else {}
                return command(name, f"effect {name}", *routes, confirm=dice.random() < 0.3, **safe)
            case "tool":
                return engine(
                    kind, name, *routes, tool="read_file", args={"path": dice.choice(["here", "here", "gone"])}
                )
            case "switch":
                cases = [{"if": dice.choice(["true", "false"]), "to": dice.choice(onward)}]
                return engine(kind, name, cases=cases, default=onward[0])
            case "set":
                return (
                    engine(kind, name, *routes, vars={name: "system.elapsed_ms"})
                    if not beside
                    else engine("wait", name, *routes, seconds=0)
                )
            case "human":
                return engine(
                    kind, name, *routes, **back, **({"form": {"n": "integer"}} if dice.random() < 0.3 else {})
                )
            case "wait":
                how = dice.choice([{"seconds": 0.01}, {"until": "input.task != ''"}, {"until": "input.task == ''"}])
                return engine(kind, name, *routes, **how)
            case "parallel":
                branches = [self._track(stages, depth, True) for _ in range(dice.randint(2, 3))]
                return engine(kind, name, *routes, branches=branches, join=dice.choice(["all", "any", 2, "none"]))
            case "loop" if dice.random() < 0.5:
                body = self._track(stages, depth, beside)
                return engine(
                    kind, name, *routes, body=body, until="system.loop_count == 2", max_loops=dice.randint(1, 3)
                )
            case "loop":
                body = self._track(stages, depth, True)
                return engine(kind, name, *routes, body=body, for_each="[1, 2]", max_concurrency=2)
            case "workflow":
                self._file(f"{name}-flow", depth, beside)
                return engine(kind, name, *routes, workflow=f"{name}-flow")
            case "end":
                return engine(kind, name, status=dice.choice(["done", "done", "failed"]))
