"""What the tests of `handrail.llm` share: a model pointed at a scripted server, and small histories."""

import contextlib
import os
from unittest import mock

from handrail.base.settings import load_settings
from handrail.llm.messages import ToolResult, ToolSpec, UserMessage
from handrail.llm.model import ModelRequest
from handrail.llm.models import Models

READ = ToolSpec(
    name="read_file",
    description="Read a file. It must be text.",
    parameters={"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)


@contextlib.asynccontextmanager
async def model_at(env, on_progress=None, **settings):
    with mock.patch.dict(os.environ, env):
        models = Models(load_settings(**settings), on_progress)
        try:
            yield models.get()
        finally:
            await models.aclose()


def ask(*messages, system="Be brief.", tools=(READ,), guide=None):
    history = [UserMessage(text=one) if isinstance(one, str) else one for one in messages or ["Hello"]]
    return ModelRequest(system, tools, history, cache_key="c1", guide=guide)


def answered(reply, text="contents"):
    """A reply, and a result for each of its calls."""
    return [reply.message, *(ToolResult(call_id=call.id, text=text) for call in reply.message.calls)]
