"""Fetching a model, against a loopback stand-in for the hub. Its files are not real models."""

import asyncio
import hashlib
import importlib.util

import psutil
import pytest
from aiohttp import web

from handrail.base.errors import ModelError
from handrail.llm.local import TRIAL_MODEL
from tests.support.needs import need
from tests.support.scripted_client import ask, model_at

WEIGHTS = b"not a model" * 1_000_000


class Hub:
    def __init__(self, folder):
        self.folder = folder
        self.repositories = {}
        self.requests = []
        self.stalls = False

    async def answer(self, request):
        self.requests.append(request.path)
        name, _, file = request.path.removeprefix("/api/models").strip("/").partition("/resolve/main/")
        if name not in self.repositories:
            return web.Response(status=403)
        if not file:
            return web.json_response({"id": name, "siblings": [{"rfilename": one} for one in self.repositories[name]]})
        body = self.repositories[name][file]
        headers = {"etag": hashlib.sha1(body).hexdigest(), "x-repo-commit": "0" * 40, "content-length": str(len(body))}
        if self.stalls and request.method == "GET":
            await web.StreamResponse(headers=headers).prepare(request)
            await asyncio.Future()
        return web.Response(body=body, headers=headers)

    def kept(self, pattern="ready/*"):
        return sorted(path.name for path in self.folder.rglob(pattern))


@pytest.fixture
async def hub(tmp_path, monkeypatch):
    need(importlib.util.find_spec("xllamacpp"), "the local extra")
    hub, app = Hub(tmp_path / "hf"), web.Application()
    app.router.add_get("/{path:.*}", hub.answer)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{runner.addresses[0][1]}")
    for name in ("HF_HOME", "HF_HUB_CACHE", "HF_ASSETS_CACHE"):
        monkeypatch.setenv(name, str(hub.folder / name))
    for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    yield hub
    await runner.cleanup()


async def failure(name=None, on_progress=None):
    async with model_at({}, on_progress, model=name and f"local:{name}") as model:
        with pytest.raises(ModelError) as caught:
            await model.reply(ask())
    return str(caught.value)


async def test_the_makers_gguf_is_announced_fetched_once_and_loaded(hub, capfd):
    hub.repositories = {
        TRIAL_MODEL: {"model.safetensors": b""},
        f"{TRIAL_MODEL}-GGUF": {"smol-f16.gguf": b"", "smol-q4_k_m.gguf": WEIGHTS},
    }
    progress = []
    assert "llama.cpp could not load" in await failure(on_progress=progress.append)
    announced = next(index for index, step in enumerate(progress) if "Downloading 11 MB" in step.label)
    bars = [index for index, step in enumerate(progress) if step.total]
    assert "trial model" in progress[announced].label and announced < bars[0]
    assert progress[bars[-1]].done == progress[bars[-1]].total == len(WEIGHTS)
    assert [path.read_bytes() == WEIGHTS for path in hub.folder.rglob("*.gguf")] == [True]
    hub.requests.clear()
    assert "llama.cpp could not load" in await failure()
    assert not hub.requests
    assert capfd.readouterr() == ("", "")


async def test_a_quantisation_can_be_chosen_and_comes_with_all_its_parts(hub):
    parts = ["m-Q5_K-00001-of-00002.gguf", "m-Q5_K-00002-of-00002.gguf"]
    hub.repositories = {
        "a/b": dict.fromkeys(["m-Q5_K_S.gguf", "mmproj-Q5_K.gguf", *(f"big/{one}" for one in parts)], b"x")
    }
    assert "It has m-Q5_K_S.gguf, m-Q5_K.gguf" in await failure("a/b")
    await failure("a/b:q5_k")
    assert hub.kept() == parts


async def test_another_family_is_refused_before_its_tensors_are_fetched(hub):
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    hub.repositories = {"a/b": dict.fromkeys(files, b"{}")}
    assert "converts only SmolLM2" in await failure("a/b")
    assert not any("safetensors" in path for path in hub.requests)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("a/b", "HTTP 403 for a/b"), ("models/gone.gguf", "no file"), ("llama3", "OWNER/REPOSITORY")],
)
async def test_a_wrong_name_is_explained(hub, name, complaint):
    assert complaint in await failure(name)


async def test_a_cancelled_download_leaves_no_process_and_no_half_file(hub):
    hub.repositories, hub.stalls = {"a/b": {"m.gguf": WEIGHTS}}, True
    before = psutil.Process().children()
    async with model_at({}, model="local:a/b") as model, asyncio.timeout(60):
        replying = asyncio.create_task(model.reply(ask()))
        while not hub.kept("*.incomplete"):
            await asyncio.sleep(0.02)
        replying.cancel()
        with pytest.raises(asyncio.CancelledError):
            await replying
        assert psutil.Process().children() == before
    assert hub.kept("*.incomplete") == hub.kept("*.gguf") == []


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "`local` extra" in await failure("m.gguf")
