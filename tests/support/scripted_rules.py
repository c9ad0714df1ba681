"""What providers refuse in a history, whatever the protocol."""

import hashlib
import json
import re

from tests.support.scripted_protocols import require

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
COMPACTED = "[Handrail] Older messages were replaced"


def check_calls(seen):
    require(seen.messages, "At least one message is required.")
    for name in [*seen.tools, *(name for message in seen.messages for name, _ in message.calls)]:
        require(NAME.fullmatch(name), f"Tool name {name!r} does not match the pattern '^{NAME.pattern}$'.")
    require(len(set(seen.tools)) == len(seen.tools), "Tool names must be unique.")
    used, waiting = set(), set()
    for message in seen.messages:
        if message.role == "tool":
            require(message.ids[0] in waiting, f"No tool call found for the result {message.ids[0]!r}.")
            waiting.remove(message.ids[0])
            continue
        require(not waiting, f"Tool calls {sorted(waiting)} have no results immediately after them.")
        for call_id in message.ids:
            require(NAME.fullmatch(call_id), f"Call id {call_id!r} does not match the pattern '^{NAME.pattern}$'.")
            require(call_id not in used, f"Call ids must be unique: {call_id!r}.")
            used.add(call_id)
            waiting.add(call_id)
    require(not waiting, f"Tool calls {sorted(waiting)} have no results immediately after them.")


class Thoughts:
    """Reasoning is signed together with all that came before it, as the newer Claude models do.

    That holds for every model, so that any test notices a rewritten history. A compaction is the exception: after it,
    Claude refuses its old reasoning, while any other model demands its own back, as DeepSeek does.
    """

    def __init__(self):
        self._before_call = {}
        self._issued = set()

    def issue(self, seen, number, ids):
        text, prefix = f"Thought {number}.", prefixes(seen)[-1]
        self._before_call |= dict.fromkeys(ids, prefix)
        self._issued.add(thought := (text, sign(text, prefix)))
        return thought

    def check(self, seen):
        before = prefixes(seen)
        unbound = "claude" not in seen.model and seen.messages[0].text.startswith(COMPACTED)
        for message in seen.messages:
            for text, *signature in message.thoughts:
                require(
                    signature == [sign(text, before[message.start])]
                    or (unbound and (text, *signature) in self._issued),
                    "Invalid signature in thinking block: it was altered, or what came before it has changed.",
                )
            issued_after = self._before_call.get(message.ids[0]) if message.calls else None
            if issued_after and (unbound or issued_after == before[message.start]):
                require(message.thoughts, "The `reasoning_content` in the thinking mode must be passed back.")


def prefixes(seen):
    """A digest of the request up to each item of its history, and one of the whole."""
    digest = hashlib.sha256(json.dumps(seen.head).encode())
    found = [digest.hexdigest()]
    for item in seen.history:
        digest.update(json.dumps(unmarked(item)).encode())
        found.append(digest.hexdigest())
    return found


def unmarked(item):
    """A message without its cache marks, which are no part of what the model reads."""
    content = item.get("content")
    if not isinstance(content, list):
        return item
    parts = [{name: value for name, value in part.items() if name != "cache_control"} for part in content]
    return item | {"content": parts[0]["text"] if len(parts) == 1 and parts[0].get("type") == "text" else parts}


def sign(text, prefix):
    return hashlib.sha256((text + prefix).encode()).hexdigest()
