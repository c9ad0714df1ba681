"""How the chat's agent last answered: which messages it has not read, and whether it is worth asking again."""

from typing import Literal

from handrail.base.errors import ConflictError
from handrail.base.events import MAIN, Event, TurnEnded, TurnStarted
from handrail.base.values import Value
from handrail.chat.events import MessageAdded, Replied

Cause = Literal["failed", "empty", "cut_off", "unread"]


class Unanswered(Value):
    seq: int
    """The number of the event that ended the turn."""
    cause: Cause


class ReplyStatus:
    def __init__(self) -> None:
        self.unread: list[int] = []
        """The numbers of the user's messages since the last reply."""
        self.ended_seq = 0
        """Where the last turn ended."""
        self.unanswered: Unanswered | None = None
        self._reply_problem: Cause | None = None
        self._in_turn = False

    def apply(self, event: Event) -> None:
        match event.fact:
            case TurnStarted():
                self._in_turn, self._reply_problem, self.unanswered = True, None, None
            case MessageAdded(message=message, thread=thread) if thread == MAIN and message.origin == "user":
                # Outside a turn, a message is for the planner.
                self.unread += [event.seq] * self._in_turn
                self.unanswered = None
            case Replied(message=reply, thread=thread, cut_off=cut_off) if thread == MAIN:
                self.unread = []
                self._reply_problem = "cut_off" if cut_off else None if reply.text.strip() or reply.calls else "empty"
            case TurnEnded(reason=reason):
                self._in_turn, self.ended_seq = False, event.seq
                cause = "failed" if reason == "error" else "unread" if self.unread else self._reply_problem
                self.unanswered = Unanswered(seq=event.seq, cause=cause) if cause else None

    def to_retry(self, seq: int | None) -> Unanswered:
        """`seq` names the turn that the user saw fail. With None, it is the last one."""
        if self.unanswered and seq in (None, self.unanswered.seq):
            return self.unanswered
        why = "the last reply did not fail" if seq is None else "the conversation has gone on since that reply"
        raise ConflictError(f"There is nothing to try again: {why}.")

    def run_started(self, seq: int) -> None:
        """The command that began a run was for Handrail, and the run takes the place of any turn before it."""
        self.unread = [it for it in self.unread if it != seq - 1]
        self.unanswered = None
