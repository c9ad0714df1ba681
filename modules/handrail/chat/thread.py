"""A thread is one agent's side of the log, folded: what the model sees, and which calls are still open."""

from collections import defaultdict
from dataclasses import dataclass

from handrail.base.events import MAIN, Event, TurnEnded, TurnStarted
from handrail.base.text import estimate_tokens
from handrail.chat.events import (
    CallFinished,
    CallObserved,
    CallStarted,
    Compacted,
    MessageAdded,
    PromptFixed,
    Replied,
    ThreadFact,
)
from handrail.llm.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage, after_compaction
from handrail.tools.seen_files import SeenFiles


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
        self.prompt: PromptFixed | None = None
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
            case PromptFixed() as prompt:
                self.prompt = prompt
                self._grow(estimate_tokens(prompt.model_dump_json()))
            case MessageAdded(message=message):
                if message.origin == "user":
                    self.request, self.request_seq, self.asked_seq = message, event.seq, event.seq
                    # Only the main thread has turns. On any other, each task is one.
                    self.replies = self.replies if event.fact.thread == MAIN else 0
                self._deferred.append(message)
            case Replied(message=reply, context_tokens=counted):
                self._show(reply)
                self._counted = counted or self._counted
                self.open_calls = [Call(event.seq, index, reply) for index in range(len(reply.calls))]
                self.replies, self.replied_seq = self.replies + 1, event.seq
            case CallStarted(key=key):
                self.started = key
            case CallFinished(result=result, seen=file):
                self.record.append((finished := self.open_calls.pop(0), result))
                if file:
                    self.files.add(finished.key, finished.reply_seq, file)
                self._show(result)
            case CallObserved() as seen:
                call = ToolCall(id=f"observed-{event.seq}", name=seen.name, arguments=seen.arguments)
                result = ToolResult(call_id=call.id, text=seen.text, error="failed" if seen.failed else None)
                self.record.append((Call(event.seq, 0, AssistantMessage(calls=(call,))), result))
            case Compacted() as compacted:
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

    def _cut(self, compacted: Compacted) -> None:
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
        if isinstance(event.fact, ThreadFact):
            self[event.fact.thread].apply(event)
        elif isinstance(event.fact, TurnStarted | TurnEnded):
            self[MAIN].apply(event)


def size_of(message: Message) -> int:
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    return 8 + estimate_tokens(message.text) + sum(16 + estimate_tokens(call.arguments) for call in calls)
