"""Data folders with something in them, and ways to see that they are unchanged."""

import asyncio
import sqlite3
from contextlib import closing

from handrail.runtime.commands import Activate, parse
from handrail.store.effects import Effect
from handrail.store.schema import TABLES
from tests.support.team import human

END = {"id": "end", "kind": "end"}


async def hold_served(rig, conversation, workflow, *, work=True):
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, conversation)
        async with handrail.hold(conversation, served=True) as held:
            await held.handle(Activate(name=workflow, task="Do it. 你好\0"))
            if work:
                await held.work(0)


async def populate(rig):
    """`done`; `asks` a person; `sleeps` on a timer; `cut` off before its work began."""
    rig.workflow(END, name="quick")
    rig.workflow(human("ask", "end"), END, name="asking")
    rig.workflow({"id": "nap", "kind": "wait", "seconds": 3600, "next": ["end"]}, END, name="napping")
    rig.workflow({"id": "a", "kind": "command", "run": "true", "next": ["end"]}, END, name="busy")
    for conversation, workflow in {"done": "quick", "asks": "asking", "sleeps": "napping"}.items():
        await hold_served(rig, conversation, workflow)
    await hold_served(rig, "cut", "busy", work=False)
    async with rig.open() as handrail:
        await handrail.store.users.add("clerk")
        await handrail.store.effects.put("refund-1", Effect("first", {"paid": 1.5}))
        await handrail.store.put_blob("done", bytes(range(256)))
        last = await handrail.post("done", parse("Hello."))
        await handrail.store.append("done", [], last)
        return last


def contents(rig):
    """Every row of every table."""

    async def read():
        async with rig.open() as handrail:
            return {table.name: set(await handrail.store.db.rows(table.selection)) for table in TABLES}

    return asyncio.run(read())


def files(folder):
    return {str(it.relative_to(folder)): it.is_file() and it.read_bytes() for it in folder.rglob("*")}


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
