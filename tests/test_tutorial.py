"""docs/tutorial.md, followed from top to bottom with the files and commands that the page gives."""

import asyncio
import os
import re
import shlex
import subprocess
from pathlib import Path

from tests.support.rig import passes, rejects, report
from tests.support.scripted import call, say
from tests.support.served import served

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text("utf-8")
BLOCKS = re.findall(r"(?:Save this as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", PAGE, re.S)
NOTICE = "We are shut from 3 to 5 May, and open again on 6 May. Thank you!\n"
# Stands in for the workflow's `sleep`: the first lasts until it is killed, and the second takes no time.
SLEEP = "#!/bin/sh\n[ -e .slept ] || { touch .slept; exec /bin/sleep 120; }\n"


def script(rig):
    rig.script(
        call("read_file", path="news.txt"),
        report("I learned that the shop is being painted."),
        call("write_file", path="hello.md", content="The shop is shut for painting, but web orders ship."),
        report(),
        say("I wrote hello.md."),
        call("read_file", path="news.txt"),
        call("write_file", path="notice.md", content="We are shut from 3 to 5 May.\n"),
        report("The notice is written."),
        call("write_file", path="notice.md", content="We are shut from 3 to 5 May. Thank you!\n"),
        report("It now thanks them."),
        call("write_file", path="notice.md", content=NOTICE),
        report("It now says when we open."),
        call("edit_file", path="test_prices.py", old="5", new="3"),
        report("The tests pass."),
        call("edit_file", path="test_prices.py", old="]), 3)", new="]), 5)"),
        call("edit_file", path="prices.py", old="prices[1:]", new="prices"),
        report("total() left out the first price."),
        reviewer=[
            passes(),
            rejects("It does not say when the shop opens again."),
            passes("It has the dates and the day of opening."),
        ],
    )


async def kill_in_mid_command(rig, arguments):
    with rig.spawn(*arguments) as process:
        try:
            async with asyncio.timeout(60):
                while not (rig.workspace / ".slept").exists():
                    assert process.poll() is None, process.stderr.read()
                    await asyncio.sleep(0.02)
        finally:
            process.kill()
    assert not (rig.workspace / "door.md").exists()


async def test_the_tutorial_can_be_followed(rig, tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    (programs / "sleep").write_text(SLEEP)
    (programs / "sleep").chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    script(rig)
    ran, printed, everything = [], "", ""

    for path, language, text in BLOCKS:
        text = text.replace("~", str(tmp_path))
        if path:
            (rig.workspace / path).write_text(text)
        elif language == "text":
            async with served(rig) as api:
                await api.say(conversation := await api.new(), text.strip())
                ran.append((await api.settled(conversation))["status"])
        elif language == "console":
            shown = ".*".join(re.escape(line.strip(" …")) for line in text.splitlines())
            assert re.search(shown, printed, re.S), printed
        else:
            for line in text.splitlines():
                words = shlex.split(line.partition(" < ")[0])
                if words[0] == "make":
                    rig.workspace = Path(words[-1].removeprefix("ARGS=--workspace "))
                elif line.endswith("&"):
                    await kill_in_mid_command(rig, words[1:])
                elif words[0] == "handrail":
                    result = rig.cli(*words[1:])
                    ran.append(f"{words[1]} {result.returncode}")
                    everything += (printed := result.stderr + result.stdout)
                elif words[0] not in ("source", "sleep"):
                    subprocess.run(["sh", "-c", line], cwd=rig.workspace, check=True)

    assert ran == ["done", "validate 0", "run 3", "status 0", "resume 0", "log 0", "run 3", "answer 0"]
    assert (rig.workspace / "door.md").read_text() == NOTICE
    for part in ("`notice`: done", "by the check", "by the reviewer", "**Approved by**"):
        assert part in everything, everything
