"""The files that a stage protects."""

import asyncio
import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from handrail.base.text import clip
from handrail.run import inputs
from handrail.run.state import Baseline, Run, Visit
from handrail.stages.context import RunContext
from handrail.tools.paths import real
from handrail.workflow.kinds import GatedStage
from handrail.workspace.descriptors import children, mode_of, open_file, reach, status_of

Survey = dict[str, str]
"""A fingerprint for each path."""

# Running the tests rewrites these, which must not count as touching `tests/**`.
_CACHES = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}


async def baselines_at_start(context: RunContext, run: Run, visit: Visit) -> tuple[str | None, dict[str, str]]:
    protect = visit.stage.protect if isinstance(visit.stage, GatedStage) else ()
    first = run.baselines.get(run.baseline_key(visit))
    tampered = {place: await _tampered(context, it) for place, it in run.unchecked.items()}
    held = tampered.get(visit.place, {})
    is_new = protect and (held or not (first and first.globs == protect))
    return (
        await _baseline(context, protect, first, held) if is_new else None,
        {place: await _keep(context, it.copy) if it else "" for place, it in tampered.items()},
    )


async def look_at_protected_files(context: RunContext) -> inputs.ProtectedChanged | None:
    """The gate's guard: the files that a stage protects must be as they were."""
    run, visit = context.run, context.visit
    if visit.gated.protect and (files := await _broken(context, run.baselines[run.baseline_key(visit)])):
        problem = "Protected files differ from when the stage began. Put them back"
        return inputs.ProtectedChanged(visit.id, f"{problem}:\n{files}")
    return None


async def look_at_unchecked_files(context: RunContext) -> inputs.ProtectedChanged | None:
    """For the run's final review: the files of the stages that never reached their gate."""
    for place, baseline in context.run.unchecked.items():
        if files := await _broken(context, baseline):
            stage = place.rpartition("\n")[2]
            problem = f"Stage {stage} did not finish, and left protected files changed. Put them back, then resume"
            return inputs.ProtectedChanged(context.visit.id, f"{problem}:\n{files}")
    return None


async def _broken(context: RunContext, baseline: Baseline) -> str:
    changes = _changes(*await _then_and_now(context, baseline))
    return clip("\n".join(f"{path} ({how})" for path, how in changes.items()), 2000)


async def _then_and_now(context: RunContext, baseline: Baseline) -> tuple[Survey, Survey]:
    before = await _load(context, baseline.blob) or {}
    now = await asyncio.to_thread(_hashes, context, baseline.globs)
    if baseline.changed_only:
        return _existing(before), {name: it for name, it in now.items() if name in before}
    return before, now


async def _tampered(context: RunContext, baseline: Baseline) -> Survey:
    """What the files that differ from it were. One that did not exist has an empty fingerprint."""
    before, now = await _then_and_now(context, baseline)

    def was_changed_later(name: str) -> bool:
        with suppress(OSError):
            return status_of(context.workspace / name, exact=context.confined).st_ctime > baseline.until
        return False

    return {name: before.get(name, "") for name in _changes(before, now) if not was_changed_later(name)}


def _existing(files: Survey) -> Survey:
    return {name: it for name, it in files.items() if it}


async def _baseline(context: RunContext, globs: Sequence[str], first: Baseline | None, held: Survey) -> str:
    """After an amendment, the files that were protected already are still held to what they were at first.

    So are those in `held`, which an unfinished visit of the stage changed.
    """
    before = (await _load(context, first.blob) or {}) if first else {}
    was, now = (GitIgnoreSpec.from_lines(lines).match_file for lines in (first.globs if first else (), globs))

    def take() -> Survey:
        added = {name: it for name, it in _hashes(context, globs).items() if not was(name)}
        return _existing(added | {name: it for name, it in (before | held).items() if now(name)})

    return await _keep(context, take)


async def _keep(context: RunContext, take: Callable[[], Survey | None]) -> str:
    data = await asyncio.to_thread(lambda: json.dumps(take()).encode())
    return await context.store.put_blob(context.chat.journal.conversation_id, data)


async def _load(context: RunContext, name: str) -> Survey | None:
    found: Survey | None = json.loads(await context.store.blob(context.chat.journal.conversation_id, name))
    return found


def _changes(before: Survey, after: Survey) -> dict[str, str]:
    return {
        path: "added" if path not in before else "deleted" if path not in after else "changed"
        for path in sorted(before.keys() | after.keys())
        if before.get(path) != after.get(path)
    }


def _hashes(context: RunContext, globs: Sequence[str]) -> Survey:
    spec = GitIgnoreSpec.from_lines(globs)
    files = ((name, Path(path)) for name, path in _walk(context, _CACHES) if spec.match_file(name))
    return {name: _hash(path, context) for name, path in files}


def _hash(path: Path, context: RunContext) -> str:
    """A link to a file counts as that file; but for a confined user, only if that is in the workspace."""
    exact = context.confined
    try:
        target = real(path) if exact else path
        if target.is_relative_to(context.workspace) and stat.S_ISREG(mode_of(target, exact=exact)):
            with open_file(target, exact=exact) as file:
                runs = bool(os.fstat(file.fileno()).st_mode & stat.S_IXUSR) if exact else os.access(path, os.X_OK)
                return f"{hashlib.file_digest(file, 'sha256').hexdigest()}:{runs}"
        with reach(path, exact=exact) as (folder, name):
            is_link = stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode)
            return os.readlink(name, dir_fd=folder) if is_link else "special"
    except OSError:
        return "unreadable"


def _walk(context: RunContext, skipped: set[str]) -> Iterator[tuple[str, str]]:
    """Each file's name within the workspace, and its path. A link to a folder counts as a file."""
    root, home = os.path.join(context.workspace, ""), str(context.settings.home)
    folders = [root]
    while folders:
        with suppress(OSError):
            for child in children(folders.pop(), exact=context.confined):
                is_skipped = child.name in skipped or child.path == home
                if child.folder and not is_skipped:
                    folders.append(child.path)
                elif not (child.folder or (is_skipped and not context.confined and os.path.isdir(child.path))):
                    yield child.path.removeprefix(root), child.path
