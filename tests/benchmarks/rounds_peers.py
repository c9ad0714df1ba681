"""The other sides of `rounds.py`. It runs in the peers' virtual environment, and a side imports only what it uses.

Each streams every reply, has one tool, and saves to SQLite as it goes, with the same WAL and `synchronous = FULL` as
Handrail. Only `sdk` stores nothing.
"""

import asyncio
import json
import os
import sqlite3
import sys
from pathlib import Path

PROTOCOL, _, MODEL = os.environ["HANDRAIL_MODEL"].partition(":")
DATABASE = str(Path(os.environ["HANDRAIL_HOME"], "peer.db"))
TASK = "Read the files."
NO_LIMIT = 100_000
TOOL = {"name": "read_file", "description": "Read a file."}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
CHAT_TOOLS = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]


def read_file(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


def durable(db):
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    return db


def message_log():
    db = durable(sqlite3.connect(DATABASE, isolation_level=None))
    db.execute("CREATE TABLE messages (data)")
    return lambda data: db.execute("INSERT INTO messages VALUES (?)", (data,))


def chat_call(call_id, arguments):
    use = {"id": call_id, "type": "function", "function": {"name": "read_file", "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [use]}


def sdk_round():
    """Two functions: one asks for the next call, which is None at the end, and one answers it."""
    if PROTOCOL == "anthropic":
        from anthropic import Anthropic as Client
    else:
        from openai import OpenAI as Client
    client = Client()

    def ask_anthropic(history):
        tools = [TOOL | {"input_schema": SCHEMA}]
        with client.messages.stream(model=MODEL, max_tokens=1000, tools=tools, messages=history) as stream:
            [block] = stream.get_final_message().content
        if block.type != "tool_use":
            return None
        use = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.input}
        return {"role": "assistant", "content": [use]}

    def answer_anthropic(message):
        [use] = message["content"]
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": read_file(**use["input"])}
        return {"role": "user", "content": [result]}

    def ask_responses(history):
        tools = [TOOL | {"type": "function", "parameters": SCHEMA, "strict": False}]
        for event in client.responses.create(model=MODEL, tools=tools, input=history, stream=True):
            if event.type == "response.completed":
                [item] = event.response.output
        return item.to_dict() if item.type == "function_call" else None

    def answer_responses(item):
        text = read_file(**json.loads(item["arguments"]))
        return {"type": "function_call_output", "call_id": item["call_id"], "output": text}

    def ask_chat(history):
        call_id, arguments = None, ""
        for chunk in client.chat.completions.create(model=MODEL, tools=CHAT_TOOLS, messages=history, stream=True):
            for part in (chunk.choices and chunk.choices[0].delta.tool_calls) or ():
                call_id, arguments = call_id or part.id, arguments + (part.function.arguments or "")
        return call_id and chat_call(call_id, arguments)

    return {
        "anthropic": (ask_anthropic, answer_anthropic),
        "openai": (ask_responses, answer_responses),
        "openai-chat": (ask_chat, answer_chat),
    }[PROTOCOL]


def answer_chat(message):
    [use] = message["tool_calls"]
    return {"role": "tool", "tool_call_id": use["id"], "content": read_file(**json.loads(use["function"]["arguments"]))}


def sdk():
    (ask, answer), history = sdk_round(), [{"role": "user", "content": TASK}]
    while call := ask(history):
        history += [call, answer(call)]


async def floor():
    import aiohttp

    url, save = f"{os.environ['OPENAI_BASE_URL']}/chat/completions", message_log()
    body = {"model": MODEL, "stream": True, "tools": CHAT_TOOLS, "messages": [{"role": "user", "content": TASK}]}
    async with aiohttp.ClientSession() as session:
        while True:
            call_id, arguments = None, ""
            async with session.post(url, json=body) as response:
                async for line in response.content:
                    if line.startswith(b"data: {"):
                        for part in json.loads(line[6:])["choices"][0]["delta"].get("tool_calls", ()):
                            call_id, arguments = call_id or part["id"], arguments + part["function"]["arguments"]
            if call_id is None:
                return
            save(json.dumps(call := chat_call(call_id, arguments)))
            save(json.dumps(result := answer_chat(call)))
            body["messages"] += [call, result]


def burr():
    from burr.core import ApplicationBuilder, Result, action, default, when
    from burr.core.persistence import SQLitePersister

    ask, answer = sdk_round()

    @action(reads=["history"], writes=["history", "done"])
    def model(state):
        call = ask(state["history"])
        return state.append(history=call).update(done=False) if call else state.update(done=True)

    @action(reads=["history"], writes=["history"])
    def tool(state):
        return state.append(history=answer(state["history"][-1]))

    persister = SQLitePersister(DATABASE)
    durable(persister.connection)
    persister.initialize()
    (
        ApplicationBuilder()
        .with_actions(model=model, tool=tool, end=Result("done"))
        .with_transitions(("model", "end", when(done=True)), ("model", "tool", default), ("tool", "model", default))
        .with_state(history=[{"role": "user", "content": TASK}])
        .with_entrypoint("model")
        .with_state_persister(persister)
        .with_identifiers(app_id="1", partition_key="1")
        .build()
        .run(halt_after=["end"])
    )
    persister.connection.close()


def langgraph(delta=False):
    from typing import Annotated, TypedDict

    from langgraph.channels import DeltaChannel
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, StateGraph
    from langgraph.graph.message import _messages_delta_reducer, add_messages
    from langgraph.prebuilt import ToolNode, tools_condition

    if PROTOCOL == "anthropic":
        from langchain_anthropic import ChatAnthropic

        chat = ChatAnthropic(model=MODEL, streaming=True)
    else:
        from langchain_openai import ChatOpenAI

        chat = ChatOpenAI(model=MODEL, streaming=True, use_responses_api=PROTOCOL == "openai")
    bound = chat.bind_tools([read_file])

    class State(TypedDict):
        messages: Annotated[list, DeltaChannel(_messages_delta_reducer) if delta else add_messages]

    graph = StateGraph(State)
    graph.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([read_file]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    db = durable(sqlite3.connect(DATABASE, check_same_thread=False))
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": NO_LIMIT}
    graph.compile(SqliteSaver(db)).invoke({"messages": [{"role": "user", "content": TASK}]}, config, durability="sync")
    db.close()


def langgraph_delta():
    langgraph(delta=True)


async def agents():
    from agents import Agent, Runner, SQLiteSession, function_tool, set_default_openai_api, set_tracing_disabled

    set_tracing_disabled(True)
    set_default_openai_api("responses" if PROTOCOL == "openai" else "chat_completions")
    # The session sets WAL itself, and FULL is SQLite's default.
    session, agent = SQLiteSession("1", DATABASE), Agent("reader", model=MODEL, tools=[function_tool(read_file)])
    async for _ in Runner.run_streamed(agent, TASK, session=session, max_turns=NO_LIMIT).stream_events():
        pass
    session.close()


async def pydantic_ai():
    """It has no storage of its own, so each new message is saved by hand."""
    from pydantic_ai import Agent, ModelMessagesTypeAdapter, UsageLimits

    provider = {"openai": "openai-responses"}.get(PROTOCOL, PROTOCOL)
    agent, save, saved = Agent(f"{provider}:{MODEL}", tools=[read_file]), message_log(), 0
    async with agent.iter(TASK, usage_limits=UsageLimits(request_limit=None)) as run:
        async for node in run:
            if Agent.is_model_request_node(node):
                async with node.stream(run.ctx) as stream:
                    async for _ in stream:
                        pass
                messages = run.all_messages()
                save(ModelMessagesTypeAdapter.dump_json(messages[saved:]))
                saved = len(messages)


if __name__ == "__main__":
    if coroutine := globals()[sys.argv[1]]():
        asyncio.run(coroutine)
