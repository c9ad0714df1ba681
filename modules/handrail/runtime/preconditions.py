"""What can be said of a command without holding its conversation, so that a sender can be refused at once."""

from collections.abc import Iterable
from contextlib import suppress

from handrail.base.errors import AskedAgainError, ConflictError, ForbiddenError, TooLargeError, UsageError
from handrail.base.events import Fact
from handrail.base.requests import Answer, Answered, Endorsed, Request
from handrail.base.text import estimate_tokens
from handrail.llm.model import Model
from handrail.run.conflicts import already_running
from handrail.run.decide import decide
from handrail.run.events import Addressed
from handrail.run.inputs import Message
from handrail.runtime.activation import check_given
from handrail.runtime.commands import Activate, Plan, Replan, Respond, Say, Tell
from handrail.runtime.state import Summary
from handrail.workflow.fields import FieldSpec

WHY_WITHDRAWN = "its time ran out, or its run was stopped or changed"


def check_message(command: Say | Activate, model: Model) -> None:
    _check_size(command.text, model)
    if not (command.text.strip() or command.attachments):
        raise UsageError("The message is empty.")


def check_takes_messages(summary: Summary) -> None:
    if summary.host:
        raise ConflictError(f"This conversation's agent runs in {summary.host.host}. Write to it there.")


def check_plannable(summary: Summary, command: Plan | Replan, model: Model) -> None:
    check_takes_messages(summary)
    if not command.task.strip():
        raise UsageError(f"Say what you want done, as in: /{command.do} Find out why sales fell.")
    _check_size(command.task, model)
    if isinstance(command, Replan):
        if summary.runs.current is None:
            raise ConflictError("Nothing has run here, so there is no direction to change. Use /plan TASK.")
    elif run := summary.runs.live:
        raise ConflictError(f"The workflow {run.workflow.name} is running here. /replan TEXT stops it and plans again.")
    elif summary.in_turn:
        raise ConflictError("The agent's turn is not over. Let it finish, or stop it, and then ask for a plan.")


def check_task_taken(summary: Summary, activate: Activate) -> None:
    """To start the live run again is harmless, but it would not hear of another task or test command."""
    run = summary.runs.live
    if run and activate.tests and already_running(summary.runs, activate.name) and activate.tests != run.start.tests:
        raise ConflictError(f"{run.workflow.name} is running here already, with another test command. Stop it first.")
    if run and activate.typed and already_running(summary.runs, activate.name) and activate.task not in run.start.task:
        raise ConflictError(
            f"{run.workflow.name} is running here already, with another task. "
            "Send your words as a message, or stop it first."
        )


def address(summary: Summary, tell: Tell) -> Addressed:
    if (run := summary.runs.live) is None:
        raise ConflictError("No workflow is running, so no agent of one is at work.")
    [addressed] = decide(run, Message(tell.to, tell.text, tell.user, tell.key))
    assert isinstance(addressed, Addressed)
    return addressed


def answer(summary: Summary, respond: Respond, model: Model) -> list[Fact]:
    """The facts that settle the request or count toward its quorum; none if it has this very answer already."""
    requests, name = summary.requests, respond.request_id
    request, earlier = requests.all.get(name), requests.answers.get(name)
    if again := requests.successor(name):
        raise asked_again(again)
    if request and _approves(request, respond) and _is_among(respond.user, request.approved_by):
        return []
    if request is None or not (earlier or name in requests.open):
        raise ConflictError(f"Request {name} no longer needs an answer: {WHY_WITHDRAWN}.")
    if earlier:
        with suppress(UsageError):
            if _as_answer(request, respond, summary) == earlier:
                return []
        raise ConflictError(f"Request {name} has been answered otherwise, by {earlier.by}, who {earlier.verb} it.")
    check_right(request, respond, summary.owner)
    given = _as_answer(request, respond, summary)
    _check_size(respond.text or "", model)
    if given.approve and len(request.approved_by) + 1 < request.quorum:
        return [Endorsed(request_id=name, answer=given)]
    return [Answered(request_id=name, answer=given)]


def asked_again(request: Request) -> AskedAgainError:
    """`request` is the new one."""
    done = " ".join(effect.words for effect in request.done_before)
    return AskedAgainError(f"Since this was asked: {done} So it is asked again, as {request.id}.")


def may_answer(request: Request, user: str) -> bool:
    """Whether a request that is for approvers is for this one."""
    if request.approvers is None or _is_among(user, [request.barred or ""]):
        return False
    return not request.approvers or _is_among(user, request.approvers)


def check_right(request: Request, respond: Respond, owner: str | None) -> None:
    """The owner may always refuse, as they may stop the run."""
    withdraws = respond.approve is False and _is_among(respond.user, [owner or ""])
    if request.approvers is None or withdraws or may_answer(request, respond.user):
        return
    if _is_among(respond.user, [request.barred or ""]):
        raise ForbiddenError("You started this run, so someone else has to approve it.")
    raise ForbiddenError(f"This is for {', '.join(request.approvers)} to answer.")


def _as_answer(request: Request, respond: Respond, summary: Summary) -> Answer:
    approve, text = respond.approve, respond.text
    if respond.fields and not request.fields:
        raise UsageError("Fields fill in a form, and this request is not one.")
    if request.kind == "question":
        if not (text := text or "").strip():
            raise UsageError(f"This is a question, so answer it with text: {request.prompt}")
        if request.strict:
            approve, text = None, text.strip().casefold()
            if text not in request.options:
                raise UsageError(f"Answer with one of: {', '.join(request.options)}.")
    elif _approves(request, respond):
        approve = True
    elif approve is None:
        do = "Fill in its fields, or reject it" if request.kind == "form" else "Approve or reject this"
        raise UsageError(f"{do}; text alone is neither: {request.prompt}")
    fields = {}
    if approve:
        specs = {name: FieldSpec.model_validate(spec) for name, spec in request.fields.items()}
        fields = check_given(specs, respond.fields, summary.workspace, "field")
    remember, whole = respond.remember or respond.remember_all, respond.remember_all
    return Answer(approve=approve, text=text, remember=remember, remember_all=whole, by=respond.user, fields=fields)


def _approves(request: Request, respond: Respond) -> bool:
    """To send a form in is to approve it."""
    if respond.approve is None:
        return request.kind == "form" and bool(respond.fields or not respond.text)
    return respond.approve


def _is_among(user: str, names: Iterable[str]) -> bool:
    return any(user.casefold() == name.casefold() for name in names)


def _check_size(text: str, model: Model) -> None:
    """Compaction keeps the latest message word for word, so it has to leave room for the rest."""
    limit = model.context_tokens // 3
    if (size := estimate_tokens(text)) > limit:
        raise TooLargeError(
            f"That is about {size:,} tokens, and this model has room for {limit:,}. Put it in a file instead."
        )
