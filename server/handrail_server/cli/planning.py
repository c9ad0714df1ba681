"""Planning from a terminal or a script, and a plan's cards as lines."""

import asyncio
import json
import shlex
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NoReturn

import typer

from handrail.authoring.library import Library
from handrail.authoring.planning import building
from handrail.authoring.planning.plan import (
    Candidate,
    Plan,
    Plans,
    PlanState,
    conversation_of,
    new_plan_id,
    no_such_plan,
)
from handrail.base.errors import HandrailError, NotFoundError, UsageError
from handrail.base.folders import own_folder
from handrail.runtime import commands
from handrail.runtime.handrail import Handrail, remove
from handrail.runtime.preconditions import check_plannable
from handrail.workflow.fields import FieldSpec
from handrail_server.cli import driving
from handrail_server.cli.scripting import Script, report
from handrail_server.cli.shared import RunOptions, open_handrail
from handrail_server.cli.terminal.console import err, is_interactive, out, plain, print_json, say, user_name
from handrail_server.cli.terminal.live import LiveView


def offer(
    options: RunOptions,
    task: str,
    plan_id: str | None,
    redirect: str | None,
    workspace: Path,
    inputs: dict[str, str],
    tests: str | None,
) -> None:
    async def made() -> Plan:
        async with driving.open_with_view(RunOptions(model=options.model), err) as (handrail, view):
            name = plan_id or await _ask(handrail, view, task, redirect, workspace)
            # One that a crash cut short is finished now.
            if (planned := await _find(handrail, name)).plan.status == "planning":
                await _work(handrail, view, planned.plan.conversation_id)
            return (await _find(handrail, name)).plan

    # The choice is read outside the event loop, where Ctrl-C interrupts it.
    plan, as_json = asyncio.run(made()), options.as_json
    if as_json:
        print_json(plan)
    elif plan.candidates:
        _print_cards(plan)
    if not plan.candidates:
        if plan_id and plan.detail:
            say(err, plan.detail, "red")
        raise typer.Exit(1)
    if as_json:
        return
    if plan.confirmed:
        out.print(f"{plan.confirmed} was confirmed. To see its run: handrail status {plan.conversation_id}")
    elif is_interactive() and (chosen := _choose(plan)):
        asyncio.run(confirm(options, plan.plan_id, chosen, inputs, tests))
    else:
        best = (plan.recommended or "").removeprefix("c")
        option = f" --tests {shlex.quote(tests)}" if tests else ""
        out.print(plain(f"To run one: handrail plan --id {plan.plan_id} --confirm {best}{option}"), soft_wrap=True)


async def confirm(
    options: RunOptions, plan_id: str, candidate: str, inputs: dict[str, str], tests: str | None
) -> NoReturn:
    async with driving.open_with_view(options, err) as (handrail, view):
        command = commands.Confirm(
            plan_id=plan_id, candidate=commands.candidate_id(candidate), tests=tests, user=user_name()
        )
        plan = (await _find(handrail, plan_id)).plan
        script = Script(handrail, view, plan.conversation_id)
        if plan.confirmed == command.candidate and plan.run_id:
            snapshot, later_run = await driving.snapshot_of_run(handrail, await handrail.read(script.id), plan.run_id)
            snapshot = snapshot if later_run else await script.retry(snapshot)
        else:
            snapshot = await script.go(await with_inputs(handrail, command, script.id, inputs))
        await report(handrail, snapshot, options)


async def with_inputs(
    handrail: Handrail, command: commands.Confirm, conversation: str, given: dict[str, str]
) -> commands.Confirm:
    """The command with the given inputs. On a terminal, the missing ones are asked for."""
    planned = (await handrail.read(conversation)).plans.get(command.plan_id)
    card = planned.option(command.candidate).card
    if planned.plan.status == "ready" and card.missing_inputs and is_interactive():
        from handrail_server.cli.terminal.asking import ask_inputs

        fields = {name: FieldSpec.model_validate(field) for name, field in card.missing_inputs.items()}
        given = await ask_inputs(card.name, fields, given)
    return command.model_copy(update={"plan_id": planned.id, "inputs": given})


async def save(plan_id: str, candidate: str, name: str, as_json: bool) -> None:
    async with open_handrail() as handrail:
        planned, home = await _find(handrail, plan_id), handrail.settings.home
        listing = await handrail.store.catalogue.find(planned.plan.conversation_id)
    library = Library(own_folder(home, listing.owner), listing.workspace)
    building.save(planned.option(commands.candidate_id(candidate)).blueprint, home / "pins", library, name, user_name())
    path = library.get(name).path
    if as_json:
        print_json({"name": name, "path": str(path)})
    else:
        say(out, f"Saved {name} in {path}")


async def _ask(handrail: Handrail, view: LiveView, task: str, redirect: str | None, workspace: Path) -> str:
    name = await (driving.conversation_to_change(handrail, redirect) if redirect else handrail.create(workspace))
    state = await handrail.read(name)
    plan_id, kind = new_plan_id(state.id), commands.Replan if redirect else commands.Plan
    command = kind(task=task.strip(), plan_id=plan_id, user=user_name())
    try:
        check_plannable(state, command, handrail.models.get())
    except UsageError:
        if not redirect:
            with suppress(HandrailError):
                await remove(handrail, state.id)
        raise
    err.print(f"Plan {plan_id}", style="dim")
    await handrail.post(state.id, command)
    await _work(handrail, view, state.id)
    return plan_id


async def _work(handrail: Handrail, view: LiveView, conversation: str) -> None:
    """Work on the conversation here or, if another process has it, watch that one."""
    state = await handrail.read(conversation)
    if await handrail.store.leases.is_held(conversation) and not await driving.is_served(handrail, state):
        await driving.follow(handrail, state, view)
    else:
        await driving.drive(handrail, conversation, None, view)


async def _find(handrail: Handrail, plan_id: str) -> PlanState:
    try:
        return (await handrail.read(conversation_of(plan_id))).plans.get(plan_id)
    except NotFoundError:
        raise no_such_plan(plan_id) from None


def _choose(plan: Plan) -> str | None:
    """Enter alone runs nothing: it may have been pressed while the plan was being made."""
    numbers = [card.id.removeprefix("c") for card in plan.candidates]
    with suppress(EOFError, KeyboardInterrupt):
        while line := input(f"Run which? ({', '.join(numbers)}; Enter for none) › ").strip():
            if line in numbers:
                return line
    return None


def print_offer(plans: Plans) -> None:
    """In a chat: the latest plan, if it waits for a choice."""
    if plans.latest and plans.latest.plan.status == "ready":
        _print_cards(plans.latest.plan)
        out.print(f"/choose NUMBER runs one. This is plan {plans.latest.id}.", style="dim", soft_wrap=True)


def _print_cards(plan: Plan) -> None:
    if plan.earlier:
        out.print(plain(f"In place of run {plan.earlier.run_id} of {plan.earlier.workflow}, whose record stays."))
    for card in plan.candidates:
        marks = {"recommended": card.id == plan.recommended, "edited": card.edited, "has errors": not card.ok}
        notes = ", ".join(mark for mark, applies in marks.items() if applies)
        heading = f"\n{card.id.removeprefix('c')}. {card.title}{f' ({notes})' if notes else ''}"
        say(out, heading, "bold")
        say(out, f"   {card.reason}")
        for label, text in _rows(card):
            if text:
                say(out, f"   {label:<9}{text}")
    out.print()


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
