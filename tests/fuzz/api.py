"""Fuzzes a real `handrail serve` with what schemathesis makes of `docs/openapi.json`.

    python -m tests.fuzz.api [--examples N] [--seed N] [OPERATION...]

It all runs in bubblewrap, with no network but a loopback of its own, and can write only to a scratch folder.
"""

import argparse
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import hypothesis
import requests
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from tests.fuzz.api_world import World, script
from tests.fuzz.seeds import ROOT
from tests.support.rig import Rig
from tests.support.scripted import KEY, ScriptedModel
from tests.support.served import server_process

LEFT_OUT = {"choose_model"}
"""It contacts the address that it is given, or downloads a model."""
_CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


class Fuzzing:
    def __init__(self, server, seed):
        self._url, self._seed, self._random = server.url, seed, random.Random(seed)
        self._session = requests.Session()
        self._session.headers["Authorization"] = f"Bearer {server.token}"
        self._world = World(self._session, self._url)
        self.statuses, self.faults, self.served = Counter(), {}, set()

    def _start_afresh(self):
        self._world.tidy()
        self._world = World(self._session, self._url)

    def operation(self, operation, examples):
        self._start_afresh()
        for mode in schemathesis.GenerationMode:
            cases = []

            @hypothesis.seed(self._seed)
            @hypothesis.settings(
                max_examples=examples, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
            )
            @hypothesis.given(operation.as_strategy(generation_mode=mode))
            def gather(case):
                cases.append(case)  # noqa: B023

            try:
                gather()
            except (hypothesis.errors.Unsatisfiable, schemathesis.core.control.SkipTest):
                # A route that takes nothing can't be given anything wrong.
                assert mode.is_negative, operation.label
            # An address, or a model that would be downloaded, is never sent.
            cases = [case for case in cases if not any(it in repr(case.body).lower() for it in ("://", "local:"))]
            for case in cases:
                self._send(self._made_real(case))
            if cases and mode.is_positive and operation.definition.raw.get("security") != []:
                self._send_as_strangers(cases[0])

    def _made_real(self, case):
        if isinstance(case.body, dict) and self._random.random() < 0.5:
            # A random value in any one of these has the request refused before the rest is looked at.
            case.body = {key: it for key, it in case.body.items() if key not in ("inputs", "artifacts", "attachments")}
        for part in (case.path_parameters, case.query, case.body):
            self._name_real_things(part, case.path)
        if case.headers and self._random.random() < 0.85:
            case.headers["Idempotency-Key"] = str(self._random.random())
        if case.query and "wait" in case.query and str(case.query["wait"])[:1].isdigit():
            case.query["wait"] = 0.01
        return case

    def _name_real_things(self, part, path):
        for item in part if isinstance(part, list) else ():
            self._name_real_things(item, path)
        for field, value in part.items() if isinstance(part, dict) else ():
            if isinstance(value, str) and self._random.random() < 0.85:
                part[field] = self._world.real(field, path, self._random) or value
            elif field in ("edits", "answers", "artifacts"):
                self._name_real_things(value, path)

    def _send(self, case):
        if case.operation.definition.raw["operationId"] == "stream_run":
            self._world.tidy()  # The stream of a live run has no end.
        try:
            response = case.call(base_url=self._url, session=self._session, timeout=60)
            self.statuses[response.status_code] += 1
            case.validate_response(response, checks=_CHECKS)
        except (FailureGroup, requests.RequestException) as error:
            self.faults.setdefault(case.operation.label, getattr(error, "message", None) or repr(error))
            return
        if response.status_code < 300:
            self.served.add(case.operation.label)
            if case.method != "GET":
                self._start_afresh()

    def _send_as_strangers(self, case):
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            while (status := case.call(base_url=self._url, headers=headers, timeout=60).status_code) == 429:
                time.sleep(0.2)
            self.statuses[status] += 1
            if status != 401:
                self.faults[f"{case.operation.label}, with no valid token"] = f"It answered {status}."


def fuzz(given):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "There is a network."
    home, workspace = given.scratch / "home", given.scratch / "workspace"
    workspace.mkdir()
    schema = schemathesis.openapi.from_path(ROOT / "docs/openapi.json")
    schema.config.generation.update(with_security_parameters=False)
    operations = {it.ok().definition.raw["operationId"]: it.ok() for it in schema.get_all_operations()}
    wanted = [operations[name] for name in given.operations or operations if name not in LEFT_OUT]
    with ScriptedModel(script) as model:
        env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY, **model.env, "HANDRAIL_RATE_LIMIT": "100000"}
        with server_process(Rig(model, home, workspace), HANDRAIL_HOME=str(home), **env) as server:
            fuzzing = Fuzzing(server, given.seed)
            for operation in wanted:
                fuzzing.operation(operation, given.examples)
    log = (home / "handrail.log").read_text() if (home / "handrail.log").exists() else ""
    if "Traceback" in log:
        fuzzing.faults["The server's log"] = log
    for where, fault in fuzzing.faults.items():
        print(f"FAULT {where}\n{fault}\n")
    unserved = [it.label for it in wanted if it.label not in fuzzing.served]
    print(f"Seed {given.seed}: {fuzzing.statuses.total():,} requests to {len(wanted)} operations")
    print("By status:", ", ".join(f"{status}: {count:,}" for status, count in sorted(fuzzing.statuses.items())))
    print(f"Only ever refused: {', '.join(unserved) or 'none'}\n{len(fuzzing.faults)} faults")
    return bool(fuzzing.faults)


def confined():
    if not shutil.which("bwrap"):
        sys.exit("Fuzzing the API needs bubblewrap, which keeps it off the network. Install it.")
    with tempfile.TemporaryDirectory() as scratch:
        box = ["bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent", "--ro-bind", "/", "/"]
        box += ["--dev", "/dev", "--proc", "/proc", "--bind", scratch, scratch, "--chdir", scratch]
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "TMPDIR": scratch, "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--in", scratch]
        return subprocess.run([*box, *command], env=env).returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", help="By `operationId`")
    parser.add_argument("--examples", type=int, default=50, help="For each operation: so many valid, so many not")
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--in", dest="scratch", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    sys.exit(fuzz(arguments) if arguments.scratch else confined())
