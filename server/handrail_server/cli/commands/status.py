"""The commands that only look at runs: status, log, runs, metrics and replay."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from handrail.base.errors import UsageError
from handrail_server.cli import shared
from handrail_server.cli.commands.receipts import print_receipt
from handrail_server.cli.shared import Commands, argument, flag, open_handrail, open_library
from handrail_server.cli.terminal.console import out, print_json, say

if TYPE_CHECKING:
    from handrail.insight.replay.rules import Replayed
    from handrail.insight.replay.shadow import Result, Shadowed

_LACKED = {"stage": "a stage's effect", "check": "a check", "call": "an agent's call", "answer": "an answer"}

commands = Commands()


@commands.add
async def status(conversation: shared.Id, as_json: shared.Json = False) -> None:
    """Show where a run stands."""
    from handrail.runtime.progress import describe_artifacts
    from handrail_server.cli.driving import snapshot_of_run
    from handrail_server.cli.terminal.status import print_status

    async with open_handrail() as handrail:
        state = await handrail.read(await handrail.store.catalogue.resolve(conversation))
        snapshot, later_run = await snapshot_of_run(handrail, state, conversation)
        if as_json:
            print_json(snapshot)
            return
        shown = state.runs.all.get(snapshot.run_id or "")
        others = (run for run in state.runs.all.values() if shown and run.first_id != shown.first_id)
        if files := describe_artifacts(handrail.settings.home, others):
            say(out, files)
        await print_status(handrail, snapshot, later_run)


@commands.add
async def log(
    conversation: shared.Id,
    full: Annotated[bool, flag("--full", "Unfold tool calls, briefs and what reviewers got.")] = False,
    follow: Annotated[bool, flag("--follow, -f", "Go on showing it while it is worked on.")] = False,
    audit: Annotated[bool, flag("--audit", "Print the run's receipt.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Show everything that happened in a conversation."""
    if audit and (follow or full):
        raise UsageError("--audit takes neither --follow nor --full. For a receipt with nothing cut, add --json.")
    if follow and as_json:
        raise UsageError("--json prints one value, so it can't --follow. Poll the server's API instead.")
    if audit:
        await print_receipt(conversation, as_json)
        return
    async with open_handrail() as handrail:
        listing = await handrail.store.catalogue.find(await handrail.store.catalogue.resolve(conversation))
        if as_json:
            print_json(await handrail.events(listing.id))
        else:
            from handrail.runtime.state import State
            from handrail_server.cli.driving import follow as follow_log
            from handrail_server.cli.terminal.live import LiveView
            from handrail_server.cli.terminal.status import print_result
            from handrail_server.cli.terminal.transcript import Transcript

            state, transcript = State(listing, handrail.settings.home), Transcript(out, full=full)
            state.apply(events := await handrail.store.events(listing.id))
            transcript.recall(state, events)
            if follow:
                await follow_log(handrail, state, LiveView(out, transcript, hint="Ctrl-C stops watching"))
            print_result(state.snapshot(busy=False))


@commands.add
async def runs(
    waiting: Annotated[bool, flag("--waiting", "Only those that wait for a person.")] = False,
    everything: Annotated[bool, flag("--all", "Also chats that have no run.")] = False,
    as_json: shared.Json = False,
) -> None:
    """List runs, the latest first."""
    from handrail_server.cli.terminal.status import run_table

    async with open_handrail() as handrail:
        digests = [
            digest
            for digest in await handrail.digests()
            if digest.waiting or (not waiting and (digest.status != "none" or (everything and digest.title)))
        ]
        subjects = await handrail.store.runs.subjects([it.run_id for it in digests if it.run_id])
    rows = [(it, *subjects.get(it.run_id or "", ("", ""))) for it in digests]
    if as_json:
        print_json([it.model_dump(mode="json") | {"task": task, "inputs_summary": inputs} for it, task, inputs in rows])
    else:
        out.print(run_table(rows) if rows else "Nothing is waiting." if waiting else "There are no runs yet.")


@commands.add
async def metrics(
    workflow: Annotated[str | None, argument("WORKFLOW", "Only this one, with a table of its stages.")] = None,
    days: Annotated[float, flag("--days N", "Count the runs that started within N days.")] = 7,
    workspace: shared.Workspace = Path("."),
    as_json: shared.Json = False,
) -> None:
    """Show how runs have gone, by workflow and version."""
    from handrail.insight.meter import Meter
    from handrail.store.run_index import EVERYONE
    from handrail_server.cli.terminal.metric_tables import print_metrics

    if not 0 < days <= 366:
        raise UsageError("--days must be above 0 and at most 366.")
    async with open_handrail() as handrail:
        measured = await Meter(handrail.store).measure(EVERYONE, open_library(workspace), days, workflow)
    if as_json:
        print_json(measured)
    else:
        print_metrics(measured, days, workflow)


@commands.add
async def replay(
    id: shared.Id,
    stage: Annotated[str | None, flag("--stage S", "Redo this stage or visit with a real model.")] = None,
    against: Annotated[str | None, flag("--against NAME@N", "Shadow-run this version, with real models.")] = None,
    as_json: shared.Json = False,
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
    refusal = f"refused. {it.refusal}" if it.refusal else "no such move"
    say(out, f"  today:    {_event(it.today) if it.today else refusal}")


def _print_shadowed(found: "Shadowed", *, whole: bool) -> None:
    say(out, "Same." if found.same else "Different.", "green" if found.same else "red")
    for label, side in (("recorded:", found.recorded), ("shadow:  ", found.shadow)):
        if whole or not side.path:
            path = f"{' → '.join(side.path)}, then " if side.path else ""
            say(out, f"  {label} {path}{side.status}. {side.detail or ''}".rstrip())
    for compared in found.stages:
        if not (whole and compared.same):
            say(out, compared.stage, "bold")
            say(out, f"  recorded: {_result(compared.recorded)}")
            say(out, f"  shadow:   {_result(compared.shadow)}")
    for it in found.missing:
        say(out, f"Not in the record, so not performed ({_LACKED[it.kind]}): {it.what}{_data(it.arguments)}", "yellow")
    cost = f", ${found.usage.cost:.4f}" if found.usage.cost else ""
    say(out, f"The shadow used {found.usage.tokens:,} tokens{cost}.", "dim")


def _result(result: "Result | None") -> str:
    if result is None:
        return "no finished visit"
    text = f"{result.status} → {result.route or 'the end'}. {result.summary}{_data(result.output)}"
    return text.replace("\n", "\n" + " " * 12)


def _event(event: dict[str, Any]) -> str:
    return f"{event['type']}{_data({name: it for name, it in event.items() if name != 'type'})}"


def _data(data: dict[str, Any]) -> str:
    return f" {json.dumps(data, ensure_ascii=False)}" if data else ""
