import itertools
import re

import pytest

from tests.support.rig import passes, report, stage, standing
from tests.support.scripted import PROTOCOLS, call, calls, fail, say


def carry_over(seen):
    """A summary that keeps every fact it was shown, so a fact is lost only if Handrail loses it."""
    return say("Notes: " + " ".join(sorted(set(re.findall(r"fact-\d+", seen.text)))))


def reads(rig, count, size=3000):
    for n in range(count):
        (rig.workspace / f"{n}.txt").write_text(f"fact-{n} " + "filler " * (size // 7))
    return [call("read_file", path=f"{n}.txt") for n in range(count)]


@pytest.fixture
def small(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_CONTEXT_TOKENS", "8000")
    rig.model.context_tokens = 8000
    return rig


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_one_long_turn_keeps_within_the_window_and_loses_nothing(small):
    small.workflow(stage("a", review=True, max_rounds=40), body="The one rule.")
    small.script(*reads(small, 25), report(), reviewer=[passes()], summary=carry_over)
    assert (await small.start("Read them all, exactly so.")).status == "done"
    agent = small.seen_by("agent")
    compactions = len(await small.events("compacted"))
    assert 2 <= compactions <= 10 and not small.model.refused
    assert set(re.findall(r"fact-\d+", agent[25].text)) == {f"fact-{n}" for n in range(25)}
    assert all("Read them all, exactly so." in seen.text for seen in agent)
    assert all(seen.text.count("The one rule.") == 1 for seen in agent[:26])
    assert sum(not later.extends(earlier) for earlier, later in itertools.pairwise(agent)) == compactions
    assert all(f'"{n}.txt"' in small.seen_by("reviewer")[0].text for n in range(25))


@pytest.mark.parametrize(
    ("rig", "model", "keeps"),
    [
        ("openai-chat", "deepseek-v4-pro", True),
        ("anthropic", "deepseek-v4-pro", True),
        ("openai", "gpt-6.2-sol", True),
        ("anthropic", "claude-sonnet-5-5", False),
        ("openai-chat", "anthropic/claude-sonnet-5.5", False),
    ],
    indirect=["rig"],
)
async def test_kept_calls_lose_only_reasoning_that_is_bound_to_the_old_history(small, monkeypatch, model, keeps):
    monkeypatch.setenv("HANDRAIL_MODEL", f"{small.model.protocol}:{model}")
    small.script(*reads(small, 14, size=1500), say("Finished."), summary=carry_over)
    await small.send("Read them.")
    assert (await small.events("reply"))[-1].data["text"] == "Finished." and not small.model.refused
    after = next(seen for seen in small.seen_by("agent") if "Notes: " in seen.text)
    assert {bool(message.thoughts) for message in after.messages if message.calls} == {keeps}


async def test_results_larger_than_the_whole_window_still_fit(small):
    small.script(calls(*reads(small, 12, size=100_000)), summary=carry_over)
    await small.send("Read them.")
    assert not small.model.refused
    assert len(set(re.findall(r"fact-\d+", small.seen_by("agent")[1].text))) == 12


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_a_window_smaller_than_was_thought_is_found_by_its_error(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_MAX_OUTPUT_TOKENS", "500")
    rig.model.context_tokens = 6000
    rig.script(*reads(rig, 12), say("Finished."), summary=carry_over)
    await rig.send("Read them.")
    assert rig.model.refused and await rig.events("compacted")
    assert len(set(re.findall(r"fact-\d+", rig.seen_by("agent")[-1].text))) == 12
    assert (await rig.events("reply"))[-1].data["text"] == "Finished."


@pytest.mark.parametrize("summary", [fail(500), say(" ")])
async def test_a_failed_summary_writes_nothing(small, summary):
    small.workflow(stage("a"))
    small.script(*reads(small, 10), summary=lambda seen: summary)
    assert standing(await small.start()) == ("failed", "error", "a")
    assert not await small.events("compacted")
    small.script(report(), summary=carry_over)
    assert (await small.send("/workflow resume")).status == "done"
    assert "fact-0" in small.seen_by("agent")[-1].text


async def test_a_brief_that_cannot_fit_fails_instead_of_looping(small):
    small.workflow(stage("a"), body="A very long rule. " * 3000)
    assert standing(await small.start()) == ("failed", "error", "a")
