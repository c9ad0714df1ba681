"""What a person can ask of a conversation, and the slash commands that say it."""

import io
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, TypeAdapter

from handrail.base.errors import UsageError
from handrail.base.values import Value
from handrail.chat.events import Attachment


class _Command(Value):
    interrupts: ClassVar[bool] = False
    """Whether it cuts into a turn at once, instead of waiting for the next round."""
    user: str = "user"


class Typed(_Command):
    """A command that shows in the conversation as the user's message."""

    key: str | None = None
    attachments: tuple[Attachment, ...] = ()


class Say(Typed):
    do: Literal["say"] = "say"
    text: str
    seen: tuple[str, ...] | None = None
    """The requests that were open when it was written, if that is known. It answers no other."""


class Activate(Typed):
    do: Literal["activate"] = "activate"
    name: str
    path: str | None = None
    """Where the workflow is, if not in the library."""
    task: str = ""
    inputs: dict[str, Any] = {}
    approved: tuple[str, ...] = ()
    tests: str | None = None
    """The command for `tests` gates that name none."""
    hash: str | None = None
    """The hash of the files that the person was shown. Any others are refused."""
    typed: bool = False
    """It is a line of a chat, and not a program's call."""

    @property
    def text(self) -> str:
        option = f" --tests {shlex.quote(self.tests)}" if self.tests else ""
        return f"/workflow {self.name}{option} {self.task}".strip()


class AskForPlan(Typed):
    do: str
    task: str
    plan_id: str | None = None
    """The id to give the plan, so that whoever leaves this in the inbox can find it."""

    @property
    def text(self) -> str:
        return f"/{self.do} {self.task}"


class Plan(AskForPlan):
    do: Literal["plan"] = "plan"


class Replan(AskForPlan):
    """A change of direction: stop the run, and plan with its request and this one."""

    interrupts = True
    do: Literal["replan"] = "replan"


class EditPlan(_Command):
    do: Literal["edit_plan"] = "edit_plan"
    plan_id: str
    candidate: str
    source: str
    hash: str
    """The hash of the candidate as it was opened."""


class Confirm(_Command):
    do: Literal["confirm"] = "confirm"
    plan_id: str | None = None
    """The latest if left out."""
    candidate: str
    inputs: dict[str, Any] = {}
    tests: str | None = None


class Respond(_Command):
    do: Literal["respond"] = "respond"
    request_id: str
    approve: bool | None = None
    text: str | None = None
    remember: bool = False
    remember_all: bool = False
    fields: dict[str, Any] = {}


class Control(_Command):
    """A command that steers the run. It is refused if the run, or the visit that it is at, is not the one named."""

    run_id: str | None = None
    visit: str | None = None


class Resume(Control):
    do: Literal["resume"] = "resume"
    answer: str | None = None
    """For the agent, if the run is blocked."""


class Retry(_Command):
    """Ask again after a turn that gave no whole answer."""

    do: Literal["retry"] = "retry"
    seq: int | None = None
    """The number of the event that ended that turn; the latest if left out."""


class Tell(_Command):
    """A message for one working agent."""

    do: Literal["tell"] = "tell"
    to: str
    text: str
    key: str | None = None


class Revise(_Command):
    """A command that makes a revision. It waits for the stages at work to end."""

    run_id: str | None = None
    """The id to give the revision, so that whoever leaves this in the inbox can tell whether it was applied."""


class GiveFeedback(Revise):
    """Redo a finished stage, and what follows from it."""

    do: Literal["feedback"] = "feedback"
    on: str | None = None
    """The run; the current one if left out."""
    stage: str | None = None
    """The id of a stage or a visit. If left out, the latest report."""
    text: str
    passage: str | None = None
    repeat_effects: bool = False


