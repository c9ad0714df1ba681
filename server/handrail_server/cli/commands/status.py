"""The commands that only look: `status`, `log` and `runs`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.commands.opening import with_handrail
from handrail_server.cli.commands.options import IdArgument, JsonOption
from handrail_server.cli.terminal.console import out, print_json, say

if TYPE_CHECKING:
    from handrail.runtime.digest import Digest
    from handrail.runtime.handrail import Handrail


def status(conversation: IdArgument, as_json: JsonOption = False) -> None:
    """Show where a run stands."""
    with_handrail(lambda handrail: _print_status(handrail, conversation, as_json))


async def _print_status(handrail: "Handrail", name: str, as_json: bool) -> None:
    from handrail.runtime.progress import describe_artifacts
    from handrail_server.cli.terminal.standing import print_standing

    state = await handrail.read(await handrail.store.catalogue.resolve(name))
    current = state.runs.current
    shown = state.runs.all.get(name, current)
    earlier = None if shown is current else shown
    snapshot = state.snapshot(busy=not earlier and await handrail.store.leases.is_held(state.id), earlier=earlier)
    if as_json:
        print_json(snapshot.model_dump(mode="json"))
        return
    others = (run for run in state.runs.all.values() if shown and run.first_id != shown.first_id)
    if files := describe_artifacts(handrail.settings.home, others):
        say(out, files)
    print_standing(snapshot, later_run=current.id if earlier and current else None)


def log(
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
    if audit:
        with_handrail(lambda handrail: _print_receipt(handrail, conversation, as_json))
    elif as_json:
        with_handrail(lambda handrail: _print_events(handrail, conversation))
    else:
        with_handrail(lambda handrail: _print_transcript(handrail, conversation, full=full, following=follow))


async def _print_events(handrail: "Handrail", name: str) -> None:
    events = await handrail.events(await handrail.store.catalogue.resolve(name))
    print_json([event.model_dump(mode="json") for event in events])


async def _print_receipt(handrail: "Handrail", name: str, as_json: bool) -> None:
    from handrail.insight.receipt import receipt_of
    from handrail.insight.receipt_text import receipt_as_markdown

    conversation = (await handrail.store.catalogue.find(await handrail.store.catalogue.resolve(name))).id
    run_id = None if name == conversation else name
    receipt = receipt_of(conversation, await handrail.store.events(conversation), run_id)
    if as_json:
        print_json(receipt.model_dump(mode="json"))
    else:
        sys.stdout.write(receipt_as_markdown(receipt))


async def _print_transcript(handrail: "Handrail", name: str, *, full: bool, following: bool) -> None:
    from handrail.runtime.state import State
    from handrail_server.cli.terminal.standing import print_result
    from handrail_server.cli.terminal.transcript import Transcript

    conversation = await handrail.store.catalogue.resolve(name)
    state = State(await handrail.store.catalogue.find(conversation), handrail.settings.home)
    events, transcript = await handrail.store.events(conversation), Transcript(out, full=full)
    state.apply(events)
    transcript.recall(state, events)
    if following:
        from handrail_server.cli.following import follow
        from handrail_server.cli.terminal.live import LiveView

        await follow(handrail, state, LiveView(out, transcript, hint="Ctrl-C stops watching"))
    print_result(state.snapshot(busy=False))


def runs(
    waiting: Annotated[bool, typer.Option("--waiting", help="Only those that wait for a person.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Also chats that have no run.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List runs, the latest first."""
    from handrail_server.cli.terminal.run_table import run_table

    async def listed(handrail: "Handrail") -> tuple[list["Digest"], dict[str, tuple[str, str]]]:
        digests = [
            digest
            for digest in await handrail.digests()
            if digest.waiting or (not waiting and (digest.status != "none" or (everything and digest.title)))
        ]
        return digests, await handrail.store.runs.subjects([it.run_id for it in digests if it.run_id])

    digests, subjects = with_handrail(listed)
    rows = [(it, *subjects.get(it.run_id or "", ("", ""))) for it in digests]
    if as_json:
        print_json([it.model_dump(mode="json") | {"task": task, "inputs_summary": inputs} for it, task, inputs in rows])
    else:
        out.print(run_table(rows) if rows else "Nothing is waiting." if waiting else "There are no runs yet.")
