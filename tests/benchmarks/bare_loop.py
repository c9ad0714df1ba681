"""The peer in `rounds.py`: the loop that one would write by hand on each SDK, with one tool and no storage."""

import asyncio
import json
import os
import sys
from pathlib import Path

MODEL = os.environ["HANDRAIL_MODEL"].partition(":")[2]
TOOL = {"name": "read_file", "description": "Read a file."}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


async def anthropic_loop(history):
    from anthropic import AsyncAnthropic

    client, tools = AsyncAnthropic(), [TOOL | {"input_schema": SCHEMA}]
    while True:
        async with client.messages.stream(model=MODEL, max_tokens=1000, tools=tools, messages=history) as stream:
            [block] = (await stream.get_final_message()).content
        if block.type != "tool_use":
            return
        use = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.input}
        result = {"type": "tool_result", "tool_use_id": block.id, "content": Path(block.input["path"]).read_text()}
        history += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]


async def responses_loop(history):
    from openai import AsyncOpenAI

    client, tools = AsyncOpenAI(), [TOOL | {"type": "function", "parameters": SCHEMA, "strict": False}]
    while True:
        async for event in await client.responses.create(model=MODEL, tools=tools, input=history, stream=True):
            if event.type == "response.completed":
                [item] = event.response.output
        if item.type != "function_call":
            return
        text = Path(json.loads(item.arguments)["path"]).read_text()
        history += [item.to_dict(), {"type": "function_call_output", "call_id": item.call_id, "output": text}]


async def chat_loop(history):
    from openai import AsyncOpenAI

    client, tools = AsyncOpenAI(), [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
    while True:
        call_id, arguments = None, ""
        async for chunk in await client.chat.completions.create(
            model=MODEL, tools=tools, messages=history, stream=True
        ):
            for part in (chunk.choices and chunk.choices[0].delta.tool_calls) or ():
                call_id, arguments = call_id or part.id, arguments + (part.function.arguments or "")
        if call_id is None:
            return
        use = {"id": call_id, "type": "function", "function": {"name": "read_file", "arguments": arguments}}
        text = Path(json.loads(arguments)["path"]).read_text()
        history += [
            {"role": "assistant", "tool_calls": [use]},
            {"role": "tool", "tool_call_id": call_id, "content": text},
        ]


if __name__ == "__main__":
    loop = {"anthropic": anthropic_loop, "openai": responses_loop, "openai-chat": chat_loop}[sys.argv[1]]
    asyncio.run(loop([{"role": "user", "content": "Read the files."}]))
