"""Deleting conversations that have long been at rest, their checkpoints, unnamed pinned folders and unused caches."""

import asyncio
import logging
import math
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from handrail.base.errors import BusyError, DamagedLogError, NotFoundError
from handrail.runtime.handrail import Handrail, discard_files
from handrail.runtime.state import Summary
from handrail.store.database import Connection
from handrail.tools.sandbox.home import SANDBOX_FOLDER
from handrail.workspace.checkpoints import CHECKPOINTS_FOLDER, release
from handrail.workspace.mirror import remove
from handrail.workspace.objects import CheckpointError, holders_of
from handrail.workspace.worktree import WORKTREES_FOLDER, Worktree, read_worktree
from handrail_server.upkeep.backups import upkeep_lock

_HASH = re.compile("[0-9a-f]{64}")
_DAY = 86400
_BEING_REMOVED = ".pruning-"


@dataclass
class Pruned:
    conversations: list[str] = field(default_factory=list)
    pins: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    """Old enough, but kept."""
    damaged: list[str] = field(default_factory=list)
    """Kept too, since nobody can tell whether they are finished."""
    worktrees: list[str] = field(default_factory=list)
    """The ids of those that held nothing but merged work."""
    unmerged: list[str] = field(default_factory=list)
    """The paths of the worktrees that are kept for their work, though their conversations are gone."""


async def prune(handrail: Handrail, days: int, *, dry_run: bool) -> Pruned:
    before, pruned = time.time() - days * _DAY, Pruned()
    listings = await handrail.store.catalogue.conversations()
    if not listings:
        await _prune_worktrees(handrail, before, pruned, dry_run=dry_run)
        # It may be the wrong database, and then every pin would seem unused.
        return pruned
    with upkeep_lock(handrail.settings.home):
        for name in [it.id for it in reversed(listings) if it.updated_at < before]:
            try:
                done = await (_can_go(handrail, name, before) if dry_run else _delete(handrail, name, before))
                (pruned.conversations if done else pruned.unfinished).append(name)
            except BusyError:
                pruned.unfinished.append(name)
            except DamagedLogError:
                pruned.damaged.append(name)
            except NotFoundError:
                pass
        if not dry_run:
            await _release_checkpoints(handrail)
        await _prune_worktrees(handrail, before, pruned, dry_run=dry_run)
        pins = handrail.settings.home / "pins"
        for name in sorted(await _unnamed(handrail, pins, before, set(pruned.conversations))):
            if dry_run or await asyncio.to_thread(_unpin, pins / name, before):
                pruned.pins.append(name)
    for folder in [] if dry_run else list((handrail.settings.home / SANDBOX_FOLDER).glob("*")):
        if folder.lstat().st_mtime < before:
            await asyncio.to_thread(remove, str(folder))
    return pruned


async def _prune_worktrees(handrail: Handrail, before: float, pruned: Pruned, *, dry_run: bool) -> None:
    for worktree in filter(None, map(read_worktree, sorted((handrail.settings.home / WORKTREES_FOLDER).glob("*/")))):
        with suppress(BusyError, DamagedLogError, FileNotFoundError):
            await _prune_worktree(handrail, worktree, before, pruned, dry_run=dry_run)


async def _prune_worktree(
    handrail: Handrail, worktree: Worktree, before: float, pruned: Pruned, *, dry_run: bool
) -> None:
    """A merged one goes at any age. One with no conversation may be in the making, so it must be merged or old."""
    from handrail.workspace.worktree_git import remove_worktree, work_in

    name = worktree.id
    is_used = name not in pruned.conversations and bool(await handrail.store.catalogue.named([name]))
    if is_used and not (worktree.ready and await _can_go(handrail, name, math.inf)):
        return
    work = await asyncio.to_thread(work_in, worktree)
    if work == "merged" or (work == "none" and not is_used and worktree.folder.stat().st_mtime < before):
        if not dry_run:
            lease = await handrail.store.leases.take(name) if is_used else None
            try:
                work = await asyncio.to_thread(remove_worktree, worktree, keep_record=is_used)
            finally:
                if lease:
                    await lease.release()
        pruned.worktrees += [name] * (work in ("none", "merged"))
    elif work != "none" and not is_used:
        pruned.unmerged.append(str(worktree.top))


