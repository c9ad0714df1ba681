"""Keeping a thread within its model's window, by putting a summary in place of its older messages."""

from collections.abc import Sequence

from handrail.base.errors import ContextOverflowError, ModelError
from handrail.base.events import ModelUsed, Usage
from handrail.base.text import clip_tokens, estimate_tokens
from handrail.chat.agent import Agent, Chat
from handrail.chat.events import Compacted
from handrail.chat.thread import size_of
from handrail.llm.messages import AssistantMessage, Message, UserMessage, after_compaction
from handrail.llm.model import Model, ModelRequest

_SMALLEST_BATCH = 400


async def compact(chat: Chat, agent: Agent, *, everything: bool = False) -> bool:
    """Replace the older messages by a summary. False if there is nothing to gain. A failed summary logs nothing."""
    thread = chat.threads[agent.thread]
    window = min(agent.model.context_tokens, thread.tokens)
    cut = len(thread.messages) if everything else _cut_point(thread.messages, window // 5)
    old, kept = thread.messages[:cut], thread.messages[cut:]
    if not any(isinstance(message, AssistantMessage) for message in old):
        return False
    summary_tokens = max(window // 8, 500)
    # The first message of a compacted thread is the earlier summary, which is handed over by itself.
    entries = [_flatten(message) for message in old[thread.summary is not None :]]
    summary, usage = await _summarise(chat, agent.summary_model, thread.summary, entries, summary_tokens)
    request = thread.request.text if thread.request and thread.request not in kept else None
    opening = chat.prompts.render("compacted", summary=summary, request=request)
    await chat.journal.commit(
        ModelUsed(thread=agent.thread, model=agent.summary_model.name, usage=usage, purpose="summary"),
        Compacted(thread=agent.thread, summary=summary, opening=opening, kept=len(kept)),
    )
    return True


def _cut_point(messages: Sequence[Message], keep_tokens: int) -> int:
    """The start of the longest tail that fits, and that parts no result from its call."""
    cut = len(messages)
    for index in reversed(range(1, len(messages))):
        keep_tokens -= _kept_size(messages[index])
        if keep_tokens < 0:
            break
        if messages[index].role != "tool":
            cut = index
    return cut


def _kept_size(message: Message) -> int:
    """A message's tokens after compaction. They include its reasoning, which can be far longer than its text."""
    kept = after_compaction(message)
    reasoning = kept.native if isinstance(kept, AssistantMessage) else None
    return size_of(kept) + (estimate_tokens(reasoning.model_dump_json()) if reasoning else 0)


def _flatten(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        calls = [f"[agent calls {call.name}] {call.arguments}" for call in message.calls]
        return "\n".join([f"[agent] {message.text}", *calls] if message.text else calls)
    return f"[{message.origin if isinstance(message, UserMessage) else 'result'}] {message.text}"


async def _summarise(
    chat: Chat, model: Model, summary: str | None, entries: list[str], limit: int
) -> tuple[str, Usage]:
    """Fold the entries into the summary, in as many batches as the summary model's own window needs."""
    usage, room = Usage(), model.context_tokens // 2
    system = chat.prompts.render("summary-system", words=min(limit // 3, 1500))
    while entries:
        batch = _batch(entries, room)
        text = chat.prompts.render("summary", earlier=summary, transcript="\n\n".join(batch))
        try:
            reply = await model.reply(ModelRequest(system, (), [UserMessage(text=text)], payer=chat.payer))
        except ContextOverflowError:
            if room <= _SMALLEST_BATCH:
                raise
            room = min(room, estimate_tokens(text)) // 2
            continue
        if not reply.message.text.strip():
            raise ModelError(f"{model.name} wrote an empty summary, so the conversation could not be compacted.")
        summary = clip_tokens(reply.message.text.strip(), limit)
        usage, entries = usage + reply.usage, entries[len(batch) :]
    return summary or "", usage


def _batch(entries: list[str], room: int) -> list[str]:
    batch = [clip_tokens(entries[0], room)]
    room -= estimate_tokens(batch[0])
    for entry in entries[1:]:
        room -= estimate_tokens(entry)
        if room < 0:
            break
        batch.append(entry)
    return batch