class Amend(Revise):
    """Go on under an edited definition: a folder or file, the text of a WORKFLOW.md, or edits to the pinned one."""

    do: Literal["amend"] = "amend"
    path: str | None = None
    source: str | None = None
    edits: tuple[dict[str, Any], ...] = ()
    hash: str | None = None
    """The hash of the definition that was edited. The amendment is refused if the run has another by now."""


class Save(_Command):
    do: Literal["save"] = "save"
    name: str


class Show(_Command):
    do: Literal["show"] = "show"
    what: Literal["help", "library", "status", "diff"]
    stage: str | None = None
    """The stage whose diff is wanted."""


class Compact(_Command):
    do: Literal["compact"] = "compact"


class Observe(_Command):
    """A host ran a tool of its own. Hooks write this into the inbox themselves, so its shape is fixed."""

    do: Literal["observe"] = "observe"
    name: str
    arguments: str
    result: str
    failed: bool = False


class Interrupt(_Command):
    interrupts = True
    do: Literal["interrupt"] = "interrupt"


class Deactivate(Control):
    interrupts = True
    do: Literal["deactivate"] = "deactivate"


class Restart(Control):
    interrupts = True
    do: Literal["restart"] = "restart"


class Pass(Control):
    interrupts = True
    do: Literal["pass"] = "pass"
    route: str | None = None


class Undo(_Command):
    """Take back what a run or the last turn did to the files, or with `redo` put back what the last undo took."""

    interrupts = True
    do: Literal["undo"] = "undo"
    run_id: str | None = None
    """If left out: the live run, else the run or the turn that last changed files."""
    to: str | None = None
    """A stage or a visit, to go back only to where that began."""
    redo: bool = False
    keep: tuple[str, ...] = ()
    """Files to leave as they are."""
    token: str | None = None
    """The token of the preview that the person saw."""


_ForChat = Undo | Say | Respond | Retry | Interrupt | Compact | Observe | Show | Save
_ForPlan = Plan | Replan | EditPlan | Confirm
_ForRun = Activate | Deactivate | Resume | Restart | Pass | Tell | GiveFeedback | Amend
Command = Annotated[_ForChat | _ForPlan | _ForRun, Field(discriminator="do")]

COMMANDS: TypeAdapter[Command] = TypeAdapter(Command, config={"defer_build": True})

SLASH_COMMANDS = {
    "/workflow": "List the workflows",
    "/workflow NAME [TASK]": 'Start a workflow. Before TASK, --tests "COMMAND" names its test command',
    "/workflow status": "Show where the run stands",
    "/workflow stop": "Stop the run",
    "/workflow resume": "Go on at the same stage, with a fresh allowance",
    "/workflow restart": "Start the run anew",
    "/workflow pass [NEXT]": "Pass the stage by hand; this is recorded as an override",
    "/workflow save NAME": "Have the agent write what this conversation did as a workflow",
    "/plan TASK": "Get two or three plans for a task",
    "/choose NUMBER": "Run one of the plans on offer",
    "/replan TEXT": "Stop the run, and plan again with both requests",
    "/to STAGE TEXT": "Send a message to one working agent",
    "/diff [STAGE]": "Show what the run or the conversation changed",
    "/undo [STAGE]": "Take the changes back, or only those since a stage began",
    "/redo": "Put back what the last undo took",
    "/retry": "Ask again after a reply that failed, was empty or was cut off",
    "/compact": "Replace the older messages by a summary",
    "/help": "Show these commands",
}

_TAKE_NO_WORDS: dict[str, Callable[..., Command]] = {
    "/workflow": partial(Show, what="library"),
    "/workflow status": partial(Show, what="status"),
    "/workflow stop": Deactivate,
    "/workflow resume": Resume,
    "/workflow restart": Restart,
    "/retry": Retry,
    "/compact": Compact,
    "/help": partial(Show, what="help"),
}