async def _can_go(handrail: Handrail, name: str, before: float) -> bool:
    return not await handrail.store.leases.is_held(name) and await _at_rest(handrail, name, before) is not None


async def _at_rest(handrail: Handrail, name: str, before: float) -> Summary | None:
    listing, state = await handrail.store.catalogue.find(name), await handrail.read(name)
    waits = state.runs.live or state.requests.open or await handrail.store.inbox(name)
    return None if waits or state.has_work or listing.updated_at >= before else state


async def _delete(handrail: Handrail, name: str, before: float) -> bool:
    store = handrail.store

    def work(db: Connection) -> bool:
        """Posting to the inbox needs no lease, so the inbox is checked again within the transaction."""
        if store.cluster:
            db.execute("SELECT 1 FROM conversations WHERE id = $1 FOR UPDATE", (name,))
        statement = "DELETE FROM conversations WHERE id = $1 AND id NOT IN (SELECT conversation_id FROM inbox)"
        return bool(db.execute(statement, (name,)).rowcount)

    # Whoever comes for one that is in use must not find its lease taken.
    if not await _can_go(handrail, name, before):
        return False
    lease = await store.leases.take(name)
    try:
        state = await _at_rest(handrail, name, before)
        if state is None or not await store.db.write(work):
            return False
        await discard_files(handrail.settings.home, state.workspace, name, state.runs.all)
        return True
    finally:
        await lease.release()


async def _release_checkpoints(handrail: Handrail) -> None:
    """Of every conversation that is gone, also one whose deletion was cut short or that a backup did not have yet."""
    held = {}
    for file in (handrail.settings.home / CHECKPOINTS_FOLDER).glob("*.db"):
        with _unless_damaged():
            held[file] = await asyncio.to_thread(holders_of, file)
    # A conversation is listed before it stores anything, so one that began meanwhile is not taken for gone.
    listed = {it.id for it in await handrail.store.catalogue.conversations()}
    for file, holders in held.items():
        if holders - listed or not holders:
            with _unless_damaged():
                await asyncio.to_thread(release, file, holders - listed)


@contextmanager
def _unless_damaged() -> Iterator[None]:
    try:
        yield
    except CheckpointError as error:
        logging.getLogger(__name__).warning("%s That file was not pruned.", error)


async def _unnamed(handrail: Handrail, pins: Path, before: float, gone: set[str]) -> set[str]:
    """The old pins that no event or inbox item mentions. Any mention counts, so no new use can be overlooked."""
    unnamed = {it.name for it in pins.glob("*") if _HASH.fullmatch(it.name) and it.lstat().st_mtime < before}
    query = """SELECT item FROM inbox WHERE conversation_id = $1
               UNION ALL SELECT data FROM events WHERE conversation_id = $1"""
    for listing in await handrail.store.catalogue.conversations():
        if unnamed and listing.id not in gone:
            for (text,) in await handrail.store.db.rows(query, listing.id):
                unnamed.difference_update(_HASH.findall(str(text)))
    return unnamed


def _unpin(folder: Path, before: float) -> bool:
    """Pinning touches the folder, so one that was taken up since the logs were read shows it."""
    with suppress(FileNotFoundError):
        if folder.lstat().st_mtime < before:
            renamed = folder.with_name(_BEING_REMOVED + folder.name)
            shutil.rmtree(renamed, ignore_errors=True)
            folder.rename(renamed)
            if renamed.lstat().st_mtime < before or folder.exists():
                shutil.rmtree(renamed, ignore_errors=True)
                return not folder.exists()
            renamed.rename(folder)
    return False
