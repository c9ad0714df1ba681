"""Things that exist on the server. A generated id names nothing, so by itself it would only ever get a 404."""

import base64
import time
from functools import cached_property
from secrets import token_hex

from tests.fuzz import seeds
from tests.support.research import PLANS
from tests.support.rig import stage, workflow_text
from tests.support.scripted import call, say

_QUICK = {"title": "Quick", "reason": "It is short.", "workflow": "quick-answer"}
_STAGES = [
    {"id": "a", "kind": "command", "run": 'echo hi > "$RUN_DIR/note.md"', "renderer": "a", "next": "b"},
    {"id": "b", "kind": "human", "prompt": "Go on?", "next": "c"},
    stage("c"),
]


def script(seen):
    """The model plans when it is asked to, and otherwise only talks: it never fetches or runs anything."""
    if "propose_plans" in seen.tools:
        return call("propose_plans", candidates=[_QUICK, PLANS[0]], recommended=1)
    return say("Noted.")


class World:
    """Each thing is made when it is first asked for."""

    def __init__(self, session, url):
        self._session, self._url, self.name = session, url, f"job-{token_hex(4)}"

    def _ask(self, method, path, **body):
        answer = self._session.request(method, self._url + path, json=body or None, timeout=60)
        assert answer.ok, (method, path, answer.text)
        return answer.json()

    def _until(self, path, is_ready):
        for _ in range(1200):
            if is_ready(found := self._ask("GET", path)):
                return found
            time.sleep(0.05)
        raise TimeoutError(found)

    @property
    def source(self):
        return workflow_text(_STAGES, self.name, inputs={"size": {"type": "integer", "default": 1}})

    @cached_property
    def workflow(self):
        path = f"/api/workflows/{self.name}"
        made = self._ask("PUT", path, source=self.source, draft=True)
        made = self._ask("PUT", f"{path}/file?path=renderers/a.vue", text="<template>Hi</template>", hash=made["hash"])
        self._ask("POST", f"{path}/versions", hash=made["hash"])
        return self._ask("GET", path)

    @cached_property
    def agent(self):
        return self._ask("PUT", f"/api/agents/{self.name}", source="Be brief.", hash=None)

    @cached_property
    def run(self):
        started = self._ask("POST", "/api/runs", workflow=self.workflow["name"], task="Do it.")
        return self._until(f"/api/runs/{started['run_id']}", lambda run: run["requests"])

    @cached_property
    def plan(self):
        started = self._ask("POST", "/api/plans", task="Find out why.")
        return self._until(f"/api/plans/{started['plan_id']}", lambda plan: plan["candidates"])

    @cached_property
    def idle(self):
        return self._ask("POST", "/api/conversations")["conversation_id"]

    def _run_hash(self):
        return self._ask("GET", f"/api/runs?conversation_id={self.run['conversation_id']}")["runs"][0]["hash"]

    def tidy(self):
        """A library that only grew would make each request slower than the one before."""
        if "run" in vars(self):
            stop = {"conversation_id": self.run["conversation_id"]}
            self._session.post(f"{self._url}/api/workflow/deactivate", json=stop, timeout=60)
        if "workflow" in vars(self):
            self._session.delete(f"{self._url}/api/workflows/{self.name}", timeout=60)

    def real(self, field, path, random):
        """A value that fits this field of this route, or None."""
        thing = "agent" if path.startswith("/api/agent") else "workflow"
        match field:
            case "name" if "/artifacts/" in path:
                return "note.md"
            case "name" if path.endswith("/save"):
                return self.name
            case "name" | "copy_of":
                return getattr(self, thing)["name"]
            case "workflow" if path == "/api/runs":
                return self.workflow["name"]
            case "hash" if "{candidate}" in path:
                return self._ask("GET", f"/api/plans/{self.plan['plan_id']}/candidates/c1")["hash"]
            case "hash":
                return self._run_hash() if "amend" in path else getattr(self, thing)["hash"]
            case "conversation_id":
                return self.run["conversation_id"] if random.random() < 0.6 else self.idle
            case "run_id":
                return self.run["run_id"]
            case "request_id":
                return self.run["requests"][0]["id"]
            case "link":
                link = self._ask("PUT", f"/api/requests/{self.run['requests'][0]['id']}/link")
                return link["url"].rpartition("/")[2]
            case "plan_id":
                return self.plan["plan_id"]
            case "token":
                return self._session.headers["Authorization"].split()[1]
            case "source":
                return self.source if thing == "workflow" else "Be kind."
            case "data":
                return base64.b64encode(random.choice(seeds.archives())).decode()
        fixed = {"candidate": "c1", "number": "1", "from": "1", "to": "1", "path": "renderers/a.vue", "stage": "a"}
        return fixed.get(field)