def parse(text: str, user: str = "user") -> Command:
    """What a line typed in a chat asks for. `/etc/hosts is empty` is a message; `/hlep` is a mistake."""
    first, rest = _split(text)
    if not re.fullmatch(r"/[A-Za-z]+", first):
        return Say(text=text, user=user)
    name, (word, words) = first.lower(), _split(rest)
    if name in ("/workflow", "/workflows"):
        name, rest = f"/workflow {word}".strip(), words
    match name:
        case _ if name in _TAKE_NO_WORDS:
            _refuse_words(name, rest)
            return _TAKE_NO_WORDS[name](user=user)
        case "/workflow pass":
            route, words = _split(rest)
            _refuse_words("/workflow pass [NEXT]", words)
            return Pass(route=route or None, user=user)
        case "/workflow save":
            if not re.fullmatch(r"\w[\w.-]*", rest):
                raise UsageError("Give the new workflow a name of one word, as in: /workflow save weekly-report")
            return Save(name=rest, user=user)
        case _ if name.startswith("/workflow "):
            tests, task = _tests_and_task(rest)
            return Activate(name=word, task=task, tests=tests, typed=True, user=user)
        case "/diff":
            return Show(what="diff", stage=_stage_and_kept("/diff [STAGE]", rest, "--stage")[0], user=user)
        case "/undo":
            to, keep = _stage_and_kept("/undo [STAGE] [--keep FILE]", rest, "--to")
            return Undo(to=to, keep=keep, user=user)
        case "/redo":
            return Undo(redo=True, keep=_stage_and_kept("/redo [--keep FILE]", rest, "")[1], user=user)
        case "/plan":
            return Plan(task=rest, user=user)
        case "/replan":
            return Replan(task=rest, user=user)
        case "/choose":
            if not re.fullmatch(r"c?[0-9]", rest):
                raise UsageError("Give the number of a plan's card, as in: /choose 1")
            return Confirm(candidate=candidate_id(rest), user=user)
        case "/to":
            if not words:
                raise UsageError("Name the stage, then the message, as in: /to research Leave out last year.")
            return Tell(to=word, text=words, user=user)
    raise UsageError(f"There is no command {first}; /help lists them. To send it as a message, put a word first.")


def candidate_id(typed: str) -> str:
    """A terminal shows the candidate `c1` as 1."""
    return f"c{typed}" if typed.isdecimal() else typed


def _stage_and_kept(usage: str, text: str, flag: str) -> tuple[str | None, tuple[str, ...]]:
    """The words that `usage` allows. The stage may follow `flag`, as it does on the command line."""
    wrong = UsageError(f"That is not how to write {usage}, so nothing was done. Put a name with spaces in quotes.")
    stages, kept = list[str](), list[str]()
    try:
        words = iter(shlex.split(text))
        for word in words:
            is_kept = word == "--keep" and word in usage
            (kept if is_kept else stages).append(next(words) if is_kept or word == flag else word)
    except (ValueError, StopIteration):
        raise wrong from None
    if len(stages) > bool(flag) or any(not it or it.startswith("--") for it in stages):
        raise wrong
    return next(iter(stages), None), tuple(kept)


def _tests_and_task(text: str) -> tuple[str | None, str]:
    """`--tests` is an option only before the task, whose own words must never be run as a command."""
    if not (option := re.match(r"--tests(=|\s+|$)", text)):
        return None, text
    rest = io.StringIO(text[option.end() :])
    lexer = shlex.shlex(rest, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    with suppress(ValueError):
        if command := lexer.get_token():
            return command, rest.read().strip()
    raise UsageError('Put the test command in quotes, as in: /workflow fix-bug --tests "make test" Fix the crash')


def _refuse_words(name: str, words: str) -> None:
    if words:
        raise UsageError(f"{name} takes no more words, so nothing was done. Send it alone, and the rest as a message.")


def _split(text: str) -> tuple[str, str]:
    first, rest, *_ = *text.strip().split(maxsplit=1), "", ""
    return first, rest
