import asyncio
import os

import pytest

from handrail.llm.models import load_saved
from tests.support.scripted import KEY, ScriptedModel, hang, say
from tests.support.served import served, texts


@pytest.fixture
def choice(rig, monkeypatch):
    """What a user would enter, on a machine where nothing is set."""
    provider, name = rig.model.name.split(":")
    url = next(value for variable, value in rig.model.env.items() if variable.endswith("_URL"))
    for variable in rig.model.env:
        monkeypatch.delenv(variable)
    rig.model.script = lambda seen: say(f"Yes, {KEY}")
    return {"provider": provider, "name": name, "base_url": url, "key": f" {KEY}\n"}


@pytest.mark.parametrize("rig", ["anthropic", "openai", "openai-chat"], indirect=True)
async def test_a_choice_is_tried_saved_and_used_and_its_key_never_comes_back(rig, choice):
    saved = rig.home / "model.json"
    async with served(rig) as api:
        assert (await api.get("/api/model"))["model"] is None
        wrong = await api.ask("PUT", "/api/model", choice | {"key": "a-wrong-key"})
        assert wrong.refusal == (400, "model_refused") and "key that you entered" in wrong.message
        assert not saved.exists()
        chosen = await api.ask("PUT", "/api/model", choice)
        assert (chosen["model"], chosen["source"]) == (rig.model.name, "saved")
    assert os.stat(saved).st_mode & 0o077 == 0
    async with served(rig) as api:
        name = await api.new()
        await api.say(name, "Hello.")
        poll = await api.until(name)
        assert texts(poll, "reply") == ["Yes, [secret:MODEL_KEY]"]
        assert KEY not in str([chosen.body, poll, (await api.get("/api/model")).body])


async def test_a_window_is_saved_with_its_model_and_can_be_changed(rig, choice):
    async with served(rig) as api:
        assert (await api.ask("PUT", "/api/model", choice | {"context_tokens": 100})).refusal[0] == 400
        for given, used in [(12_000, 12_000), (64_000, 64_000), (None, 32_000)]:
            status = await api.ask("PUT", "/api/model", choice | {"context_tokens": given})
            assert (status["context_tokens"], api.handrail.models.get().context_tokens) == (given, used)
            assert api.handrail.models.get("openai-chat:another").context_tokens == 32_000


async def test_a_saved_key_goes_to_no_other_address(rig, choice):
    async with served(rig) as api:
        await api.ask("PUT", "/api/model", choice)
        other = api.handrail.models.get(base_url=choice["base_url"] + "/other")
        assert (await other._connection._server.access()).key == "no-key"


async def test_a_local_model_that_fails_is_not_saved(rig, choice):
    async with served(rig) as api:
        status = await api.ask("PUT", "/api/model", {"provider": "local", "name": str(rig.workspace / "none.gguf")})
        while status["trying"]:
            await asyncio.sleep(0.05)
            status = await api.get("/api/model")
    assert status["model"] is None and "none.gguf" in status["error"]


async def test_the_environment_wins(rig, api):
    assert not (await api.get("/api/model"))["can_change"]
    answer = await api.ask("PUT", "/api/model", {"provider": "openai-chat", "name": "x", "base_url": rig.model.url})
    assert answer.refusal == (409, "conflict")


async def test_a_key_that_is_left_out_is_kept_for_the_same_address_only(rig, choice):
    keyless = {name: value for name, value in choice.items() if name != "key"}
    with ScriptedModel(lambda seen: say("Yes.")) as other:
        async with served(rig) as api:
            await api.ask("PUT", "/api/model", choice)
            renamed = await api.ask("PUT", "/api/model", keyless | {"name": "b", "base_url": choice["base_url"] + "/"})
            assert (renamed["model"], renamed["has_key"], load_saved(rig.home).key) == ("openai-chat:b", True, KEY)
            # It would take the saved key, had it been sent.
            moved = await api.ask("PUT", "/api/model", keyless | {"base_url": f"{other.url}/v1"})
            assert moved.refusal == (400, "model_refused") and KEY not in str(other.refused)
            assert (await api.ask("PUT", "/api/model", keyless | {"key": ""})).refusal == (400, "model_refused")


async def test_a_cancelled_try_saves_nothing(rig, choice):
    rig.model.script = [hang()]
    async with served(rig) as api:
        trying = asyncio.create_task(api.ask("PUT", "/api/model", choice))
        while not rig.model.requests:
            await asyncio.sleep(0.01)
        assert (await api.ask("DELETE", "/api/model/try"))["model"] is None
        assert (await trying).refusal == (409, "conflict")
    assert load_saved(rig.home) is None
