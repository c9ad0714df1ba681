"""The commands for receipts: receipt, key and verify."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from handrail.base.errors import UsageError
from handrail_server.cli import shared
from handrail_server.cli.shared import Commands, argument, flag, open_handrail
from handrail_server.cli.terminal.console import err, print_json, say

if TYPE_CHECKING:
    from handrail.base.events import Event
    from handrail.insight.receipt import Receipt
    from handrail.workspace.checkpoints import Checkpoints

commands = Commands()


@commands.add
async def receipt(
    id: shared.Id,
    output: Annotated[Path | None, flag("--output FILE", "Write the signed receipt there; - is stdout.")] = None,
    as_json: shared.Json = False,
) -> None:
    """Print a run's receipt, or write a signed one that others can verify."""
    if output and as_json:
        raise UsageError("--output writes the signed receipt, which is JSON already. Leave out --json.")
    await (_write_signed(id, output) if output else print_receipt(id, as_json))


async def print_receipt(id: str, as_json: bool) -> None:
    from handrail.insight.receipt_text import receipt_as_markdown

    found, *_ = await _look_up(id)
    print_json(found) if as_json else sys.stdout.write(receipt_as_markdown(found))


async def _look_up(id: str) -> tuple["Receipt", "list[Event]", "Checkpoints"]:
    from handrail.insight.receipt import receipt_of
    from handrail.runtime.state import Summary

    async with open_handrail() as handrail:
        listing = await handrail.store.catalogue.find(await handrail.store.catalogue.resolve(id))
        events = await handrail.store.events(listing.id)
    found = receipt_of(listing.id, events, None if id == listing.id else id)
    return found, events, Summary(listing, handrail.settings.home).checkpoints


async def _write_signed(id: str, output: Path) -> None:
    from handrail.base.files import replace_file
    from handrail.receipts.signing import sign, why_no_files

    found, events, checkpoints = await _look_up(id)
    signed = sign(found, events, checkpoints)
    if str(output) == "-":
        sys.stdout.write(signed)
    elif output.exists() and not output.is_file():
        output.write_text(signed)
    else:
        replace_file(output, signed, mode=0o644)
        say(err, f"Wrote the signed receipt of run {found.run_id} to {output}.")
    by_hand = "A gate was passed by hand." if any(it.overridden_by for it in found.stages) else None
    if why := why_no_files(found, checkpoints) or by_hand:
        say(err, f"It will not verify. {why}", "yellow")


@commands.add
def key() -> None:
    """Print the public key that verifies this data folder's receipts."""
    from handrail.base.folders import data_folder
    from handrail.receipts.keys import as_pem, own_key

    sys.stdout.write(as_pem(own_key(data_folder()).public_key()))


@commands.add
def verify(
    file: Annotated[Path, argument("FILE", "A signed receipt.")],
    keys: Annotated[
        list[Path] | None, flag("--key FILE", "Trust these public keys, and not this data folder's; repeat it.")
    ] = None,
    workflow: Annotated[str | None, flag("--workflow NAME", "Require this workflow: a name or a path.")] = None,
    library: Annotated[
        Path | None, flag("--library DIR", "Look workflows up in this checkout.", exists=True, resolve_path=True)
    ] = None,
    rerun: Annotated[bool, flag("--rerun", "Run that workflow's tests gate and kept checks again.")] = False,
    base: Annotated[str | None, flag("--base COMMIT", "With --rerun: take the old tests from this commit.")] = None,
    tests: Annotated[str | None, flag("--tests COMMAND", "With --rerun: the test command.")] = None,
    inputs: Annotated[list[str] | None, flag("--input K=V", "With --rerun: an input for checks; repeat it.")] = None,
    workspace: shared.Workspace = Path("."),
    as_json: shared.Json = False,
) -> None:
    """Check a signed receipt against the files here."""
    from handrail.receipts.verifying import Verification
    from handrail_server.cli.verifying import exit_with

    if rerun and not workflow:
        raise UsageError("--rerun needs --workflow NAME, since it never runs a command that a receipt names.")
    if library and not workflow:
        raise UsageError("--library is for --workflow.")
    if not rerun and (base or tests or inputs):
        raise UsageError("--base, --tests and --input are for --rerun.")
    found = Verification(file, workspace, keys or (), rerun=rerun)
    if workflow is not None:
        found.require_workflow(workflow, library)
    if rerun and found.ok:
        import asyncio

        from handrail.receipts.rerunning import run_again

        asyncio.run(run_again(found, base, tests, shared.pairs(inputs, "--input")))
    exit_with(found, as_json)
