"""A thread is one agent's side of the log, folded: what the model sees, and which calls are still open."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from handrail.base.errors import ConflictError
from handrail.base.events import MAIN, Event, TurnEnded, TurnStarted
from handrail.base.text import estimate_tokens
from handrail.base.values import Value
from handrail.chat import events
from handrail.llm.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage, after_compaction
from handrail.tools.masked_file import SeenFiles

Cause = Literal["failed", "empty", "cut_off", "unread"]


@dataclass(frozen=True)
class Call:
    """A tool call with its place in the log. Providers' own ids are not unique enough to go by."""

    reply_seq: int
    index: int
    reply: AssistantMessage

    @property
    def key(self) -> str:
        return f"{self.reply_seq}.{self.index}"

    @property
    def wire(self) -> ToolCall:
        return self.reply.calls[self.index]


class Thread:
    def __init__(self) -> None:
        self.prompt: events.PromptFixed | None = None
        self.messages: list[Message] = []
        self.marks: set[str | None] = set()
        self.open_calls: list[Call] = []
        self.started: str | None = None
        """The key of the last call that was started."""
        self.record: list[tuple[Call, ToolResult]] = []
        """Every finished call. Compaction does not touch it."""
        self.files = SeenFiles()
        self.summary: str | None = None
        self.request: UserMessage | None = None
        """The latest message from the user."""
        self.request_seq = 0
        self.in_turn = False
        self.replies = 0
        """How many replies the model has given in this turn."""
        self.asked_seq = 0
        """Where the turn began, or the user last spoke."""
        self.replied_seq = 0
        self._deferred: list[UserMessage] = []
        self._estimate = 0
        self._counted = 0

    @property
    def at_rest(self) -> bool:
        """The model has had the last word, and called nothing."""
        return bool(self.messages) and isinstance(self.messages[-1], AssistantMessage) and not self.open_calls

    @property
    def tokens(self) -> int:
        """The next request's size. The estimate is a floor, since some servers count only what they did not drop."""
        return max(self._counted, self._estimate * 3 // 4)

    def apply(self, event: Event) -> None:
        match event.fact:
            case TurnStarted():
                self.in_turn, self.replies, self.asked_seq = True, 0, event.seq
            case TurnEnded():
                self.in_turn = False
            case events.PromptFixed() as prompt:
                self.prompt = prompt
                self._grow(estimate_tokens(prompt.model_dump_json()))
            case events.MessageAdded(message=message):
                if message.origin == "user":
                    self.request, self.request_seq, self.asked_seq = message, event.seq, event.seq
                    # Only the main thread has turns. On any other, each task is one.
                    self.replies = self.replies if event.fact.thread == MAIN else 0
                self._deferred.append(message)
            case events.Replied(message=reply, context_tokens=counted):
                self._show(reply)
                self._counted = counted or self._counted
                self.open_calls = [Call(event.seq, index, reply) for index in range(len(reply.calls))]
                self.replies, self.replied_seq = self.replies + 1, event.seq
            case events.CallStarted(key=key):
                self.started = key
            case events.CallFinished(result=result, seen=file):
                self.record.append((finished := self.open_calls.pop(0), result))
                if file:
                    self.files.add(finished.key, finished.reply_seq, file)
                self._show(result)
            case events.CallObserved() as seen:
                call = ToolCall(id=f"observed-{event.seq}", name=seen.name, arguments=seen.arguments)
                result = ToolResult(call_id=call.id, text=seen.text, error="failed" if seen.failed else None)
                self.record.append((Call(event.seq, 0, AssistantMessage(calls=(call,))), result))
            case events.Compacted() as compacted:
                self._cut(compacted)
        # Providers want results straight after their calls, so what is said in between waits.
        while self._deferred and not self.open_calls:
            self._show(self._deferred.pop(0))

    def _show(self, message: Message) -> None:
        self.messages.append(message)
        if not isinstance(message, AssistantMessage):
            self.marks.add(message.mark)
        self._grow(size_of(message))

    def _grow(self, tokens: int) -> None:
        self._estimate += tokens
        self._counted += tokens

    def _cut(self, compacted: events.Compacted) -> None:
        kept = self.messages[len(self.messages) - compacted.kept :]
        in_view = set(map(id, kept))
        self.files.keep_only({call.key for call, result in self.record if id(result) in in_view})
        self.summary, self.prompt = compacted.summary, None
        self.messages, self.marks, self._estimate, self._counted = [], set(), 0, 0
        self._show(UserMessage(text=compacted.opening, origin="handrail"))
        for message in kept:
            self._show(after_compaction(message))


class Threads(defaultdict[str, Thread]):
    def __init__(self) -> None:
        super().__init__(Thread)

    def apply(self, event: Event) -> None:
        if isinstance(event.fact, events.ThreadFact):
            self[event.fact.thread].apply(event)
        elif isinstance(event.fact, TurnStarted | TurnEnded):
            self[MAIN].apply(event)


def size_of(message: Message) -> int:
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    return 8 + estimate_tokens(message.text) + sum(16 + estimate_tokens(call.arguments) for call in calls)


class Unanswered(Value):
    seq: int
    """The number of the event that ended the turn."""
    cause: Cause


class ReplyStatus:
    """How the chat's agent last answered: which messages it has not read, and whether it is worth asking again."""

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
            case events.MessageAdded(message=message, thread=thread) if thread == MAIN and message.origin == "user":
                # Outside a turn, a message is for the planner.
                self.unread += [event.seq] * self._in_turn
                self.unanswered = None
            case events.Replied(message=reply, thread=thread, cut_off=cut_off) if thread == MAIN:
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
