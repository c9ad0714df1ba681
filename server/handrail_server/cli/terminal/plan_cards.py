"""A plan's cards as lines in a terminal."""

import json
from itertools import groupby

from rich.console import Console

from handrail.authoring.planning.plan import Candidate, Plan, Plans
from handrail_server.cli.terminal.console import plain, say


def print_offer(console: Console, plans: Plans) -> None:
    """In a chat: the latest plan, if it waits for a choice."""
    if plans.latest and plans.latest.plan.status == "ready":
        print_cards(console, plans.latest.plan)
        console.print(f"/choose NUMBER runs one. This is plan {plans.latest.id}.", style="dim", soft_wrap=True)


def print_cards(console: Console, plan: Plan) -> None:
    if plan.earlier:
        console.print(plain(f"In place of run {plan.earlier.run_id} of {plan.earlier.workflow}, whose record stays."))
    for card in plan.candidates:
        marks = {"recommended": card.id == plan.recommended, "edited": card.edited, "has errors": not card.ok}
        notes = ", ".join(mark for mark, applies in marks.items() if applies)
        heading = f"\n{card.id.removeprefix('c')}. {card.title}{f' ({notes})' if notes else ''}"
        say(console, heading, "bold")
        say(console, f"   {card.reason}")
        for label, text in _rows(card):
            if text:
                say(console, f"   {label:<9}{text}")
    console.print()


def _rows(card: Candidate) -> list[tuple[str, str]]:
    runs = [(beside, [it.name for it in steps]) for beside, steps in groupby(card.steps, lambda it: it.parallel)]
    steps = " → ".join(f"({' | '.join(names)})" if beside else " → ".join(names) for beside, names in runs)
    cost = f"about {card.cost.calls} model calls, {card.cost.tokens:,} tokens"
    differs = card.differs.model_dump() if card.differs else {}
    return [
        ("Based on", card.based_on or "your agents"),
        ("Steps", steps),
        ("Roles", ", ".join(card.roles)),
        ("Sources", ", ".join(card.sources)),
        ("Cost", cost + ("" if card.cost.usd is None else f", ${card.cost.usd:g}")),
        *(("Input", f"{name} = {json.dumps(value, ensure_ascii=False)}") for name, value in card.inputs.items()),
        ("Missing", ", ".join(card.missing_inputs)),
        *(("Risk", risk) for risk in card.risks),
        *((how.capitalize(), ", ".join(names)) for how, names in differs.items()),
        ("Changed", "none of the stages" if differs and not any(differs.values()) else ""),
    ]
