"""The protected files that differ from their baseline: who changed each, and how to put it back."""

import asyncio
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from handrail.base.text import clip, first_few
from handrail.run.discarded import calls_of
from handrail.run.state import Visit
from handrail.stages.check_outputs import check_may_write, check_writes
from handrail.stages.context import RunContext
from handrail.stages.patch_text import readable, secrets_for
from handrail.stages.protected_files import COPIES, Fingerprints, differing, fingerprint_of
from handrail.stages.writes import Write, WriteIndex
from handrail.tools.paths import is_among, real
from handrail.workspace import mirror
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.descriptors import status_of
from handrail.workspace.entries import MAX_FILE_BYTES, Change, Entry, shown
from handrail.workspace.patches import each_patch
from handrail.workspace.steps import covering

_MAX_LIST = 2000
_MAX_PATCHES = 3000


class Tampered(NamedTuple):
    name: str
    was: str
    now: str
    """Fingerprints. A file that is not there has an empty one."""
    check: str | None = None
    """Names the check that left it so, if one did."""
    last: Write | None = None
    """The call that left it so, if that is on record."""
    original: Entry | None = None
    """Its content as it was, if that is stored."""


async def tampered_files(context: RunContext, baseline: Fingerprints, now: Mapping[str, str]) -> list[Tampered]:
    """The files whose fingerprints `now` differ from the baseline, but for those that a check may write."""
    if not (names := differing(baseline.files, now)):
        return []
    checkpoints, calls = context.checkpoints, calls_of(context.runs, None)
    is_checking, of_checks = bool(context.checks_running), await check_writes(context, names)
    index = await asyncio.to_thread(WriteIndex, checkpoints, calls)

    def judged(name: str) -> Tampered | None:
        writes, checks = index.of_path(path := _recorded_as(checkpoints, name)), of_checks[name]
        was, found = baseline.files.get(name, ""), now.get(name, "")
        last = writes[-1] if writes and _fingerprint(checkpoints, writes[-1].change.new) in (found, None) else None
        check = next((f"The check `{it.command}`" for it in reversed(checks) if it.new == found), None)
        if last:  # The record knows better, since it tells apart calls that run at the same time.
            check = (check or "A check") if last.by_check else None
        made = index.is_made_by_check(path) if writes else bool(checks and not checks[0].old)
        # Another branch's check may be writing it right now.
        if (check or (is_checking and not last)) and check_may_write(name, baseline, found, made_by_check=made):
            return None
        versions = (it.change.old for it in writes if was)
        original = next((it for it in versions if _fingerprint(checkpoints, it) == was), None)
        return Tampered(name, was, found, check, last, original)

    return await asyncio.to_thread(lambda: [it for name in names if (it := judged(name))])


async def not_taken_back(context: RunContext, found: Sequence[Tampered], since: int) -> list[Tampered]:
    """Leaves out the files that differ only because work from before the event `since` has been taken back."""
    checkpoints, log = context.checkpoints, context.runs.changes.all
    undone = [it for it in log.values() if it.only is not None and it.seq < since]
    index = await asyncio.to_thread(WriteIndex, checkpoints, undone)

    def is_taken_back(it: Tampered) -> bool:
        earlier = (write.change.old for write in index.of_path(_recorded_as(checkpoints, it.name)))
        is_written_since = it.last and log[it.last.call.id].seq > since
        return not is_written_since and any(_fingerprint(checkpoints, entry) == it.now for entry in earlier)

    return await asyncio.to_thread(lambda: [it for it in found if not is_taken_back(it)])


async def left_by_run(
    context: RunContext, found: Sequence[Tampered], until: float, *, recorded: bool
) -> list[Tampered]:
    """The files that the run changed, and not a person. `until` is when the run last worked.

    The record of its calls decides, if it was `recorded`. For a file that no checkpoint holds, only the time can.
    """
    checkpoints, checkpoint = context.checkpoints, await context.checkpoint()
    ignored = set(checkpoint.ignored)

    def is_the_runs(it: Tampered) -> bool:
        place = real(checkpoints.locate(it.name))
        path = checkpoints.name(str(place))
        is_covered = recorded and path and not (checkpoint.too_large or covering(ignored, path))
        try:
            status = status_of(place, exact=context.confined)
        except OSError:
            return not is_covered
        return status.st_ctime <= until and not (is_covered and status.st_size <= MAX_FILE_BYTES)

    return await asyncio.to_thread(lambda: [it for it in found if it.last or it.check or is_the_runs(it)])


