"""What the fork server loads and builds once, so that no command has to. Nothing here reads the environment.

The modules of the command line are left out, because its consoles look at the terminal when they are imported.
"""

import gc
import importlib
from pathlib import Path

LIBRARIES = (
    *("anthropic", "openai", "genai_prices.data", "httpcore2", "anyio._backends._asyncio", "psycopg", "psycopg_pool"),
    *("typer", "prompt_toolkit", "rich.console", "rich.live", "rich.markdown", "rich.spinner", "rich._emoji_codes"),
)


def _build_models(model):
    for subclass in model.__subclasses__():
        if subclass.__module__.startswith("handrail"):
            subclass.model_rebuild(raise_errors=False)
        _build_models(subclass)


def _preload():
    for name in (*LIBRARIES, "handrail_server.http.serve", "tests.support.dying", "tests.support.terminal"):
        importlib.import_module(name)

    from handrail.authoring.library import Library
    from handrail.base.values import Value
    from handrail.tools.tool import Arguments
    from tests.support.templates import compile_prompts

    _build_models(Value)
    _build_models(Arguments)
    compile_prompts()
    Library(Path(__file__).parent, Path(__file__).parent).entries()


# Imports make many objects and no garbage.
gc.disable()
_preload()
gc.freeze()
gc.enable()
