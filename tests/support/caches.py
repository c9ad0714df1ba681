"""What a provider's prompt cache could reuse of each request, by the rules that the provider publishes.

A request is a row of blocks: the tools, the system prompt, then the history. Nothing expires.
"""

import json

SMALLEST_PREFIX = 1024
"""In tokens. Anthropic's is from 512 to 4,096, by model."""
LOOKBACK = 20


def as_sent(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def reuse(protocol, requests, count):
    """For each request: its tokens, and how many of them an earlier request left in the cache."""
    stored, found = set(), []
    for seen in requests:
        blocks, written, tried = _RULES[protocol](seen.body)
        texts = tuple(map(as_sent, blocks))
        sizes = [count(text) for text in texts]
        hit = max((end for end in tried if texts[:end] in stored), default=0)
        stored |= {texts[:end] for end in written if sum(sizes[:end]) >= SMALLEST_PREFIX}
        found.append((sum(sizes), sum(sizes[:hit])))
    return found


def _anthropic(body):
    """A prefix is stored only at a mark, and looked for only a little way back from each mark."""
    content = [{"role": message["role"], **block} for message in body["messages"] for block in message["content"]]
    blocks = [*body.get("tools", ()), *body.get("system", ()), *content]
    marks = [end for end, block in enumerate(blocks, 1) if "cache_control" in block]
    marks += [len(blocks)] * ("cache_control" in body)
    unmarked = [{name: value for name, value in block.items() if name != "cache_control"} for block in blocks]
    return unmarked, marks, [end for mark in marks for end in range(max(mark - LOOKBACK, 0) + 1, mark + 1)]


def _responses(body):
    """From GPT-5.6 on, a request is stored whole, and a part of it is never matched."""
    blocks = [*body.get("tools", ()), body.get("instructions", ""), *body["input"]]
    return blocks, [len(blocks)], range(1, len(blocks) + 1)


def _chat(body):
    """Servers such as vLLM match any prefix."""
    blocks = [*body.get("tools", ()), *body["messages"]]
    return blocks, range(1, len(blocks) + 1), range(1, len(blocks) + 1)


_RULES = {"anthropic": _anthropic, "openai": _responses, "openai-chat": _chat}
