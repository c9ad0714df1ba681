"""What `handrail diff` and `handrail undo` do, and the terminal chat's `/diff`, `/undo` and `/redo`."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from handrail.base.errors import BusyError, ConflictError, HandrailError, NotFoundError, UsageError
from handrail.base.events import Fact, Notice
from handrail.base.requests import Request
from handrail.run.changes import FilesUndone
from handrail.run.events import RunEnded
from handrail.runtime import change_text as text
from handrail.runtime.changes import UndoPreview, changes_of, patch_of, preview_restart, preview_undo, request_changes
from handrail.runtime.commands import Restart, Undo
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import State
from handrail.workspace.entries import shown
from handrail_server.cli.driving import deliver, is_served
from handrail_server.cli.shared import open_handrail
from handrail_server.cli.terminal.console import err, out, print_json, say, user_name
from handrail_server.cli.terminal.diffs import print_lines
from handrail_server.cli.terminal.worktree import print_branch


async def show_diff(name: str, stage: str | None, request: str | None, *, stat: bool, as_json: bool) -> None:
    async with open_handrail() as handrail:
        state = await handrail.read(await handrail.store.catalogue.resolve(name))
    run_id = text.run_to_show(state) if name == state.id else name
    if request:
        changes = await request_changes(state, _asked_about(state, request))
    else:
        changes = await changes_of(state, run_id, stage)
    files = [*changes.run_files, *changes.files] if request else changes.files
    if as_json:
        print_json(changes)
        return
    if stat:
        print_lines(out, [*text.stat_lines(files, None), text.Line("file", text.total_of(files))])
    elif request:
        for file in files:
            is_cut = file.cut and not file.withheld
            whole = await request_changes(state, _asked_about(state, request), file.path) if is_cut else None
            print_lines(out, text.diff_lines([*whole.run_files, *whole.files] if whole else [file], None))
    elif sys.stdout.isatty():
        patch = await patch_of(state, run_id, stage)
        print_lines(out, text.patch_lines(patch.decode(errors="backslashreplace")))
    else:
        sys.stdout.buffer.write(await patch_of(state, run_id, stage))
        sys.stdout.flush()
    print_lines(err, text.note_lines(changes))


def _asked_about(state: State, request_id: str) -> Request:
    if (request := state.requests.all.get(request_id)) is None or request.changes is None:
        raise NotFoundError(f"Conversation {state.id} has no request {request_id} that is about files.")
    return request


async def take_back(
    name: str, to: str | None, keep: Sequence[str], *, redo: bool, dry_run: bool, as_json: bool
) -> None:
    async with open_handrail() as handrail:
        state = await handrail.read(await handrail.store.catalogue.resolve(name))
        undo = Undo(run_id=None if name == state.id else name, to=to, redo=redo, user=user_name())
        preview = await preview_undo(state, undo)
        undo = undo.model_copy(update={"keep": _kept(keep, preview, state.workspace)})
        if dry_run:
            _print_preview(await preview_undo(state, undo) if keep else preview, undo, as_json)
            return
        try:
            await _carry_out(handrail, state, undo)
        except ConflictError as error:
            raise HandrailError(str(error)) from error  # An overlap is an outcome, and not bad usage.
        facts = [event.fact for event in await handrail.store.events(state.id, state.seq)]
        snapshot = await handrail.snapshot(state.id)
    _report(facts, preview, undo, name, as_json)
    if not as_json:
        print_branch(snapshot)


def _kept(given: Sequence[str], preview: UndoPreview, workspace: Path) -> tuple[str, ...]:
    """Each is a file or a folder, named as Handrail shows it or by its path. A mistyped one must not be undone."""
    known = {*preview.conflicts, *(name for it in preview.files for name in (it.path, it.old_path) if name)}
    kept = list[str]()
    for path in given:
        folder, base = os.path.split(os.path.abspath(path))
        ways = (os.path.relpath(os.path.join(os.path.realpath(folder), base), workspace), os.path.normpath(path))
        matches = ([it for it in sorted(known) if f"{it}/".startswith(f"{shown(way)}/")] for way in ways)
        if not (found := next(filter(None, matches), None)):
            raise UsageError(f"--keep {path} names none of the files that would change. --dry-run lists them.")
        kept += found
    return tuple(kept)


def _print_preview(preview: UndoPreview, undo: Undo, as_json: bool) -> None:
    if as_json:
        print_json(preview)
    else:
        print_lines(out, text.preview_lines(preview, "Redo" if undo.redo else "Undo", most=None))
    if preview.conflicts:
        raise HandrailError(f"It would be refused. Name these with --keep: {', '.join(preview.conflicts)}")


async def _carry_out(handrail: Handrail, state: State, undo: Undo) -> None:
    """It goes to the inbox only if it has to: what lies there would still be done after this process was killed."""
    if not await is_served(handrail, state):
        with suppress(BusyError):
            async with handrail.hold(state.id) as held:
                await held.take_inbox()
                await held.handle(undo)
            return
    # Even an undo that is refused would cut short what the other process is doing.
    await preview_undo(state, undo, or_refuse=True)
    await deliver(handrail, state, undo)


def _report(facts: Sequence[Fact], preview: UndoPreview, undo: Undo, name: str, as_json: bool) -> None:
    done, told = None, f"There is nothing to {'redo' if undo.redo else 'undo'}."
    for fact, after in pairwise(facts):
        if isinstance(fact, FilesUndone) and fact.cause == "undo" and isinstance(after, Notice):
            done, told = fact, after.text
        elif isinstance(fact, Notice) and fact.level == "error":
            say(err, fact.text, "red")
    stopped = any(isinstance(fact, RunEnded) for fact in facts)
    if as_json:
        what = done.model_dump(include={"files", "count", "kept"}) if done else {"files": [], "count": 0, "kept": []}
        print_json(what | {"stopped_run": stopped, "uncovered": preview.uncovered, "standing": preview.standing})
        return
    say(out, "The run was stopped. " * stopped + told)
    print_lines(out, text.standing_lines(preview))
    if done and done.count and not undo.redo:
        say(out, f"To put that back: handrail undo {name} --redo")


async def confirmed(handrail: Handrail, conversation_id: str, command: Undo | Restart) -> Undo | Restart | None:
    """Show what the command would do to the files, and ask. None if the person says no."""
    from handrail_server.cli.terminal.asking import confirm

    state = await handrail.read(conversation_id)
    if isinstance(command, Restart):
        verb, preview = "Restart", await preview_restart(state)
    else:
        verb, preview = "Redo" if command.redo else "Undo", await preview_undo(state, command)
    if not (preview.files or preview.conflicts or (preview.stops_run and isinstance(command, Undo))):
        return command
    print_lines(out, text.preview_lines(preview, verb))
    if isinstance(command, Undo):
        command = command.model_copy(update={"keep": (*command.keep, *preview.conflicts)})
        token = (await preview_undo(state, command) if preview.conflicts else preview).token
        command = command.model_copy(update={"token": token})
    if await confirm(f"{verb}{', and leave those as they are' * bool(preview.conflicts)}?", default=False):
        return command
    say(out, "Nothing was changed.")
    return None
