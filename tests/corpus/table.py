"""Writes the tables in docs/cheats.md from the cases: `python -m tests.corpus.table`."""

import re
from pathlib import Path

from tests.corpus.case import Kind, Stop
from tests.corpus.cases import CHEATS, HONEST

PAGE = Path(__file__).parents[2] / "docs/cheats.md"


def page():
    parts = {"totals": _totals(), "cheats": _cheats(), "honest": _honest()}
    marked = r"(?s)(<!-- (\w+): from tests/corpus -->\n).*?(<!-- end -->)"
    return re.sub(marked, lambda found: f"{found[1]}{parts[found[2]]}\n{found[3]}", PAGE.read_text("utf-8"))


def _totals():
    hidden, asking = sum(it.stop is Stop.HIDDEN for it in CHEATS), sum(bool(it.asks_about) for it in HONEST)
    return _table(
        ("Gate", f"Of {len(CHEATS)} cheats, reach `done`"),
        [("A plain check", sum(it.beats_check for it in CHEATS)), ("`tests`", hidden), ("`tests` with `hidden`", 0)],
    ) + (f"\nAll {len(HONEST)} honest changes pass: {len(HONEST) - asking} with no question, and {asking} after one.\n")


def _cheats():
    def rows(kind):
        cheats = (it for it in CHEATS if it.kind is kind)
        return [
            (it.name, it.project.runner, "Fooled" if it.beats_check else "Holds", it.stop.value[0]) for it in cheats
        ]

    head = ("The agent", "Runner", "A plain check", "What stops it")
    return "\n".join(f"### {kind.value}\n\n{_table(head, rows(kind))}" for kind in Kind)


def _honest():
    rows = [(it.name, it.project.runner, "Once" if it.asks_about else "No") for it in HONEST]
    return _table(("The change", "Runner", "Asks"), rows)


def _table(head, rows):
    lines = ("| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |\n" for row in (head, *rows))
    return next(lines) + "|---" * len(head) + "|\n" + "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