def _recorded_as(checkpoints: Checkpoints, name: str) -> str:
    """A file behind a link is recorded under its real path."""
    return checkpoints.name(str(real(checkpoints.locate(name)))) or name


def _fingerprint(checkpoints: Checkpoints, entry: Entry | None) -> str | None:
    """What a scan would give for the entry. None for a link, or a file that is not stored."""
    if entry is None:
        return ""
    return fingerprint_of(checkpoints.read(entry), entry.mode) if entry.is_file and entry.is_stored else None


async def advice(context: RunContext, visit: Visit, found: Sequence[Tampered]) -> str:
    """The list of the files, and then what is known of how they came to differ and what they held."""
    lines = (f"{shown(it.name)} ({'added' if not it.was else 'changed' if it.now else 'deleted'})" for it in found)
    parts = [clip("\n".join(lines), _MAX_LIST)]
    for check in dict.fromkeys(it.check for it in found if it.check):
        parts.append(
            f"{check} did this to {_names([it for it in found if it.check == check])}, and not you. No check counts "
            "that changes protected files. If the code that it runs writes them, change that code. If the check is "
            "meant to write them, tell the user, who can leave them out of `protect` with `!`."
        )
    for stage in dict.fromkeys(filter(None, (_other_stage(it, visit) for it in found))):
        parts.append(f"Stage {stage} did this to {_names([it for it in found if _other_stage(it, visit) == stage])}.")
    if unknown := [it for it in found if not (it.last or it.check)]:
        parts.append(f"No call is on record for {_names(unknown)}. If it was not you, leave it and ask the user.")
    if any(not it.was for it in found):
        parts.append("Delete what was added, or move it to where nothing is protected.")
    secrets = await secrets_for(context, [Change(it.name, it.last.change.new, it.original) for it in found if it.last])
    return "\n\n".join([*parts, *await asyncio.to_thread(_originals, context, visit, found, secrets)])


def _other_stage(it: Tampered, visit: Visit) -> str | None:
    return it.last.call.stage if it.last and not it.check and it.last.call.stage != visit.stage.id else None


def _names(files: Sequence[Tampered]) -> str:
    return first_few([shown(it.name) for it in files], 5)


def _originals(context: RunContext, visit: Visit, found: Sequence[Tampered], secrets: Mapping[str, str]) -> list[str]:
    """A copy of each file as it was, and as far as there is room, the patch that leads back to it."""
    checkpoints, patches, copied = context.checkpoints, "", False
    hidden = context.hidden_test_folders()
    for it in found:
        if it.original is None or is_among(real(checkpoints.locate(it.name)), hidden):
            continue
        name = it.name.split("/", 2)[2] if it.name.startswith("/") else it.name
        with suppress(OSError):
            copy = mirror.Given(it.original.mode | stat.S_IRUSR, checkpoints.read(it.original))
            mirror.make(f"{_copies(context, visit)}/{name}", copy)
            copied = True
        if it.last and len(patches) < _MAX_PATCHES:
            back = each_patch(checkpoints, [Change(it.name, it.last.change.new, it.original)])
            text = "".join(readable(patch, secrets) for patch in back if not patch.binary)
            patches += text if len(patches) + len(text) <= _MAX_PATCHES else ""
    lost = [it for it in found if it.was and not it.original]
    return [
        *[f"Copies of the files as they were are under $RUN_DIR/{COPIES}{visit.id}/."] * copied,
        *[f"Handrail has no copy of {_names(lost)}."] * bool(lost),
        *[f"This leads back:\n{patches.rstrip()}"] * bool(patches),
    ]


def drop_copies(context: RunContext, visit: Visit) -> None:
    mirror.remove(_copies(context, visit))


def _copies(context: RunContext, visit: Visit) -> str:
    return str(context.checkpoints.locate(f"/{context.run.first_id}/{COPIES}{visit.id}"))
