"""`handrail replay`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from handrail_server.cli.options import IdArgument, JsonOption
from handrail_server.cli.running import command, open_handrail
from handrail_server.cli.terminal.console import out, print_json, say

if TYPE_CHECKING:
    from handrail.insight.replay.rules import Replayed
    from handrail.insight.replay.shadow import Compared, Result, Shadowed

_LACKED = {"stage": "a stage's effect", "check": "a check", "call": "an agent's call", "answer": "an answer"}


@command
async def replay(
    id: IdArgument,
    stage: Annotated[
        str | None, typer.Option("--stage", metavar="S", help="Redo this stage or visit with a real model.")
    ] = None,
    against: Annotated[
        str | None, typer.Option("--against", metavar="NAME@N", help="Shadow-run this version, with real models.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Put a recorded run through today's rules, and name the first difference."""
    from handrail.insight.replay.replaying import replay
    from handrail.insight.replay.rules import Replayed

    async with open_handrail() as handrail:
        found = await replay(handrail, id, stage=stage, against=against)
    if as_json:
        print_json(found)
    elif isinstance(found, Replayed):
        _print_replayed(found)
    else:
        _print_shadowed(found, whole=stage is None)
    raise typer.Exit(0 if found.same else 1)


def _print_replayed(found: "Replayed") -> None:
    if (it := found.difference) is None:
        say(out, f"Same: today's rules agree with all {found.checked:,} run events.", "green")
        return
    say(out, f"Different at event {it.seq}, in run {it.run_id}" + (f", stage {it.stage}." if it.stage else "."), "red")
    say(out, f"  recorded: {_event(it.recorded) if it.recorded else 'no such move'}")
    say(
        out,
        f"  today:    {_event(it.today) if it.today else f'refused. {it.refusal}' if it.refusal else 'no such move'}",
    )


def _print_shadowed(found: "Shadowed", *, whole: bool) -> None:
    say(out, "Same." if found.same else "Different.", "green" if found.same else "red")
    for label, side in (("recorded:", found.recorded), ("shadow:  ", found.shadow)):
        if whole or not side.path:
            path = f"{' → '.join(side.path)}, then " if side.path else ""
            say(out, f"  {label} {path}{side.status}. {side.detail or ''}".rstrip())
    for compared in found.stages:
        if not (whole and compared.same):
            _print_stage(compared)
    for it in found.missing:
        say(out, f"Not in the record, so not performed ({_LACKED[it.kind]}): {it.what}{_data(it.arguments)}", "yellow")
    cost = f", ${found.usage.cost:.4f}" if found.usage.cost else ""
    say(out, f"The shadow used {found.usage.tokens:,} tokens{cost}.", "dim")


def _print_stage(compared: "Compared") -> None:
    say(out, compared.stage, "bold")
    say(out, f"  recorded: {_result(compared.recorded)}")
    say(out, f"  shadow:   {_result(compared.shadow)}")


def _result(result: "Result | None") -> str:
    if result is None:
        return "no finished visit"
    text = f"{result.status} → {result.route or 'the end'}. {result.summary}{_data(result.output)}"
    return text.replace("\n", "\n" + " " * 12)


def _event(event: dict[str, Any]) -> str:
    return f"{event['type']}{_data({name: it for name, it in event.items() if name != 'type'})}"


def _data(data: dict[str, Any]) -> str:
    return f" {json.dumps(data, ensure_ascii=False)}" if data else ""
