"""Windows that are smaller than was thought, and windows too large to fill."""

import re

import pytest

from handrail.base.errors import ContextOverflowError
from handrail.base.settings import load_settings
from handrail.llm.models import Models
from tests.support.rig import Rig
from tests.support.scripted import ScriptedModel, call, events, say
from tests.support.scripted_client import answered, ask, model_at
from tests.support.scripted_servers import Ollama, Vllm

PROSE = "The total of an order is the sum of its lines, less any refund. "
either_ollama = pytest.mark.parametrize("behind_proxy", [False, True])


@pytest.fixture
def rig_at(fork_server, home, workspace, monkeypatch):
    def make(server):
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        return Rig(server, home, workspace, forks=True)

    return make


@either_ollama
async def test_a_reply_to_a_request_that_lost_its_task_is_not_used(behind_proxy):
    with Ollama(lambda _: say("What task?"), behind_proxy=behind_proxy) as server:
        async with model_at(server.env) as model:
            with pytest.raises(ContextOverflowError, match="drops what does not fit"):
                await model.reply(ask("The task. " + PROSE * 400, "A brief.", system=PROSE * 60))
            assert model.context_tokens == 4096
    assert "The task." not in server.requests[0].text


@either_ollama
async def test_a_long_turn_on_ollama_is_compacted_and_keeps_its_task(rig_at, behind_proxy):
    reads = [call("read_file", path=f"{number}.txt") for number in range(10)]

    def model(seen):
        if not seen.tools:
            return say("Notes: " + " ".join(sorted(set(re.findall(r"fact-\d+", seen.text)))))
        if "Read all ten." not in seen.text:
            return say("What was the task?")
        return reads.pop(0) if reads else say("Finished.")

    with Ollama(model, behind_proxy=behind_proxy) as server:
        rig = rig_at(server)
        for number in range(10):
            (rig.workspace / f"{number}.txt").write_text(f"fact-{number} " + PROSE * 25)
        await rig.send("Read all ten.")
        assert [event.data["text"] for event in await rig.events("reply") if event.data["text"]] == ["Finished."]
    assert len(set(re.findall(r"fact-\d+", server.requests[-1].text))) == 10


async def test_ollamas_window_overrides_a_larger_setting_and_is_followed_when_it_grows():
    with Ollama(lambda _: say("Ok")) as server:
        async with model_at(server.env, context_tokens=16_000) as model:
            with pytest.raises(ContextOverflowError, match=r"4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
                await model.reply(ask(PROSE * 400, "A brief."))
            server.window = 32_768
            assert (await model.reply(ask(PROSE * 400, "A brief."))).message.text == "Ok"
            assert model.context_tokens == 16_000


@pytest.mark.parametrize("text", [PROSE, " " * 60 + "x\n", "=" * 79 + "\n", "订单的总额是各行之和。", "1,2,3,4\n"])
async def test_a_server_that_drops_nothing_is_not_suspected(text):
    with ScriptedModel(lambda _: call("read_file", path="a")) as server:
        async with model_at(server.env) as model:
            history = [text * 100]
            for _ in range(4):
                history += answered(await model.reply(ask(*history)), text * 100)
            assert model.context_tokens == 32_000


@pytest.mark.parametrize(("count", "settings"), [(0, {}), (1, {}), (1000, {"context_tokens": 32_000})])
async def test_a_count_that_means_nothing_is_not_taken_for_a_loss(count, settings):
    step = events(
        {"choices": [{"delta": {"content": "Ok"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": count}}
    )
    with ScriptedModel([step]) as server:
        async with model_at(server.env, **settings) as model:
            assert (await model.reply(ask(PROSE * 400))).message.text == "Ok"


@pytest.mark.parametrize(
    ("server", "level", "words"),
    [
        (Ollama, "warning", "a window of 4,096 tokens (as its server reports)"),
        (ScriptedModel, "ok", "its window is not known, so 32,000 tokens are assumed"),
        (
            lambda steps: ScriptedModel(steps, "anthropic"),
            "ok",
            "1,000,000 tokens (as listed), of which 200,000 are used",
        ),
    ],
)
def test_doctor_says_how_it_knows_the_window(rig_at, server, level, words):
    with server([say("Yes.")]) as server:
        [finding] = [it for it in rig_at(server).json("doctor") if it["name"] == "model"]
    assert finding["level"] == level and words in finding["message"]


@pytest.mark.parametrize("settings", [{}, {"max_output_tokens": 16_000}])
@pytest.mark.parametrize("window", [4096, 8192])
async def test_vllm_is_asked_again_with_a_limit_that_fits(window, settings):
    with Vllm(lambda _: say("Hi"), context_tokens=window) as server:
        async with model_at(server.env, model_retries=0, **settings) as model:
            assert [(await model.reply(ask(system=PROSE * 100))).message.text for _ in range(2)] == ["Hi", "Hi"]
            assert (model.context_tokens, len(server.refused)) == (window, 1)
            with pytest.raises(ContextOverflowError):
                await model.reply(ask(PROSE * 600))


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5-5", "openai:gpt-6.2-sol"])
def test_a_huge_window_is_filled_only_on_request(name):
    assert Models(load_settings()).get(name).context_tokens == 200_000
    assert Models(load_settings(context_tokens=900_000)).get(name).context_tokens == 900_000
