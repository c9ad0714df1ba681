"""Stages that the engine does, and a script for agents that work at once."""

import asyncio
import re
from collections import deque
from contextlib import asynccontextmanager

from handrail.runtime.commands import Activate, Respond
from tests.support.rig import role_of
from tests.support.scripted import call, fail, say


def engine(kind, name, *routes, **fields):
    """`with_` and `if_` stand for `with` and `if`."""
    keys = {key.rstrip("_"): value for key, value in fields.items()}
    return {"id": name, "kind": kind, **({"next": list(routes)} if routes else {}), **keys}


def agent(name, *routes, **fields):
    return engine("agent", name, *routes, goal=f"The goal of {name}.", **fields)


def command(name, run, *routes, **fields):
    return engine("command", name, *routes, run=run, **fields)


def noting(name, *routes, then="true", **fields):
    """A command that adds its name to the file that `notes` reads."""
    return command(name, f"echo {name} >> notes; {then}", *routes, **fields)


def until_file(name):
    return f"until test -e {name}; do sleep 0.02; done"


def notes(rig):
    path = rig.workspace / "notes"
    return path.read_text().split() if path.exists() else []


def routes(label, confidence=0.9, reason="It says so."):
    return call("__set_router_state__", label=label, confidence=confidence, reason=reason)


def answers(**fields):
    return call("give_answer", **fields)


def stage_of(seen):
    """A worker's stage; else `reviewer`, `summary`, or `agent` for the chat's own."""
    asked = [found[1] for it in seen.messages if (found := re.search(r"ork on stage (\S+)\. Go by", it.text))]
    return asked[-1] if asked and role_of(seen) == "agent" else role_of(seen)


def script(rig, **steps):
    """Steps for each name that `stage_of` gives."""
    queues = {name: deque(each) for name, each in steps.items()}

    def next_step(seen):
        name = stage_of(seen)
        if not queues.get(name):
            return say("Nothing more.") if name == "agent" else fail(400, f"The script of {name} ran out.")
        step = queues[name].popleft()
        return step(seen) if callable(step) else step

    rig.model.script = next_step


def seen_at(rig, name):
    return [seen for seen in rig.model.requests if stage_of(seen) == name]


async def steps_of(rig, step, conversation="c1"):
    return [event.data for event in await rig.events(None, conversation) if event.data.get("step") == step]


async def respond(rig, snapshot, stage, **answer):
    request = next(request for request in snapshot.requests if request.stage == stage)
    return await rig.send(Respond(request_id=request.id, **answer), snapshot.conversation_id)


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def at_work(rig, **more):
    """Starts the workflow, and gives the application, the state and the work while that goes on."""
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, "c1")
        async with handrail.hold("c1") as held:
            await held.handle(Activate(name="job", task="Do it.", **more))
            work = asyncio.create_task(held.work())
            try:
                yield handrail, held.state, work
            finally:
                work.cancel()
                await asyncio.wait([work])
