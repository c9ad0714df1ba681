"""Questions, permissions, sign-offs and inputs, asked at a terminal."""

import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.output import create_output

from handrail.base.errors import UsageError
from handrail.base.requests import Request
from handrail.plugin.commands import Respond
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.schema import Workflow
from handrail_server.cli.console import err, plain
from handrail_server.cli.driving import user_name
from handrail_server.cli.standing import print_request


def label(request: Request) -> str:
    if request.kind == "question":
        return "answer › "
    return "y = once, a = for this conversation, n = no › " if request.scope else "y = yes, n = no › "


def take_early_typing() -> str:
    """What was typed before a request was shown. It must not answer it: a stray y would grant something unseen."""
    keyboard = create_input()
    with keyboard.raw_mode():
        keys = get_typeahead(keyboard)
        while more := keyboard.read_keys():
            keys += more
    return "".join(key.data for key in keys if key.data.isprintable() or key.data.isspace()).replace("\r", "\n")


async def interpret(request: Request, line: str) -> Respond | None:
    """None if the line is no answer. Only an exact y, a or n settles a permission or a sign-off."""
    word, user = line.strip().lower(), user_name()
    if request.kind == "question":
        numbered = {str(number): option for number, option in enumerate(request.options, 1)}
        text = line if line.strip() in request.options else numbered.get(word, line)
        return Respond(request_id=request.id, text=text, user=user) if word else None
    if word in ("y", "yes") or (request.scope and word in ("a", "always")):
        return Respond(request_id=request.id, approve=True, remember=word.startswith("a"), user=user)
    if word in ("n", "no"):
        reason = await _read("What should the agent know? › ") if sys.stdin.isatty() else ""
        return Respond(request_id=request.id, approve=False, text=reason.strip() or None, user=user)
    return None


async def ask_request(request: Request) -> Respond | None:
    """None if the person leaves it waiting, with Ctrl-C or Ctrl-D."""
    take_early_typing()
    print_request(err, request)
    try:
        while (respond := await interpret(request, await _read(label(request)))) is None:
            pass
    except (KeyboardInterrupt, EOFError):
        return None
    return respond


async def ask_inputs(workflow: Workflow, given: dict[str, str], *, optional_too: bool = False) -> dict[str, str]:
    values = dict(given)
    for name, field in workflow.inputs.items():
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
                raise UsageError(f"{workflow.name} was not started.") from error
    return values


async def _read(prompt: str, *, secret: bool = False) -> str:
    session: PromptSession[str] = PromptSession(output=create_output(sys.stderr))
    return await session.prompt_async(prompt, is_password=secret)
