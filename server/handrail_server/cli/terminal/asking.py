"""Questions, permissions, sign-offs, forms and inputs, asked at a terminal."""

import asyncio
import sys
import time
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.input import create_input
from prompt_toolkit.output import create_output
from rich.console import Console

from handrail.base.errors import UsageError
from handrail.base.requests import Request
from handrail.run.snapshot import Snapshot
from handrail.runtime.activation import check_given
from handrail.runtime.commands import Respond
from handrail.runtime.handrail import Handrail
from handrail.workflow.fields import FieldError, FieldSpec, check_values
from handrail_server.cli.terminal.console import as_text, err, plain, print_values, user_name
from handrail_server.cli.terminal.keyboard import take_early_typing
from handrail_server.cli.terminal.status import about_field, print_request

TOO_EARLY = "What you typed came too early to count. Read this first."


class TimerDue(Exception):
    """Ends a prompt, because the run has something to do by itself."""


def label(request: Request) -> str:
    if request.kind == "question":
        return "answer › "
    if request.kind == "form":
        return "y = fill it in, n = refuse › "
    if request.fields:
        return "y = yes, e = edit the arguments, n = no › "
    return "y = once, a = for this conversation, n = no › " if request.coverage() else "y = yes, n = no › "


async def present(console: Console, handrail: Handrail, snapshot: Snapshot, turn: int) -> Request:
    """Show the request whose turn it is."""
    index = turn % len(requests := snapshot.requests)
    if len(requests) > 1:
        console.print(f"Request {index + 1} of {len(requests)}. Enter alone shows the next.", style="dim")
    await print_request(console, handrail, snapshot.conversation_id, request := requests[index])
    if coverage := request.coverage():
        console.print(plain(f"  For this conversation, `a` allows {coverage}."), style="dim")
    if request.prefixes is not None:
        console.print(f"  `all` allows {request.coverage(whole_scope=True)}.", style="dim")
    return request


async def prompt_until(session: PromptSession[str], prompt: str, wake_at: float | None) -> str:
    """Raises `TimerDue` at that time, but never while something is typed."""

    async def ring(at: float) -> None:
        while time.time() < at or session.default_buffer.text:
            await asyncio.sleep(0.2)
        if not session.app.is_done:
            session.app.exit(exception=TimerDue())

    def arm() -> None:
        if wake_at:
            session.app.create_background_task(ring(wake_at))

    return await session.prompt_async(prompt, pre_run=arm)


async def interpret(request: Request, line: str, workspace: Path) -> Respond | None:
    """None if the line is no answer. Only an exact y, a or n settles a permission or a sign-off."""
    word, respond = line.strip().lower(), Respond(request_id=request.id, user=user_name())
    answer: dict[str, Any]
    if request.kind == "question" and word:
        answer = {"text": request.meant_by(line)}
        if request.strict and answer["text"].strip().casefold() not in request.options:
            return None
    elif word in ("y", "yes") and request.kind == "form":
        answer = {"approve": True, "fields": await _ask_fields(request, request.prefill, workspace)}
    elif word in ("y", "yes") or (request.scope and word in ("a", "always")):
        answer = {"approve": True, "remember": word.startswith("a")}
    elif word == "all" and request.prefixes is not None:
        answer = {"approve": True, "remember_all": True}
    elif word in ("e", "edit") and request.kind == "approval" and request.fields:
        answer = await _edit(request, workspace)
    elif word in ("n", "no"):
        answer = await _refuse()
    else:
        return None
    return respond.model_copy(update=answer)


async def ask_requests(handrail: Handrail, snapshot: Snapshot, workspace: Path) -> Respond | None:
    """The answer to any one of them. None if the person leaves them waiting, with Ctrl-C or Ctrl-D."""
    requests, turn = snapshot.requests, 0
    try:
        while True:
            request = await present(err, handrail, snapshot, turn)
            if await take_early_typing(create_input(), interruptible=True):
                err.print(TOO_EARLY, style="dim")
            while (line := await prompt_until(_session(), label(request), snapshot.wake_at)) or len(requests) == 1:
                if respond := await interpret(request, line, workspace):
                    return respond
            turn += 1
    except (KeyboardInterrupt, EOFError):
        return None


async def ask_inputs(
    workflow: str, fields: dict[str, FieldSpec], given: dict[str, str], *, optional_too: bool = False
) -> dict[str, str]:
    values = dict(given)
    for name, field in fields.items():
        while name not in values and (field.required or optional_too):
            about = ", ".join(filter(None, [field.description, " or ".join(map(str, field.enum or ())) or field.type]))
            default = f" [{field.default}]" if field.default is not None else ""
            try:
                text = await _read(plain(f"{name} ({about}){default} › "), secret=field.secret)
                if not text and not field.required:
                    break
                check_values({name: field}, {name: text} if text else {}, typed=True)
                values[name] = text
            except FieldError as error:
                err.print(plain(str(error)), style="red")
            except (KeyboardInterrupt, EOFError) as error:
                raise UsageError(f"{workflow} was not started.") from error
    return values


async def _ask_fields(request: Request, current: dict[str, Any], workspace: Path) -> dict[str, Any]:
    """Each until it fits, starting from its `current` value. Of an approval's, only the changed ones are given."""
    given: dict[str, Any] = {}
    is_form = request.kind == "form"
    for name, field in request.fields.items():
        spec, before = FieldSpec.model_validate(field), as_text(current[name]) if name in current else ""
        prompt = plain(f"{name} ({about_field(field) if is_form else field['type']}) › ")
        while (
            (text := await _read(prompt, secret=spec.secret, default=before)) != before
            or spec.required
            or (is_form and text)
        ):
            try:
                given |= check_given(
                    {name: spec}, {name: text} if text or (before and not is_form) else {}, workspace, "field"
                )
                break
            except FieldError as error:
                err.print(plain(str(error)), style="red")
    return given


async def _edit(request: Request, workspace: Path) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    word = "e"
    while word not in ("y", "yes", "n", "no"):
        if word in ("e", "edit"):
            changed |= await _ask_fields(request, request.values | changed, workspace)
            err.print("The arguments are now:", style="bold yellow")
            print_values(err, request.values | changed)
        word = (await _read(label(request))).strip().lower()
    return {"approve": True, "fields": changed} if word.startswith("y") else await _refuse()


async def confirm(question: str, *, default: bool = True) -> bool:
    """Enter alone gives the default."""
    prompt = f"{question} [{'Y/n' if default else 'y/N'}] › "
    try:
        while (word := (await _read(prompt)).strip().lower()) not in ("", "y", "yes", "n", "no"):
            pass
    except (KeyboardInterrupt, EOFError) as error:
        raise UsageError("Nothing was started." if default else "Nothing was changed.") from error
    return word.startswith("y") if word else default


async def _refuse() -> dict[str, Any]:
    reason = await _read("Why not? › ") if sys.stdin.isatty() else ""
    return {"approve": False, "text": reason.strip() or None}


def _session() -> PromptSession[str]:
    return PromptSession(output=create_output(sys.stderr))


async def _read(prompt: str, *, secret: bool = False, default: str = "") -> str:
    if not sys.stdin.isatty():
        err.print(prompt)
        return input() or default
    return await _session().prompt_async(prompt, is_password=secret, default=default)
