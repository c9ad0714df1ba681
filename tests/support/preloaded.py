"""What the fork server loads and builds once, so that no command has to."""

import asyncio
import functools
import gc
import importlib
import os
import runpy
import tempfile
from pathlib import Path
from unittest import mock

LIBRARIES = (
    *("anthropic", "openai", "genai_prices.data", "httpcore2", "anyio._backends._asyncio", "psycopg", "psycopg_pool"),
    *("typer", "prompt_toolkit", "rich.console", "rich.live", "rich.markdown", "rich.spinner", "rich._emoji_codes"),
)
OWN = ("handrail_server.http.serve", "handrail_server.cli.driving", "tests.support.dying", "tests.support.terminal")


def _build_models(model):
    for subclass in model.__subclasses__():
        if subclass.__module__.startswith("handrail"):
            subclass.model_rebuild(raise_errors=False)
        _build_models(subclass)


def _build_command_line():
    import typer.main

    from handrail_server.cli.main import app

    typer.main.get_command = functools.cache(typer.main.get_command)
    typer.main.get_command(app)


async def _rehearse(folder):
    """One served run, which fills the caches of schemas, prices and regular expressions, and leaves no thread."""
    from tests.support.rig import Rig, passes, report, stage
    from tests.support.scripted import ScriptedModel
    from tests.support.served import served

    with ScriptedModel() as model:
        rig = Rig(model, folder / "home", folder / "workspace")
        rig.workflow(stage("one"))
        rig.script(report(), reviewer=[passes()])
        env = model.env | {"HANDRAIL_HOME": str(rig.home), "HOME": str(folder), "HANDRAIL_SANDBOX": "none"}
        with mock.patch.dict(os.environ, env | {"SSL_CERT_DIR": str(folder)}, clear=True):
            async with served(rig) as api:
                await api.say(conversation := await api.new(), "/workflow job Do it.")
                await api.settled(conversation)


def _preload():
    for name in (*LIBRARIES, *OWN):
        importlib.import_module(name)

    from handrail.base.values import Value
    from handrail.tools.tool import Arguments
    from tests.support.templates import compile_prompts

    _build_models(Value)
    _build_models(Arguments)
    _build_command_line()
    compile_prompts()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_rehearse(Path(folder)))


def renew_consoles():
    """A console looks at the terminal and the environment when it is made, and a forked command has its own."""
    from handrail_server.cli.terminal import console

    fresh = runpy.run_path(console.__file__)
    for name in ("out", "err"):
        getattr(console, name).__dict__ = fresh[name].__dict__


# Imports make many objects and no garbage.
gc.disable()
_preload()
gc.freeze()
gc.enable()
