"""The tokens that Handrail adds, and the share of each request that a cache can reuse. Run it with `make bench`.

It counts the JSON that a scripted server received in a real run. The first run downloads a tokenizer of 2 MB.
"""

import argparse
import asyncio
import os
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

from tokenizers import Tokenizer

from tests.support.bug_fix import CONTEXT_TOKENS, fix_a_bug
from tests.support.caches import as_sent, reuse
from tests.support.rig import Rig, role_of
from tests.support.scripted import PROTOCOLS, ScriptedModel
from tests.support.small_fix import make_small_fix, written_by

BRIEF = "[Handrail] Workflow fix-bug, stage "


def record(protocol, job=fix_a_bug, window=CONTEXT_TOKENS):
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel(protocol=protocol) as model:
        home, work = Path(scratch, "home"), Path(scratch, "work")
        work.mkdir()
        ours = ("ANTHROPIC_", "OPENAI_", "HANDRAIL_", "OTEL_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        env |= model.env | {"HANDRAIL_HOME": str(home), "HANDRAIL_CONTEXT_TOKENS": str(window)}
        with mock.patch.dict(os.environ, env, clear=True):
            snapshot = asyncio.run(job(Rig(model, home, work)))
        assert snapshot.status == "done" and not model.refused, (snapshot.status, model.refused)
        return model.requests


def kinds_of(requests):
    kinds, last = [], {}
    for seen in requests:
        role = role_of(seen)
        carries_on = role in last and seen.extends(last[role])
        if role == "summary":
            kinds.append("The summary for a compaction")
        elif role == "reviewer":
            kinds.append("A review's later requests" if carries_on else "A review's first")
        elif role not in last:
            kinds.append("The chat's first")
        else:
            kinds.append("The agent's later requests" if carries_on else "The agent's first after a compaction")
        last[role] = seen
    return kinds


def added(requests, count):
    def size(value):
        return count(as_sent(value))

    def span(texts):
        sizes = [size(text) for text in texts]
        return f"{min(sizes):,} to {max(sizes):,}"

    system, tools = size(requests[0].system), size(requests[0].body["tools"])
    reviews = [seen for seen in requests if role_of(seen) == "reviewer" and len(seen.messages) == 1]
    said = {message.text for seen in requests if role_of(seen) == "agent" for message in seen.messages}
    return {
        "System prompt, with the built-in workflows listed": f"{system:,}",
        f"Schemas of the {len(requests[0].tools)} tools": f"{tools:,}",
        "**The two together**": f"**{system + tools:,}**",
        "A stage's brief": span(text[text.index(BRIEF) :] for text in said if BRIEF in text),
        "A review: its system prompt and tools": f"{size(reviews[0].system) + size(reviews[0].body['tools']):,}",
        "A review: the task, with the record of the stage": span(seen.last for seen in reviews),
    }


def small_fix(gate, batched, count):
    requests = record("anthropic", partial(make_small_fix, gate=gate, batched=batched), window=200_000)
    by_role = {role: [seen for seen in requests if role_of(seen) == role] for role in ("agent", "reviewer")}
    sent = {role: sum(size for size, _ in reuse("anthropic", own, count)) for role, own in by_role.items()}
    written = count(written_by(gate, reviews=len(by_role["reviewer"]) // 2))
    return {
        "Requests of the agent and of reviewers": " and ".join(str(len(own)) for own in by_role.values()),
        "The agent's input": f"{sent['agent']:,}",
        "The reviewers' input": f"{sent['reviewer']:,}",
        "Output": f"{written:,}",
        "**In all**": f"**{sum(sent.values()) + written:,}**",
    }


def share(pairs):
    return f"{sum(reused for _, reused in pairs) / sum(size for size, _ in pairs):.0%}"


def shares(kinds, pairs):
    groups = {}
    for kind, pair in zip(kinds, pairs, strict=True):
        groups.setdefault(kind, []).append(pair)
    groups["**The whole run**"] = pairs
    return {f"{kind} ({len(group)})": share(group) for kind, group in groups.items()}


def each(kinds, pairs):
    numbered = enumerate(zip(kinds, pairs, strict=True), 1)
    return {f"{number}. {kind}": f"{share([pair])} of {pair[0]:,}" for number, (kind, pair) in numbered}


def table(title, columns):
    print(f"| {title} | " + " | ".join(f"`{protocol}`" for protocol in columns) + " |")
    print("|---" * (len(columns) + 1) + "|")
    for row in dict.fromkeys(row for column in columns.values() for row in column):
        print(f"| {row} | " + " | ".join(column.get(row, "") for column in columns.values()) + " |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a model on the hub")
    tokenizer = Tokenizer.from_pretrained(parser.parse_args().tokenizer).compile()

    def count(text):
        return len(tokenizer.encode(text, add_special_tokens=False).ids)

    runs = {protocol: record(protocol) for protocol in PROTOCOLS}
    cached = {protocol: (kinds_of(requests), reuse(protocol, requests, count)) for protocol, requests in runs.items()}
    table("Tokens", {protocol: added(requests, count) for protocol, requests in runs.items()})
    table("Reusable (requests)", {protocol: shares(*found) for protocol, found in cached.items()})
    for batched, title in ((True, "Several calls in a reply"), (False, "One call in a reply")):
        table(title, {gate: small_fix(gate, batched, count) for gate in ("checks", "tests")})
    table("Each request", {protocol: each(*found) for protocol, found in cached.items()})


if __name__ == "__main__":
    main()
