"""Trying each thing that a run depends on, for real."""

import tempfile
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from handrail.authoring.library import Library
from handrail.base.errors import HandrailError, StoreError
from handrail.base.settings import load_reviewer_settings, load_settings
from handrail.base.text import counted, one_line
from handrail.llm.local.weights import Weights
from handrail.llm.messages import UserMessage
from handrail.llm.model import Model, ModelRequest
from handrail.llm.provider_model import ProviderModel
from handrail.llm.window import ContextWindow
from handrail.runtime.handrail import Handrail
from handrail.tools.sandbox.choice import upgrade_advice
from handrail.tools.sandbox.home import folder_for
from handrail.tools.tool import Access, ToolError
from handrail.workspace.mirror import remove

Level = Literal["ok", "warning", "error"]

_SMALLEST_USEFUL_WINDOW = 8192
_WINDOW_SOURCES = {
    "server": "as its server reports",
    "usage": "judged by what its server counts",
    "setting": "as set",
    "listed": "as listed",
}


class Finding(NamedTuple):
    name: str
    level: Level
    message: str


async def check_up(workspace: Path, model: str | None) -> list[Finding]:
    # It is not entered, since a database that can't be opened is one finding among the others.
    handrail = Handrail(load_settings(model=model))
    async with AsyncExitStack() as stack:
        stack.push_async_exit(handrail)
        return [
            await _attempt("database", _database(handrail)),
            await _attempt("data folder", _data_folder(handrail)),
            await _attempt("model", _main_model(handrail)),
            await _attempt("reviewer", _reviewer(handrail)),
            await _attempt("sandbox", _sandbox(handrail)),
            await _attempt("workflows", _library(handrail, workspace)),
            *await _mcp_servers(handrail),
        ]


async def _attempt(name: str, check: Awaitable[tuple[Level, str]]) -> Finding:
    try:
        return Finding(name, *await check)
    except (HandrailError, ToolError, OSError) as error:
        return Finding(name, "error", str(error))


async def _database(handrail: Handrail) -> tuple[Level, str]:
    store = handrail.store
    await store.open()
    [(count,)] = await store.db.rows("SELECT count(*) FROM conversations")
    held = f"with {counted(count, 'conversation')}"
    if store.cluster is None:
        if (faults := await store.db.rows("PRAGMA integrity_check(1)")) != [("ok",)]:
            raise StoreError(f"The database is damaged ({one_line(faults[0][0], 200)}): restore it from a backup.")
        return "ok", f"SQLite in the data folder, {held}"
    await store.cluster.volume.check_others()
    query = "SELECT current_setting('server_version'), count(*) FROM live_processes WHERE works"
    [(version, workers)] = await store.db.rows(query)
    found = f"PostgreSQL {version.split()[0]} at {store.cluster.db.address.shown}, {held}"
    if not workers:
        return "warning", f"{found}; no worker is up. Start `handrail worker` or `handrail serve`."
    return "ok", f"{found} and {counted(workers, 'worker')}"


async def _data_folder(handrail: Handrail) -> tuple[Level, str]:
    handrail.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=handrail.settings.home, buffering=0) as file:
        file.write(b"x")
    return "ok", str(handrail.settings.home)


async def _main_model(handrail: Handrail) -> tuple[Level, str]:
    return await _answers(handrail.models.get())


async def _reviewer(handrail: Handrail) -> tuple[Level, str]:
    own = load_reviewer_settings(handrail.settings)
    model = handrail.models.get(own.model, base_url=own.base_url, api_key_env=own.api_key_env)
    return ("ok", "uses the main model") if model is handrail.models.get() else await _answers(model)


async def _answers(model: Model) -> tuple[Level, str]:
    provider, _, name = model.name.partition(":")
    is_local = provider == "local" and find_spec("huggingface_hub")
    if is_local and not (weights := Weights(name, lambda _: None)).is_here():
        return "warning", f"not tried, since it would be downloaded first: {weights.title}"
    await model.reply(ModelRequest("Answer in one word.", (), [UserMessage(text="Are you ready?")]))
    price = "" if model.priced else "; its price is not known"
    assert isinstance(model, ProviderModel)
    level, window = _window(model.window)
    return level, f"{model.name} answers, {window}{price}"


def _window(window: ContextWindow) -> tuple[Level, str]:
    if window.source == "assumed":
        return "ok", f"but its window is not known, so {window.working:,} tokens are assumed (set context_tokens)"
    found = f"with a window of {window.limit:,} tokens ({_WINDOW_SOURCES[window.source]})"
    if window.reported and window.reported < _SMALLEST_USEFUL_WINDOW:
        return "warning", f"{found}, too few for most workflows: raise OLLAMA_CONTEXT_LENGTH, or vLLM's --max-model-len"
    return "ok", found + (f", of which {window.working:,} are used" if window.working < window.limit else "")


async def _sandbox(handrail: Handrail) -> tuple[Level, str]:
    name = await handrail.shell.sandbox_name()
    if name is None:
        advice = upgrade_advice(handrail.settings.sandbox)
        return "warning", f"there is none, so every command needs permission. {advice}"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        ran = await handrail.shell.run("echo ran; echo > probe", Access(scratch, write_workspace=False), timeout=30)
        remove(str(folder_for(handrail.settings.home, scratch)))
        if "ran" not in ran.output or (scratch / "probe").exists():
            return "error", f"{name} did not confine a test command: {one_line(ran.output, 300)}"
    if name == "landlock":
        limits = "tests that start a server need the network, and changes to .git are undone, not prevented"
        return "warning", f"landlock confines commands, but {limits}. {upgrade_advice(handrail.settings.sandbox)}"
    return "ok", f"{name} ran a command and stopped its write"


async def _mcp_servers(handrail: Handrail) -> list[Finding]:
    await handrail.mcp.tools(confined=False)
    return [
        Finding(f"mcp.{it.name}", "warning" if it.fault else "ok", it.fault or ", ".join(t.name for t in it.tools))
        for it in handrail.mcp.servers
    ]


async def _library(handrail: Handrail, workspace: Path) -> tuple[Level, str]:
    entries = Library(handrail.settings.home, workspace).entries()
    if broken := [entry.name for entry in entries if not entry.loaded.ok]:
        return "warning", f"broken: {', '.join(broken)}. `handrail validate NAME` says why."
    return "ok", f"{len(entries)}, all valid"
