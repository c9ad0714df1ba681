"""What lists and polls cost with many stored runs, against the same with few. Run it with `make bench`.

Three real runs, done, failed and waiting, are copied row by row, each copy in a conversation of its own.
"""

import zlib

from handrail.runtime.commands import Activate
from handrail.runtime.projection import timestamp
from tests.benchmarks.growth import main
from tests.support.engine import engine
from tests.support.rig import workflow_text

STAGES = {
    "done": engine("end", "a"),
    "failed": engine("end", "a", with_={"x": "1 / 0"}),
    "waiting": engine("human", "a"),
}
OLDEST = 1_000
"""A rare workflow has runs among this many alone, so that a search from the latest would pass all the others."""
PAGE, BEGAN = 50, 1.7e9


def facts_of(number):
    workflow = "rare" if number < OLDEST and number % 3 == 0 else f"job{number % 4}"
    status = "waiting" if number % 7 == 0 else "failed" if number < OLDEST and number % 5 == 0 else "done"
    return workflow, status


def hash_of(workflow):
    return f"{zlib.crc32(workflow.encode()):064x}"


async def originals(handrail, scratch):
    for status, stage in STAGES.items():
        (file := scratch / f"{status}.md").write_text(workflow_text([stage]))
        async with handrail.hold(await handrail.create(scratch, status), served=True) as held:
            await held.handle(Activate(name="job", path=str(file), task="Refund the kettle."))
            await held.work()
            assert held.state.runs.current.status == status


async def fill(handrail, count):
    """The copies' logs have their original's run id, so only the originals are opened."""

    def work(db):
        db.execute("CREATE TEMP TABLE copies (name TEXT, original TEXT, workflow TEXT, hash TEXT, at FLOAT)")
        rows = (
            (f"c{n}", status, name, hash_of(name), BEGAN + n) for n in range(count) for name, status in [facts_of(n)]
        )
        db.executemany("INSERT INTO copies VALUES ($1, $2, $3, $4, $5)", rows)
        db.execute(
            """INSERT INTO conversations
                   (id, workspace, created_at, digest, digest_seq, settled_at, at_rest, searched_seq)
               SELECT name, workspace, at, digest, digest_seq, at, at_rest, digest_seq
               FROM copies JOIN conversations ON id = original"""
        )
        db.execute(
            """INSERT INTO events SELECT name, seq, c.at, type, version, data, checksum
               FROM copies c JOIN events ON conversation_id = original"""
        )
        db.execute(
            """INSERT INTO runs (id, conversation_id, workflow, hash, revision, started_at, status, standing, ended_at,
                   task, inputs)
               SELECT 'r' || name, name, c.workflow, c.hash, 1, at, status, standing, ended_at - started_at + at,
                   task, inputs
               FROM copies c JOIN runs ON conversation_id = original ORDER BY at"""
        )
        db.execute(
            """INSERT INTO search_documents (id, conversation_id, seq, terms)
               SELECT 'r' || name, name, seq, terms || ' ' || workflow
               FROM copies JOIN search_documents ON conversation_id = original AND id != original ORDER BY at"""
        )

    await handrail.store.search.catch_up()
    await handrail.store.db.write(work)


def questions(run_id):
    """Each with how many runs it must find, so that no answer is quick for being empty."""
    old = {"since": timestamp(BEGAN + 100), "until": timestamp(BEGAN + 900)}
    rare = {"workflow": "rare", "hash": hash_of("rare")}
    filters = {
        "no filter": ({}, PAGE),
        "fifth page": ({"offset": 4 * PAGE}, PAGE),
        "a rare workflow": ({"workflow": "rare"}, PAGE),
        "a common workflow": ({"workflow": "job1"}, PAGE),
        "a version": (rare, PAGE),
        "done": ({"status": "done"}, PAGE),
        "failed, which is rare": ({"status": "failed"}, PAGE),
        "waiting": ({"status": "waiting"}, PAGE),
        "running, which none is": ({"status": "running"}, 0),
        "old dates": (old, PAGE),
        "a common workflow, failed": ({"workflow": "job1", "status": "failed", "limit": 20}, 20),
        "every filter": ({**rare, **old, "status": "done"}, PAGE),
        "stopped, which none is": ({"status": "stopped"}, 0),
        "a common word": ({"q": "kettle"}, PAGE),
        "a rare word": ({"q": "rare"}, PAGE),
        "a common word, waiting": ({"q": "kettle", "state": "waiting"}, PAGE),
        "a common word, failed": ({"q": "kettle", "state": "failed"}, PAGE),
        "one conversation": ({"conversation_id": "waiting"}, 1),
    }
    asked = {f"Runs: {name}": ("/api/runs", {"limit": PAGE} | it, n) for name, (it, n) in filters.items()}
    return asked | {
        "A run's figures": ("/api/metrics/runs", {"ids": run_id}, 1),
        "Conversations": ("/api/conversations", {"limit": PAGE}, None),
        "Poll of a conversation": ("/api/conversations/waiting", {}, None),
        "Poll of a run": (f"/api/runs/{run_id}", {}, None),
        "Timeline": (f"/api/runs/{run_id}/trace", {}, None),
    }


async def prepare(handrail, count, scratch):
    await originals(handrail, scratch)
    await fill(handrail, count)
    return questions((await handrail.snapshot("waiting")).run_id)


if __name__ == "__main__":
    main(prepare, __doc__)
