"""What dragging a stage costs in Chromium, by the size of the workflow. Run it with `make bench`.

The pointer moves once a frame, with the source view closed. "Work" is the main thread's time per move. "Other stages
changed" counts the stages, besides the dragged one, in which the page changed anything during the drag.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.rig import Rig, stage
from tests.support.scripted import ScriptedModel
from tests.support.served import server_process

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
WATCH = """() => {
    window.times = [];
    window.changed = new Set();
    const tick = (time) => (times.push(time), requestAnimationFrame(tick));
    requestAnimationFrame(tick);
    const note = ({target}) => changed.add((target.closest ? target : target.parentElement).closest("[data-id]"));
    new MutationObserver((all) => all.forEach(note)).observe(document.querySelector(".vue-flow__nodes"),
        {subtree: true, attributes: true, childList: true, characterData: true});
}"""


def tree(count):
    return [
        stage(f"s{at}", *(f"s{to}" for to in (2 * at + 1, 2 * at + 2) if to < count), review=True)
        | {"position": {"x": at % 14 * 260, "y": at // 14 * 150}}
        for at in range(count)
    ]


def measure(page, moves):
    """With every stage in sight, which is the worst case."""
    page.get_by_role("button", name="Show all").click()
    page.wait_for_timeout(1000)
    box = page.locator('[data-stage="s5"]').bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 3
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def worked():
        return next(
            it["value"] for it in session.send("Performance.getMetrics")["metrics"] if it["name"] == "TaskDuration"
        )

    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 10, y + 10, steps=3)
    page.evaluate(WATCH)
    began = worked()
    page.mouse.move(x + 300, y + 200, steps=moves)
    work = (worked() - began) / moves * 1000
    times, changed = page.evaluate("() => [times, changed.size]")
    page.mouse.up()
    frames = [after - before for before, after in pairwise(times)]
    slow = statistics.quantiles(frames, n=20)[-1]
    return f"{statistics.median(frames):.1f} ms", f"{slow:.1f} ms", f"{work:.1f} ms", str(changed - 1)


def main(sizes, moves, scratch):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    print("| Stages | Median frame | 95th percentile | Work | Other stages changed |\n" + "|---" * 5 + "|")
    with ScriptedModel() as model, sync_playwright() as playwright:
        os.environ.update(model.env, HANDRAIL_HOME=str(scratch / "home"))
        rig = Rig(model, scratch / "home", scratch / "work")
        for size in sizes:
            rig.workflow(*tree(size), name=f"size{size}")
        browser = playwright.chromium.launch(executable_path=program, args=[LOOPBACK_ONLY])
        with server_process(rig) as server:
            for size in sizes:
                page = browser.new_page(locale="en-US", viewport={"width": 1440, "height": 900})
                page.goto(server.link)
                page.locator("#composer").wait_for()
                page.goto(f"{server.url}/#/w/size{size}")
                print(f"| {size} | {' | '.join(measure(page, moves))} |", flush=True)
                page.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--moves", type=int, default=180)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "HANDRAIL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        main(options.stages, options.moves, Path(folder))
