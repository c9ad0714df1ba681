"""A workspace, a scripted model and the real product, driven in this process or through the command."""

import json
import os
import subprocess
import sys
from collections import deque

import yaml

from handrail.base.settings import load_settings
from handrail.runtime.commands import Activate, Respond, parse
from handrail.runtime.handrail import Handrail
from tests.support.forking import Forked
from tests.support.scripted import call, fail, say

COMMAND = [sys.executable, "-m", "handrail_server.cli"]
VERDICT = "report_workflow_stage_status"


def report(summary="Done.", to=None, **more):
    return call("report_workflow_stage", summary=summary, **({"next_stage_id": to} if to else {}), **more)


def passes(feedback="Fine."):
    return call(VERDICT, status="pass", feedback=feedback)


def rejects(feedback, **more):
    return call(VERDICT, status="retry", feedback=feedback, **more)


def role_of(seen):
    return "reviewer" if VERDICT in seen.tools else "agent" if seen.tools else "summary"


def stage(name, *routes, **fields):
    return {"id": name, "goal": f"The goal of {name}.", "next": list(routes), **fields}


def workflow_text(stages, name="job", body="", **fields):
    head = {"name": name, "description": f"Does the {name}.", "entry": stages[0]["id"], "stages": stages, **fields}
    return f"---\n{yaml.safe_dump(json.loads(json.dumps(head)), allow_unicode=True, sort_keys=False)}---\n{body}\n"


class Rig:
    def __init__(self, model, home, workspace, forks=False):
        self.model, self.home, self.workspace, self.forks = model, home, workspace, forks
        self.grant_all = False

    def workflow(self, *stages, name="job", **fields):
        folder = self.workspace / ".handrail" / "workflows" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "WORKFLOW.md").write_text(workflow_text(list(stages), name, **fields))
        return folder

    def keep_in_library(self, name="job"):
        """Makes a workspace's workflow the user's own, which the agent may start without asking for trust."""
        (self.home / "workflows").mkdir(exist_ok=True)
        (self.workspace / ".handrail" / "workflows" / name).rename(self.home / "workflows" / name)

    def script(self, *agent, reviewer=(), summary="Notes."):
        """Each role takes its own steps in order. An agent that has run out says that it is finished."""
        steps = {"agent": deque(agent), "reviewer": deque(reviewer)}

        def next_step(seen):
            role = role_of(seen)
            if role == "summary":
                step = summary if callable(summary) else say(summary)
            elif steps[role]:
                step = steps[role].popleft()
            else:
                step = say("All done.") if role == "agent" else fail(400, "The reviewer's script ran out.")
            return step(seen) if callable(step) else step

        self.model.script = next_step

    def seen_by(self, role):
        return [seen for seen in self.model.requests if role_of(seen) == role]

    def open(self):
        return Handrail(load_settings(), flag="--yes" if self.grant_all else None)

    async def send(self, command, conversation="c1"):
        """Each call opens the data folder anew, as a restarted process would."""
        async with self.open() as handrail:
            await handrail.create(self.workspace, conversation)
            async with handrail.hold(conversation) as held:
                if command is not None:
                    await held.handle(parse(command) if isinstance(command, str) else command)
                await held.work()
                live = held.state.snapshot(busy=False)
                # While it is still held: a host that waits for this command takes over as soon as it can.
                assert (await handrail.read(conversation)).snapshot(busy=False) == live
            return live

    async def start(self, task="Do it.", name="job", conversation="c1", **more):
        return await self.send(Activate(name=name, task=task, **more), conversation)

    async def answer(self, snapshot, approve=None, text=None, **more):
        respond = Respond(request_id=snapshot.requests[0].id, approve=approve, text=text, **more)
        return await self.send(respond, snapshot.conversation_id)

    async def events(self, kind=None, conversation="c1"):
        async with self.open() as handrail:
            return [event for event in await handrail.events(conversation) if kind in (None, event.type)]

    async def results(self, thread="main"):
        return [event.data for event in await self.events("tool_result") if thread in event.data["thread"]]

    async def errors(self):
        return [result["error"] for result in await self.results()]

    def spawn(self, *arguments, command=COMMAND, **env):
        if self.forks and command is COMMAND:
            return Forked(arguments, self.workspace, os.environ | env)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*command, *arguments], cwd=self.workspace, env=os.environ | env, text=True, **pipes)

    def cli(self, *arguments, **env):
        process = self.spawn(*arguments, **env)
        try:
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
        assert "Traceback" not in out + err, out + err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments, status=0, **env):
        ran = self.cli(*arguments, "--json", **env)
        assert ran.returncode == status, ran.stderr + ran.stdout
        return json.loads(ran.stdout)


def stages_of(snapshot):
    return [visit.stage for visit in snapshot.history]


def standing(snapshot):
    return snapshot.status, snapshot.reason, snapshot.stage.id if snapshot.stage else None
