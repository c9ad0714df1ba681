"""Five researchers beside one, and the model calls of a revision. Run it with `make bench`.

`research-report` runs on the sample data and `handrail serve`, with a model that is only slow: it takes a second over
each reply, however many it is asked for at once.
"""

import asyncio
import os
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import frontmatter

from handrail.base.folders import asset_folder
from tests.support.research import SENTENCE, Research, part_of
from tests.support.rig import Rig
from tests.support.scripted import ScriptedModel
from tests.support.served import client_of, server_process

DELAY, TURNS = 1, 5


def with_researchers(rig, count):
    file = frontmatter.load(asset_folder("workflows") / "research-report/WORKFLOW.md")
    parallel, first, *rest = file["stages"]
    names = [f"angle-{number}" for number in range(1, count + 1)]
    rig.workflow(
        parallel | {"branches": names},
        *(first | {"id": name} for name in names),
        *(stage for stage in rest if stage["id"] not in parallel["branches"]),
        name=f"of-{count}",
        agents=file["agents"],
        body=file.content,
    )


async def timed(api, asked, count):
    """Seconds until the analyst is asked, and until the run is done; and its snapshot."""
    asked.clear()
    began = time.perf_counter()
    done = await api.settled((await api.post("/api/runs", workflow=f"of-{count}", task=SENTENCE))["conversation_id"])
    assert done["status"] == "done" and len(asked) == 2 * count + 2, done
    return dict(asked)["analyse"] - began, time.perf_counter() - began, done


async def measure(api, asked):
    await timed(api, asked, 1)  # The first run imports the SDK and the document libraries.
    turns = [[await timed(api, asked, count) for count in (1, 5)] for _ in range(TURNS)]
    print("| Time | One researcher | Five | Ratio |\n" + "|---" * 4 + "|")
    for column, title in enumerate(("Research and evidence", "The whole run")):
        one, five = (statistics.median(turn[side][column] for turn in turns) for side in (0, 1))
        print(f"| {title} | {one:.2f} s | {five:.2f} s | {five / one:.2f} |")

    before, run = Counter(part for part, _ in asked), turns[-1][1][2]
    asked.clear()
    revision = await api.post(f"/api/runs/{run['run_id']}/feedback", stage="angle-1", text="Look at week 41 too.")
    done = await api.settled(run["conversation_id"])
    assert (done["status"], done["run_id"]) == ("done", revision["run_id"]), done
    after = Counter(part for part, _ in asked)
    print("\n| Model calls | First run | Revision |\n" + "|---" * 3 + "|")
    for title, parts in (
        ("The researcher who got feedback", ["angle-1"]),
        ("The four who are reused", [f"angle-{number}" for number in range(2, 6)]),
        ("Analyst and writer", ["analyse", "writer"]),
    ):
        print(f"| {title} | {sum(before[part] for part in parts)} | {sum(after[part] for part in parts)} |")


async def main(scratch):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "HANDRAIL_"))]:
        del os.environ[name]
    with ScriptedModel() as model:
        rig, asked = Rig(model, scratch / "home", scratch / "workspace"), []
        os.environ.update(model.env, HANDRAIL_HOME=str(rig.home))
        research = Research(rig)

        def slowly(seen):
            asked.append((part_of(seen), time.perf_counter()))
            time.sleep(DELAY)
            return research(seen)

        model.script = slowly
        for count in (1, 5):
            with_researchers(rig, count)
        with server_process(rig) as server:
            async with client_of(server.url, server.token) as api:
                await measure(api, asked)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
