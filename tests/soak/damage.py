"""A database with flipped bits, a wiped page, a lost end or a damaged write-ahead log.

Each log that is read from it must be as it was before, or an error that says that it is damaged.
"""

import random
import re
import shutil
import sqlite3
from contextlib import closing
from itertools import product

from handrail.base.errors import DamagedLogError, HandrailError
from handrail.base.settings import load_settings
from handrail.runtime.handrail import Handrail
from tests.support.engine import command
from tests.support.rig import report, stage
from tests.support.scripted import say

NAMES = ("done", "waiting", "chat")
PAGE = 4096
UNCHECKED = {"workspace": "a workspace's path", "effect": "an effect's stored result", "listed": "the list"}
"""No checksum covers these rows, so a flipped bit in one is counted, and fails nothing."""


async def _lay_out(rig):
    """`closed` is the data folder after a clean stop, and `crashed` has its later commits in the write-ahead log."""
    rig.workflow(command("pay", "true", "a", idempotency_key="input.task"), stage("a", "b"), stage("b", approve=True))
    rig.script(say("Hello."), report(), report(), say("Done."), report(), report())
    await rig.send("Hello?", "chat")
    with closing(sqlite3.connect(rig.home / "handrail.db")) as other:
        other.execute("SELECT 1 FROM events").fetchall()
        await rig.answer(await rig.start("One.", conversation="done"), approve=True)
        await rig.start("Two.", conversation="waiting")
        shutil.copytree(rig.home, rig.home.with_name("crashed"), ignore=shutil.ignore_patterns("*-shm"))
    shutil.copytree(rig.home, rig.home.with_name("closed"))
    with closing(sqlite3.connect(rig.home / "handrail.db")) as db:
        rig.keys = [key for (key,) in db.execute("SELECT key FROM effects")]
    rig.sound = await _read(rig)
    assert (
        len(rig.keys) == 2 and rig.sound["log", "done"][0].status == "done" and rig.sound["log", "waiting"][0].requests
    )


async def _read(rig):
    """By what is read and its name: the value, or the error."""

    async def log(name):
        events = [
            it.model_copy(update={"at": it.at[: len("2000-01-01T00:00:00")]}) for it in await handrail.events(name)
        ]
        return await handrail.snapshot(name), events

    async def workspace(name):
        return (await handrail.read(name)).workspace

    async def listed(name):
        [digest] = [it for it in await handrail.digests() if it.conversation_id == name] or [None]
        if digest and digest.status == "failed":
            raise DamagedLogError(digest.detail)
        return digest and digest.model_dump(exclude={"workspace", "updated_at"})

    async def effect(key):
        async with handrail.store.effects.held(key) as stored:
            return stored

    found = {}
    async with Handrail(load_settings()) as handrail:
        for read, name in [*product((log, workspace, listed), NAMES), *product([effect], rig.keys)]:
            try:
                found[read.__name__, name] = await read(name)
            except Exception as error:
                found[read.__name__, name] = error
    return found


def _flip(data, dice):
    used = [place for place in dice.sample(range(len(data)), 200) if data[place]]
    for place in used[: dice.choice([1, 1, 4])]:
        data[place] ^= 1 << dice.randrange(8)


def _wipe(data, dice):
    start = dice.randrange(len(data) // PAGE) * PAGE
    data[start : start + PAGE] = dice.choice([bytes(PAGE), dice.randbytes(PAGE)])


def _cut(data, dice):
    del data[dice.choice([0, dice.randrange(len(data)), dice.randrange(len(data)) // PAGE * PAGE]) :]


HARMS = [
    *[("closed", "handrail.db", _flip)] * 5,
    ("closed", "handrail.db", _wipe),
    ("closed", "handrail.db", _cut),
    ("crashed", "handrail.db", _flip),
    ("crashed", "handrail.db-wal", _flip),
    ("crashed", "handrail.db-wal", _cut),
]


async def damage(rig, seed, counts):
    if not hasattr(rig, "sound"):
        await _lay_out(rig)
    dice = random.Random(seed)
    state, name, harm = dice.choice(HARMS)
    shutil.rmtree(rig.home)
    shutil.copytree(rig.home.with_name(state), rig.home)
    harm(data := bytearray((rig.home / name).read_bytes()), dice)
    (rig.home / name).write_bytes(data)
    kind, outcomes = f"{name} {harm.__name__.strip('_')}", set()
    for (what, of), found in (await _read(rig)).items():
        if isinstance(found, Exception):
            if not (isinstance(found, HandrailError) and re.search("is damaged|can't be read at event", str(found))):
                raise AssertionError(f"{kind}: {what} {of}: {found!r}") from found
            outcomes.add("a clear error")
        elif found != rig.sound[what, of]:
            assert what in UNCHECKED and harm is _flip, f"{kind}: {what} {of} is silently wrong"
            assert found or what != "effect", f"{kind}: the effect {of} would happen again"
            outcomes.add(f"UNNOTICED in {UNCHECKED[what]}")
    counts[f"{kind}: {min(outcomes, default='read as before')}"] += 1
