"""Dry runs of random workflows, as public events. `test_recording.py` says how the stored ones were made."""

import gzip
import json
import random
from pathlib import Path
from unittest.mock import patch

from handrail.base.errors import HandrailError
from handrail.run.dry import DryRun
from handrail.run.fold import Runs
from handrail.run.stand_in import DryAnswer
from tests.net.workflows import random_definition, run_started

STORED = Path(__file__).with_name("events-0.1.0.jsonl.gz")
MOST_ANSWERS = 30


def stored_runs():
    return [json.loads(line) for line in gzip.decompress(STORED.read_bytes()).splitlines()]


def public_events(project, definition, answers):
    """Each as its time, its type and its data. An answer that is not taken ends the list."""
    logged, apply = [], Runs.apply
    with patch.object(Runs, "apply", lambda runs, event: (logged.append(event), apply(runs, event))):
        dry = DryRun(run_started(definition))
        for answer in answers:
            if not _takes(dry, answer):
                break
    shown = (project("c1", event).model_dump(mode="json") for event in logged)
    return [[it["at"], it["type"], it["data"]] for it in shown if it["type"] != "internal"]


def record(project, seeds):
    lines = []
    for seed in seeds:
        dice = random.Random(seed)
        definition = random_definition(dice, length=5)
        dry, answers = DryRun(run_started(definition)), []
        while (needs := dry.needs()) and len(answers) < MOST_ANSWERS:
            answer = _random_answer(dice, dice.choice(needs))
            answers += [answer] * _takes(dry, answer)
        events = public_events(project, definition, answers)
        lines.append(json.dumps({"seed": seed, "definition": definition, "answers": answers, "events": events}))
    STORED.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


def _takes(dry, answer):
    try:
        return dry.replay([DryAnswer(**answer)]) == 1
    except HandrailError:
        return False


def _random_answer(dice, need):
    route = dice.choice(need.routes).to if need.routes else None
    output = {name: it for name, it in {"n": 1, "findings": []}.items() if name in need.fields}
    if "label" in need.fields:
        output |= {"label": dice.choice(need.fields["label"].enum), "confidence": dice.choice([0.1, 1, 1])}
    action = need.actions[0] if dice.random() < 0.6 else dice.choice(need.actions)
    return {"visit": need.visit, "stage": need.stage, "action": action, "route": route, "output": output}
