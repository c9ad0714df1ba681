"""The peers' side of `steps.py`. It runs in their own virtual environment.

Each saves its state to SQLite after every step, with the same WAL and `synchronous = FULL` as Handrail.
"""

import gc
import json
import operator
import sqlite3
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Annotated, TypedDict


def durable(db):
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    return db


def langgraph(shape, size, path):
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    class Counting(TypedDict):
        n: Annotated[int, operator.add]

    graph = StateGraph(Counting)
    for name in ["step"] if shape == "loop" else [f"b{n}" for n in range(size)]:
        graph.add_node(name, lambda _: {"n": 1}).add_edge(START, name)
    if shape == "loop":
        graph.add_conditional_edges("step", lambda state: END if state["n"] >= size else "step")
    saver = SqliteSaver(durable(sqlite3.connect(path, check_same_thread=False)))
    saver.setup()
    compiled, config = graph.compile(saver), {"configurable": {"thread_id": "1"}, "recursion_limit": size + 10}
    return lambda: compiled.invoke({"n": 0}, config, durability="sync")["n"]


def burr(shape, size, path):
    from burr.core import ApplicationBuilder, Result, action, default, expr
    from burr.core.parallelism import MapStates
    from burr.core.persistence import SQLitePersister

    @action(reads=["n"], writes=["n"])
    def step(state):
        return state.update(n=state["n"] + 1)

    class Fan(MapStates):
        reads = writes = ("n",)

        def action(self, state, inputs):
            return step

        def states(self, state, context, inputs):
            return (state for _ in range(size))

        def reduce(self, state, results):
            return state.update(n=sum(result["n"] for result in results))

    class Shared(SQLitePersister):
        """Its branches are threads, and one connection can't take their commits at once."""

        def save(self, *arguments, **more):
            with lock:
                return super().save(*arguments, **more)

        def copy(self):
            return self

    lock, persister = threading.Lock(), Shared(path, connect_kwargs={"check_same_thread": False})
    durable(persister.connection)
    persister.initialize()
    again = [("step", "step", expr(f"n < {size}"))] if shape == "loop" else []
    application = (
        ApplicationBuilder()
        .with_actions(step=step if shape == "loop" else Fan(), end=Result("n"))
        .with_transitions(*again, ("step", "end", default))
        .with_state(n=0)
        .with_entrypoint("step")
        .with_state_persister(persister)
        .with_identifiers(app_id="1", partition_key="1")
        .build()
    )
    return lambda: application.run(halt_after=["end"])[2]["n"]


def measure(peer, shape, size):
    with tempfile.TemporaryDirectory() as scratch:
        run = peer(shape, size, str(Path(scratch, "state.db")))
        cpu, wall = time.process_time(), time.perf_counter()
        assert run() == size
        return {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}


if __name__ == "__main__":
    side, shape, size = sys.argv[1:]
    measure(globals()[side], shape, 10)
    gc.freeze()
    print(json.dumps(measure(globals()[side], shape, int(size))))
