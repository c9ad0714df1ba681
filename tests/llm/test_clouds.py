"""Azure, Foundry, Bedrock and Vertex, through the SDKs' own clients."""

import sys

import pytest

from handrail.base.errors import ModelError
from handrail.llm.providers import SECRET_VARIABLES
from tests.support.scripted import KEY, call, frames_of, mid_stream_error, say
from tests.support.scripted_client import answered, ask, model_at
from tests.support.scripted_clouds import AWS_SESSION, Azure, Bedrock, Foundry, Vertex

VERSION = "2025-04-01-preview"
READING = call("read_file", path="é.txt")


async def goes_round(server, env, **settings):
    """A call, its result and an answer, with nothing refused on the way. Returns the last reply."""
    async with model_at(env, **settings) as model:
        reply = await model.reply(ask("Hello", *answered(await model.reply(ask()))))
    assert (reply.message.text, server.refused) == ("Done.", [])
    assert server.requests[-1].messages[1].calls == [("read_file", {"path": "é.txt"})]
    return reply


async def complaint(env):
    async with model_at(env) as model:
        with pytest.raises(ModelError) as caught:
            await model.reply(ask())
    return str(caught.value)


def without(env, *names):
    return {name: value for name, value in env.items() if name not in names}


@pytest.mark.parametrize(
    ("protocol", "path"),
    [
        ("openai-chat", f"/openai/deployments/mine?api-version={VERSION}"),
        ("openai-chat", f"/openai/deployments/mine/chat/completions?api-version={VERSION}"),
        ("openai-chat", f"/?api-version={VERSION}"),
        ("openai-chat", "/openai/v1/"),
        ("openai", f"/openai/responses?api-version={VERSION}"),
        ("openai", f"/openai/deployments/mine/chat/completions?api-version={VERSION}"),
        ("openai", "/openai/v1?api-version=preview"),
    ],
)
async def test_each_form_of_an_azure_address(protocol, path):
    with Azure([READING, say("Done.")], protocol) as server:
        env = {"HANDRAIL_MODEL": f"{protocol}:mine", "OPENAI_BASE_URL": server.url + path, "OPENAI_API_KEY": KEY}
        await goes_round(server, env)


@pytest.mark.parametrize("version", ["", VERSION])
@pytest.mark.parametrize("token", [{}, {"AZURE_OPENAI_API_KEY": "", "AZURE_OPENAI_AD_TOKEN": Azure.TOKEN}])
async def test_azure_by_its_own_variables(version, token):
    with Azure([READING, say("Done.")], "openai") as server:
        await goes_round(server, server.env | token | {"OPENAI_API_VERSION": version})


async def test_foundry():
    with Foundry([READING, say("Done.")]) as server:
        assert (await goes_round(server, server.env)).usage.cost


@pytest.mark.parametrize("key", [{}, {"AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_SECRET_ACCESS_KEY": "not-this-one"}])
async def test_bedrock_with_a_signature_or_a_key(key):
    with Bedrock([mid_stream_error(READING), READING, say("Done.")]) as server:
        assert (await goes_round(server, server.env | key)).usage.cost
    assert "cache_control" in server.requests[-1].history[-1]["content"][-1]


async def test_a_stream_that_is_not_bedrocks_is_a_plain_error():
    with Bedrock(lambda _: say("Hi")) as server:
        server._frames = frames_of
        assert "not in its protocol" in await complaint(server.env)


async def test_vertex(tmp_path):
    with Vertex([READING, say("Done.")], tmp_path) as server:
        assert (await goes_round(server, server.env)).usage.cost


async def test_what_bedrock_lacks_is_named(monkeypatch):
    # The SDK keeps a session, with its credentials, for each region.
    with Bedrock() as server:
        said = await complaint(server.env | {"AWS_REGION": "us-west-1", "AWS_SECRET_ACCESS_KEY": "a-wrong-secret"})
        assert "signature" in said and "check your AWS credentials" in said and AWS_SESSION not in said
        bare = without(server.env, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        assert "check your AWS credentials" in await complaint(bare | {"AWS_REGION": "us-west-2"})
        assert "check AWS_REGION" in await complaint(without(server.env, "AWS_REGION"))
        monkeypatch.setitem(sys.modules, "boto3", None)
        assert "pip install '.[bedrock]'" in await complaint(server.env)


async def test_what_the_other_clouds_lack_is_named(tmp_path):
    with Vertex([], tmp_path) as vertex, Foundry([]) as foundry, Azure() as azure:
        for server, name in [
            (vertex, "CLOUD_ML_REGION"),
            (vertex, "ANTHROPIC_VERTEX_PROJECT_ID"),
            (foundry, "ANTHROPIC_FOUNDRY_API_KEY"),
            (foundry, "ANTHROPIC_FOUNDRY_BASE_URL"),
            (azure, "AZURE_OPENAI_API_KEY"),
            (azure, "AZURE_OPENAI_ENDPOINT"),
        ]:
            assert name in await complaint(without(server.env, name))
        gone = {"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "gone.json")}
        assert "gone.json was not found" in await complaint(vertex.env | gone)


async def test_credentials_reach_neither_commands_nor_the_model(rig, monkeypatch):
    secrets = {
        name: f"planted-{number}-secret" for number, name in enumerate(SECRET_VARIABLES) if name not in rig.model.env
    }
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    (rig.workspace / "notes.txt").write_text(" ".join(secrets.values()))
    rig.script(call("run_command", command="env"), call("read_file", path="notes.txt"), say("Done."))
    await rig.send("Look around.")
    _, listed, read = (seen.last for seen in rig.seen_by("agent"))
    assert "PATH=" in listed and not any(name in listed for name in secrets)
    assert "planted-" not in read and "[secret:AWS_SESSION_TOKEN]" in read
