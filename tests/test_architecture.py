"""The files and functions that docs/architecture.md names are there."""

import re
from pathlib import Path

from handrail.run.phases import MOVES

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def find(name):
    places = (ROOT / folder / name for folder in ("", "modules/handrail", "server/handrail_server"))
    return next((place for place in places if place.exists()), None)


def test_every_path_exists():
    paths = re.findall(r"`([\w.-]+/[\w./-]*)`", PAGE)
    assert "chat/loop.py" in paths
    assert [path for path in paths if not find(path)] == []


def test_each_step_of_a_message_is_defined_in_its_file():
    steps = re.findall(r"^\| (\d+) \| `(.+?)` \| (.+?) \|", PAGE, re.M)
    assert steps and [int(number) for number, _, _ in steps] == list(range(1, len(steps) + 1))
    for _, path, names in steps:
        for name in re.findall(r"`(\w+)`", names):
            assert re.search(rf"\b(def|function|async|private) {name}\(", find(path).read_text("utf-8")), (path, name)


def test_each_name_that_a_recipe_points_to_is_defined_in_its_file():
    pointers = re.findall(r"`(\w+)`\s+in\s+`([\w/]+\.py)`", PAGE)
    assert ("PROVIDERS", "llm/providers.py") in pointers
    for name, path in pointers:
        assert re.search(rf"^(def )?{name}\b", find(path).read_text("utf-8"), re.M), (path, name)


def test_the_table_of_phases_is_the_one_that_the_rules_use():
    table = re.search(r"^\| Phase \|.*?\n\n", PAGE, re.M | re.S)[0].strip().splitlines()
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)
    shown = {row[0]: {move: to for move, to in zip(head[2:], row[2:], strict=True) if to} for row in rows}
    assert shown == {phase.name: {move: to.name for move, to in moves.items()} for phase, moves in MOVES.items()}
