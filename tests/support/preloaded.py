"""What the fork server loads once, so that no command has to. Nothing here reads the environment."""

import gc
from pathlib import Path

import anthropic  # noqa: F401
import genai_prices.data  # noqa: F401
import openai  # noqa: F401
import rich.console  # noqa: F401
import typer  # noqa: F401

import handrail_server.http.serve  # noqa: F401
import tests.support.dying  # noqa: F401
from handrail.authoring.library import Library

# The first workflow to be read builds the format's models.
Library(Path(__file__).parent, Path(__file__).parent).entries()
gc.freeze()
