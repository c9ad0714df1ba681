"""Deleting a conversation, with all that Handrail kept for it."""

import asyncio
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from handrail.base.errors import DamagedLogError
from handrail.runtime.attachments import discard_all
from handrail.runtime.handrail import Handrail
from handrail.runtime.snapshot_file import snapshot_file
from handrail.stages.context import run_folder, secrets_file


async def remove(handrail: Handrail, conversation_id: str) -> None:
    """Raises `BusyError` if it has a writer. What the agent wrote in the workspace stays."""
    home, lease = handrail.settings.home, await handrail.store.leases.take(conversation_id)
    try:
        listing, runs = await handrail.store.catalogue.find(conversation_id), []
        with suppress(DamagedLogError):
            runs = list((await handrail.read(conversation_id)).runs.all)
        await handrail.store.catalogue.delete(conversation_id)
        await discard_files(home, listing.workspace, conversation_id, runs)
    finally:
        await lease.release()


async def discard_files(home: Path, workspace: Path, conversation_id: str, runs: Iterable[str]) -> None:
    snapshot_file(home, conversation_id).unlink(missing_ok=True)
    await asyncio.to_thread(discard_all, workspace, conversation_id)
    for run_id in runs:
        secrets_file(home, run_id).unlink(missing_ok=True)
        await asyncio.to_thread(shutil.rmtree, run_folder(home, run_id), ignore_errors=True)
