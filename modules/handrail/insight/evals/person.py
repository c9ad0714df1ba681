"""The person, as a case's `answers` play them."""

import json
from collections.abc import Sequence

from handrail.base.requests import Request
from handrail.insight.evals.case import CaseAnswer
from handrail.runtime.commands import Respond, Say

USER = "eval"
NO_ANSWER = "I have nothing to add. Decide from what you have."


class ScriptedPerson:
    def __init__(self, answers: Sequence[CaseAnswer], *, plain: bool) -> None:
        self._left = [it for it in answers if not plain or it.waive is None]
        self._plain = plain

    def respond(self, request: Request) -> Respond | None:
        """The case's answer, or None if it has none for a decision. A permission beyond `--yes` is refused."""
        respond = Respond(request_id=request.id, user=USER)
        if request.scope:
            return respond.model_copy(update={"approve": False})
        if request.topic == "test_command":  # The case's `tests` gives that. Any other words would be run.
            return None
        reply = self._take(request)
        if reply and request.topic == "waiver":
            return respond.model_copy(update={"approve": reply.waive, "text": reply.text})
        if request.kind == "question" and (reply or not request.strict):
            return respond.model_copy(update={"text": _in_words(reply) if reply else NO_ANSWER})
        return respond.model_copy(update=reply.model_dump(exclude={"stage", "waive"})) if reply else None

    def follow_up(self, last_words: str) -> Say | None:
        """The next answer, if an agent with no workflow has asked in its reply and not through a tool."""
        if self._plain and self._left and any(mark in last_words for mark in "?？"):
            return Say(text=_in_words(self._left.pop(0)), user=USER)
        return None

    def _take(self, request: Request) -> CaseAnswer | None:
        """The first unused answer that fits. In a plain trial every request is a question, so they go in order."""
        for reply in self._left:
            if reply.waive is not None or request.topic == "waiver":
                fits = reply.waive is not None and request.topic == "waiver"
            else:
                fits = reply.is_decision == (request.kind != "question")
            if self._plain or (fits and reply.stage in (None, request.stage)):
                self._left.remove(reply)
                return reply
        return None


def _in_words(reply: CaseAnswer) -> str:
    verdict = {True: "Yes, I approve.", False: "No, I don't approve.", None: ""}[reply.approve]
    fields = json.dumps(reply.fields, ensure_ascii=False) if reply.fields else ""
    return " ".join(filter(None, [verdict, reply.text, fields]))
