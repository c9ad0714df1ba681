"""What can be said of a command without holding its conversation, so that a sender can be refused at once."""

from handrail.app.standing import Standing
from handrail.base.errors import ConflictError, TooLargeError, UsageError
from handrail.base.events import Fact
from handrail.base.requests import Answer, Answered, Requests
from handrail.base.text import estimate_tokens
from handrail.llm.model import Model
from handrail.plugin.commands import Activate, Respond, Say


def check_message(command: Say | Activate, model: Model) -> None:
    _check_size(command.text, model)
    if not (command.text.strip() or command.attachments):
        raise UsageError("The message is empty.")


def check_speakable(standing: Standing) -> None:
    if standing.host:
        raise ConflictError(f"This conversation's agent runs in {standing.host.host}. Write to it there.")


def answer(requests: Requests, respond: Respond, model: Model) -> list[Fact]:
    """The facts that settle the request; none if it has this very answer already."""
    given = Answer(approve=respond.approve, text=respond.text, remember=respond.remember, by=respond.user)
    if requests.answers.get(respond.request_id) == given:
        return []
    request = requests.open.get(respond.request_id)
    if request is None:
        why = "has been answered otherwise" if respond.request_id in requests.answers else "no longer needs an answer"
        raise ConflictError(f"Request {respond.request_id} {why}.")
    if request.kind == "question" and not (respond.text or "").strip():
        raise UsageError(f"This is a question, so answer it with text: {request.prompt}")
    if request.kind != "question" and respond.approve is None:
        raise UsageError(f"Approve or reject this; text alone is neither: {request.prompt}")
    _check_size(respond.text or "", model)
    return [Answered(request_id=request.id, answer=given)]


def _check_size(text: str, model: Model) -> None:
    """Compaction keeps the latest message word for word, so it has to leave room for the rest."""
    limit = model.context_tokens // 3
    if (size := estimate_tokens(text)) > limit:
        raise TooLargeError(
            f"That is about {size:,} tokens, and this model has room for {limit:,}. Put it in a file instead."
        )
