"""The commands that only look: `status`, `log` and `runs`."""

import sys
from typing import Annotated

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.options import IdArgument, JsonOption
from handrail_server.cli.running import command, open_handrail
from handrail_server.cli.terminal.console import out, print_json, say


@command
async def status(conversation: IdArgument, as_json: JsonOption = False) -> None:
    """Show where a run stands."""
    from handrail.runtime.progress import describe_artifacts
    from handrail_server.cli.following import snapshot_of_run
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
    print_status(snapshot, later_run)


@command
async def log(
    conversation: IdArgument,
    full: Annotated[bool, typer.Option("--full", help="Unfold tool calls, briefs and what reviewers got.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on showing it while it is worked on.")] = False,
    audit: Annotated[bool, typer.Option("--audit", help="Print the run's receipt.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show everything that happened in a conversation."""
    if audit and (follow or full):
        raise UsageError("--audit takes neither --follow nor --full. For a receipt with nothing cut, add --json.")
    if follow and as_json:
        raise UsageError("--json prints one value, so it can't --follow. Poll the server's API instead.")
    async with open_handrail() as handrail:
        listing = await handrail.store.catalogue.find(await handrail.store.catalogue.resolve(conversation))
        if audit:
            from handrail.insight.receipt import receipt_of
            from handrail.insight.receipt_text import receipt_as_markdown

            run_id = None if conversation == listing.id else conversation
            receipt = receipt_of(listing.id, await handrail.store.events(listing.id), run_id)
            print_json(receipt) if as_json else sys.stdout.write(receipt_as_markdown(receipt))
        elif as_json:
            print_json(await handrail.events(listing.id))
        else:
            from handrail.runtime.state import State
            from handrail_server.cli.following import follow as follow_log
            from handrail_server.cli.terminal.live import LiveView
            from handrail_server.cli.terminal.status import print_result
            from handrail_server.cli.terminal.transcript import Transcript

            state, transcript = State(listing, handrail.settings.home), Transcript(out, full=full)
            state.apply(events := await handrail.store.events(listing.id))
            transcript.recall(state, events)
            if follow:
                await follow_log(handrail, state, LiveView(out, transcript, hint="Ctrl-C stops watching"))
            print_result(state.snapshot(busy=False))


@command
async def runs(
    waiting: Annotated[bool, typer.Option("--waiting", help="Only those that wait for a person.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Also chats that have no run.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List runs, the latest first."""
    from handrail_server.cli.terminal.run_table import run_table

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
