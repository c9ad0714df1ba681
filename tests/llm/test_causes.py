"""An error names what really went wrong, and is not retried if waiting can't help."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from handrail.base.errors import ModelError
from tests.support.scripted import KEY, PROTOCOLS, ScriptedModel, events, fail, frames_of, refuse, say
from tests.support.scripted_client import ask, model_at
from tests.support.scripted_clouds import Bedrock

either_sdk = pytest.mark.parametrize("protocol", ["anthropic", "openai-chat"])
PAGE = "<!doctype html><title>Sign in</title>"


async def complaint(env):
    async with model_at(env | {"no_proxy": "127.0.0.1"}) as model:
        with pytest.raises(ModelError) as caught:
            await model.reply(ask())
    assert "tries" not in str(caught.value)
    return str(caught.value)


def answering(server, **response):
    async def answer(_):
        return web.Response(**response)

    server._answer = answer
    return server


@pytest.fixture
def certificate(tmp_path):
    """A file with a self-signed certificate for loopback, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    (path := tmp_path / "certificate.pem").write_bytes(
        builder.add_extension(address, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return path


@either_sdk
async def test_an_untrusted_certificate_and_its_remedy(protocol, certificate):
    server = ScriptedModel([say("Hi")], protocol)
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(certificate)
    with server:
        said = await complaint(server.env)
        assert "certificate that is not trusted (self" in said and "SSL_CERT_FILE" in said
        async with model_at(server.env | {"SSL_CERT_FILE": str(certificate), "no_proxy": "127.0.0.1"}) as model:
            assert (await model.reply(ask())).message.text == "Hi"


async def test_https_to_a_plain_server():
    with ScriptedModel() as server:
        env = {name: value.replace("http://", "https://") for name, value in server.env.items()}
        assert "does not speak TLS" in await complaint(env)


@either_sdk
async def test_a_403_gives_the_providers_reason(protocol):
    no_model = fail(403, "Project `proj_1` does not have access to model `big`")
    no_key = fail(403, f"The key {KEY} (sk-scr****-key) was revoked")
    with ScriptedModel([no_model, no_key], protocol) as server:
        said = await complaint(server.env)
        assert "does not have access to model `big`" in said and "API_KEY" not in said
        said = await complaint(server.env)
        assert "was revoked" in said and said.endswith("_API_KEY.") and "sk-" not in said


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_refusal_gives_its_words(protocol):
    with ScriptedModel([refuse()], protocol) as server:
        assert "declined to answer (I can't help with that)" in await complaint(server.env)


def stopped(**details):
    delta = {"stop_reason": "refusal", "stop_details": {"type": "refusal", **details}}
    return events({"type": "message_delta", "delta": delta}, {"type": "message_stop"})


@pytest.mark.parametrize(
    ("protocol", "step", "reason"),
    [
        ("anthropic", stopped(category="cyber", explanation="It could enable harm."), "(It could enable harm)"),
        ("anthropic", stopped(category="cyber", explanation=None), "(cyber)"),
        ("openai-chat", events({"choices": [{"finish_reason": "content_filter"}]}), "content filter"),
        (
            "openai",
            events({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}}),
            "content filter",
        ),
    ],
)
async def test_a_refusal_with_no_words_gives_the_providers_reason(protocol, step, reason):
    with ScriptedModel([step], protocol) as server:
        assert reason in await complaint(server.env)


@pytest.mark.parametrize("status", [200, 403, 405])
@pytest.mark.parametrize("make", [ScriptedModel, lambda: ScriptedModel(protocol="anthropic"), Bedrock])
async def test_a_web_page_at_the_address(make, status):
    with answering(make(), text=PAGE, content_type="text/html", status=status) as server:
        assert f"answered with a web page (HTTP {status})" in await complaint(server.env)


@either_sdk
@pytest.mark.parametrize(
    ("body", "words"), [('{"error": "Unexpected endpoint."}', "(Unexpected endpoint)"), ("{}", "not with a stream")]
)
async def test_json_in_place_of_a_stream(protocol, body, words):
    with answering(ScriptedModel(protocol=protocol), text=body, content_type="application/json") as server:
        assert words in await complaint(server.env)


@pytest.mark.parametrize("kind", ["text/html", "application/json"])
async def test_a_stream_with_the_wrong_content_type_still_works(kind):
    stream = frames_of([{"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}])
    with answering(ScriptedModel(), body=stream, content_type=kind) as server:
        async with model_at(server.env) as model:
            assert (await model.reply(ask())).message.text == "Hi"
