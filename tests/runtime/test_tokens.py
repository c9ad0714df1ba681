"""What Handrail adds to each request stays small, and stays where a provider's cache can reuse it."""

import pytest

from tests.support.bug_fix import CONTEXT_TOKENS, fix_a_bug
from tests.support.caches import as_sent, reuse
from tests.support.rig import role_of
from tests.support.scripted import PROTOCOLS
from tests.support.small_fix import REPLIES, make_small_fix

BYTES_PER_TOKEN = 3.7
"""Below the 3.9 that the tokenizer of `tests/benchmarks/tokens.py` gives for the prompt and the tools."""

in_each_protocol = pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)


def tokens(text):
    return round(len(text.encode()) / BYTES_PER_TOKEN)


@in_each_protocol
async def test_the_system_prompt_and_the_tools_stay_under_2000_tokens(rig):
    rig.script()
    await rig.send("Hello")
    (seen,) = rig.model.requests
    assert "- fix-bug: " in seen.system and "run_command" in seen.tools
    assert tokens(as_sent(seen.system) + as_sent(seen.body["tools"])) < 2000


@in_each_protocol
async def test_only_a_compaction_loses_what_the_agent_had_cached(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_CONTEXT_TOKENS", str(CONTEXT_TOKENS))
    assert (await fix_a_bug(rig)).status == "done"
    found = zip(rig.model.requests, reuse(rig.model.protocol, rig.model.requests, tokens), strict=True)
    sizes, reused = zip(*(pair for seen, pair in found if role_of(seen) == "agent"), strict=True)
    losses = [now for before, now in zip(sizes, reused[1:], strict=False) if now != before]
    assert len(losses) == len(await rig.events("compacted")) > 0
    assert all(losses) or rig.model.protocol == "openai"


async def test_a_one_line_fix_takes_under_half_of_what_it_takes_with_checks(rig, tmp_path):
    sent = {}
    for gate in REPLIES:
        rig.workspace = tmp_path / gate
        rig.workspace.mkdir()
        await make_small_fix(rig, gate)
        sent[gate] = sum(size for size, _ in reuse(rig.model.protocol, rig.model.requests, tokens))
        rig.model.requests.clear()
    assert sent["tests"] < sent["checks"] / 2
