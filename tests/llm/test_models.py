import os
import subprocess
import sys

import pytest

from handrail.base.errors import ModelError, UsageError
from handrail.base.settings import load_settings
from handrail.llm.models import Models, SavedModel, save
from tests.support.scripted import KEY, PROTOCOLS, ScriptedModel, say
from tests.support.scripted_client import ask, model_at


@pytest.mark.parametrize(
    ("env", "name"),
    [
        ({}, "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"),
        ({"ANTHROPIC_API_KEY": " ", "OPENAI_API_KEY": "k"}, "openai:gpt-6.2-sol"),
        ({"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "https://eu.api.openai.com/v1"}, "openai:gpt-6.2-sol"),
        ({"OPENAI_API_KEY": "k", "ANTHROPIC_AUTH_TOKEN": "k"}, "openai:gpt-6.2-sol"),
        ({"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": "k"}, "anthropic:claude-sonnet-5-5"),
        ({"ANTHROPIC_API_KEY": "k", "HANDRAIL_MODEL": " OpenAI-Chat: qwen3:8b "}, "openai-chat:qwen3:8b"),
    ],
)
async def test_the_main_model(env, name):
    async with model_at(env) as model:
        assert model.name == name
        assert model.guided == name.startswith("local:")


@pytest.mark.parametrize("name", ["gpt-6", "openai:", ":x", "ollama:llama3", "local:a\0b"])
def test_a_malformed_name_shows_the_forms(name):
    with pytest.raises(UsageError, match="openai-chat:NAME"):
        Models(load_settings()).get(name)


@pytest.mark.parametrize("key", ["", KEY])
def test_another_servers_address_asks_for_the_models_name(monkeypatch, key):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/v1")
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(UsageError, match="HANDRAIL_MODEL=openai-chat:NAME"):
        Models(load_settings()).get()


async def test_an_auth_token_alone_is_enough():
    with ScriptedModel([say("Hi")], "anthropic") as server:
        async with model_at({"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": server.url}) as model:
            assert (model.name, (await model.reply(ask())).message.text) == ("anthropic:claude-sonnet-5-5", "Hi")
            server.key = "another"
            with pytest.raises(ModelError, match="check ANTHROPIC_AUTH_TOKEN"):
                await model.reply(ask())


@pytest.mark.parametrize(
    ("protocol", "key"), [("anthropic", "ANTHROPIC_AUTH_TOKEN"), ("openai-chat", "OPENAI_API_KEY")]
)
async def test_variables_that_name_no_model_leave_a_saved_choice_whole(home, protocol, key):
    with ScriptedModel([say("Saved")], protocol) as chosen, ScriptedModel(protocol=protocol) as other:
        [variable] = [name for name in chosen.env if name.endswith("_BASE_URL")]
        save(home, SavedModel(model=f"{protocol}:mine", base_url=chosen.env[variable], key=KEY, context_tokens=9000))
        async with model_at({key: "sk-for-another-program", variable: other.env[variable]}) as model:
            assert ((await model.reply(ask())).message.text, model.context_tokens) == ("Saved", 9000)
    assert not other.refused and chosen.requests[0].model == "mine"


def test_models_are_shared():
    models = Models(load_settings(model="local:m.gguf"))
    assert models.get() is models.get("local:m.gguf") is not models.get("local:other.gguf")
    with pytest.raises(UsageError, match="no address"):
        models.get(base_url="http://127.0.0.1/v1")


@pytest.mark.parametrize(
    ("name", "url", "window", "priced"),
    [
        ("anthropic:claude-haiku-4-5", None, 200_000, True),
        ("openai-chat:gpt-5.4-mini", None, 200_000, True),
        ("openai-chat:gpt-5.4-mini", "http://127.0.0.1/v1", 32_000, False),
        ("openai:not-listed", None, 128_000, False),
        ("local:m.gguf", None, 8192, False),
    ],
)
def test_windows_and_prices(name, url, window, priced):
    model = Models(load_settings()).get(name, base_url=url)
    assert (model.context_tokens, model.priced) == (window, priced)
    assert Models(load_settings(context_tokens=8000)).get(name, base_url=url).context_tokens == 8000


async def test_a_server_of_ones_own_needs_no_key():
    with ScriptedModel([say("Hi")], key=None) as server:
        async with model_at(server.env) as model:
            assert (await model.reply(ask())).message.text == "Hi"


async def test_the_reviewer_can_have_its_own_address_and_key(monkeypatch):
    with ScriptedModel([say("Hi")]) as server:
        models = Models(load_settings())
        model = models.get(server.name, base_url=f"{server.url}/v1/", api_key_env="REVIEW_KEY")
        for key, complaint in [("", "no key for .*: set REVIEW_KEY"), ("sk-…", "REVIEW_KEY holds characters")]:
            monkeypatch.setenv("REVIEW_KEY", key)
            with pytest.raises(ModelError, match=complaint):
                await model.reply(ask())
        monkeypatch.setenv("REVIEW_KEY", f"{KEY}\r\n")
        assert (await model.reply(ask())).message.text == "Hi"
        await models.aclose()
        assert not server.refused


@pytest.mark.parametrize(
    "spoil", [lambda url: url.removeprefix("http://"), lambda url: f"{url}x", lambda _: "http://["]
)
async def test_a_malformed_address_names_its_variable(spoil):
    with ScriptedModel() as server:
        async with model_at(server.env | {"OPENAI_BASE_URL": spoil(server.url)}) as model:
            with pytest.raises(ModelError, match="OPENAI_BASE_URL"):
                await model.reply(ask())


async def test_a_wrong_path_says_what_to_check():
    with ScriptedModel() as server:
        async with model_at(server.env | {"OPENAI_BASE_URL": server.url}) as model:
            with pytest.raises(ModelError, match=r"HTTP 404.*name and address"):
                await model.reply(ask())


IMPORTS = """
import asyncio, sys
from handrail.base.settings import load_settings
from handrail.llm.messages import UserMessage
from handrail.llm.model import ModelRequest
from handrail.llm.models import Models

def heavy():
    print([name for name in ("anthropic", "openai", "genai_prices", "numpy", "huggingface_hub") if name in sys.modules])

async def main():
    models = Models(load_settings())
    model = models.get()
    heavy()
    await model.reply(ModelRequest("", [], [UserMessage(text="Hello")]))
    await models.aclose()
    heavy()

asyncio.run(main())
"""


@pytest.mark.parametrize("protocol", list(PROTOCOLS)[:2])
def test_only_the_chosen_sdk_is_imported_and_only_to_reply(protocol):
    with ScriptedModel([say("Hi")], protocol) as server:
        done = subprocess.run(
            [sys.executable, "-c", IMPORTS], env=os.environ | server.env, capture_output=True, text=True, timeout=120
        )
    assert (done.stdout.splitlines(), done.stderr) == (["[]", str([protocol, "genai_prices"])], "")
