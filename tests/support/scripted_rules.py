"""What providers refuse in a history, whatever the protocol."""

import hashlib
import json
import re

from tests.support.scripted_protocols import require

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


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
    """Reasoning is signed together with all that came before it, as the newer Claude models do."""

    def __init__(self):
        self._before_call = {}

    def issue(self, seen, number, ids):
        text, prefix = f"Thought {number}.", prefixes(seen)[-1]
        self._before_call |= dict.fromkeys(ids, prefix)
        return text, sign(text, prefix)

    def check(self, seen):
        before = prefixes(seen)
        for message in seen.messages:
            for text, *signature in message.thoughts:
                require(
                    signature == [sign(text, before[message.start])],
                    "Invalid signature in thinking block: it was altered, or what came before it has changed.",
                )
            # After a compaction the call has another prefix, and then its reasoning has to go.
            if message.calls and self._before_call.get(message.ids[0]) == before[message.start]:
                require(message.thoughts, "The thinking that came before a tool call must be passed back.")


def prefixes(seen):
    """A digest of the request up to each item of its history, and one of the whole."""
    digest = hashlib.sha256(json.dumps(seen.head).encode())
    found = [digest.hexdigest()]
    for item in seen.history:
        digest.update(json.dumps(item).encode())
        found.append(digest.hexdigest())
    return found


def sign(text, prefix):
    return hashlib.sha256((text + prefix).encode()).hexdigest()
