"""Scripted models behind the paths, credentials and framing of Azure, Foundry, Bedrock and Vertex.

Each `env` holds made-up credentials, and keeps the cloud's library from its user's files and its metadata service.
"""

import base64
import hashlib
import hmac
import json
import os
import struct
import zlib
from urllib.parse import quote

from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.scripted import KEY, ScriptedModel
from tests.support.scripted_protocols import Refusal, require

AWS_SECRET = "made-up/aws+secret-access-key"
AWS_SESSION = "made-up-aws-session-token"


def bearer(request):
    return request.headers.get("authorization", "").removeprefix("Bearer ")


class Azure(ScriptedModel):
    """The dated API needs `api-version`, and a key in `api-key`. Only an Entra token may be a bearer there."""

    TOKEN = "made-up-entra-token"

    @property
    def env(self):
        return {"HANDRAIL_MODEL": "azure:mine", "AZURE_OPENAI_ENDPOINT": f"{self.url}/", "AZURE_OPENAI_API_KEY": KEY}

    def _routes(self):
        dated = "/openai/responses" if self.protocol == "openai" else "/openai/deployments/mine/chat/completions"
        return [web.post(dated, self._answer), web.post(f"/openai{self._wire.path}", self._answer)]

    async def _receive(self, request):
        dated = "/v1/" not in request.path
        if dated and request.query.get("api-version") != "2025-04-01-preview":
            raise Refusal("Resource not found", 404)
        if bearer(request) != self.TOKEN:
            self._check_key(request.headers.get("api-key") or (None if dated else bearer(request)))
        return await request.read()


class Foundry(ScriptedModel):
    def __init__(self, script):
        super().__init__(script, "anthropic", thinking=True)

    @property
    def env(self):
        return {
            "HANDRAIL_MODEL": "foundry:claude-sonnet-5-5",
            "ANTHROPIC_FOUNDRY_BASE_URL": f"{self.url}/anthropic/",
            "ANTHROPIC_FOUNDRY_API_KEY": KEY,
        }

    def _routes(self):
        return [web.post("/anthropic/v1/messages", self._answer)]

    async def _receive(self, request):
        self._check_key(request.headers.get("x-api-key"))
        return await request.read()


class _ModelInPath(ScriptedModel):
    """Bedrock and Vertex take the model's name in the path, and refuse it in the body."""

    def __init__(self, script=()):
        super().__init__(script, "anthropic", thinking=True)

    async def _plain_body(self, request, *refused):
        body = await request.json()
        require("anthropic_version" in body, "anthropic_version: Field required")
        for field in ("model", "cache_control", *refused):
            require(field not in body, f"{field}: Extra inputs are not permitted")
        return json.dumps(body | {"model": request.match_info["model"], "stream": True}).encode()


class Bedrock(_ModelInPath):
    @property
    def env(self):
        return {
            "HANDRAIL_MODEL": "bedrock:global.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": "MADEUPKEYID",
            "AWS_SECRET_ACCESS_KEY": AWS_SECRET,
            "AWS_SESSION_TOKEN": AWS_SESSION,
            "AWS_EC2_METADATA_DISABLED": "true",
            **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull),
        }

    def _routes(self):
        return [web.post("/model/{model}/invoke-with-response-stream", self._answer)]

    async def _receive(self, request):
        if bearer(request) != KEY and not bearer(request).endswith(await self._signature(request)):
            token = request.headers.get("x-amz-security-token")
            raise Refusal(f"The request signature we calculated does not match. x-amz-security-token:{token}", 403)
        return await self._plain_body(request, "stream")

    async def _signature(self, request):
        """Signature Version 4."""
        names = bearer(request).partition("SignedHeaders=")[2].partition(",")[0]
        headers = "".join(f"{name}:{request.headers.get(name)}\n" for name in names.split(";"))
        body = hashlib.sha256(await request.read()).hexdigest()
        canonical = "\n".join(["POST", quote(request.raw_path), "", headers, names, body])
        time = request.headers.get("x-amz-date", "")
        scope = [time[:8], "eu-west-1", "bedrock", "aws4_request"]
        signed = "\n".join(["AWS4-HMAC-SHA256", time, "/".join(scope), hashlib.sha256(canonical.encode()).hexdigest()])
        key = f"AWS4{AWS_SECRET}".encode()
        for part in (*scope, signed):
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex()

    def _frames(self, items):
        return b"".join(map(_event_stream_message, items))


def _event_stream_message(item):
    if item["type"] == "error":
        kinds, content = {":message-type": "exception", ":exception-type": "throttlingException"}, {"message": "Slow."}
    else:
        kinds = {":message-type": "event", ":event-type": "chunk"}
        content = {"bytes": base64.b64encode(json.dumps(item).encode()).decode()}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in kinds.items()
    )
    payload = json.dumps(content).encode()
    lengths = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


class Vertex(_ModelInPath):
    """It is also the token service that its service account names."""

    def __init__(self, script, folder):
        super().__init__(script)
        self._account = folder / "account.json"

    def __enter__(self):
        super().__enter__()
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        account = {"type": "service_account", "project_id": "mine", "client_email": "test@example.invalid"}
        self._account.write_text(json.dumps(account | {"private_key": key.decode(), "token_uri": f"{self.url}/token"}))
        return self

    @property
    def env(self):
        return {
            "HANDRAIL_MODEL": "vertex:claude-sonnet-4-5@20250929",
            "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_VERTEX_PROJECT_ID": "mine",
            "CLOUD_ML_REGION": "europe-west1",
            "GOOGLE_APPLICATION_CREDENTIALS": str(self._account),
            "CLOUDSDK_CONFIG": str(self._account.parent),
            "NO_GCE_CHECK": "true",
            "no_proxy": "127.0.0.1",
        }

    def _routes(self):
        path = "/v1/projects/mine/locations/europe-west1/publishers/anthropic/models/{model}:streamRawPredict"
        return [web.post(path, self._answer), web.post("/token", self._token)]

    async def _token(self, _):
        return web.json_response({"access_token": KEY, "expires_in": 3600})

    async def _receive(self, request):
        self._check_key(bearer(request))
        return await self._plain_body(request)
