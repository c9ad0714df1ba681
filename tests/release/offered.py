"""What programs are offered, read from the live code. Each function gives a listing, in an empty data folder."""

import asyncio
import inspect
import json
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from typer.main import get_command
from typer.testing import CliRunner

import handrail
from handrail.authoring.agent_library import ListedAgent
from handrail.authoring.library import Library
from handrail.authoring.planning.plan import Plan
from handrail.base import errors
from handrail.base.settings import load_settings
from handrail.gate.review import GiveVerdict
from handrail.insight.evals.results import Results
from handrail.insight.metrics import Metrics
from handrail.insight.prometheus import exposition
from handrail.insight.receipt import Receipt
from handrail.insight.replay.rules import Replayed
from handrail.insight.replay.shadow import Shadowed
from handrail.runtime.commands import SLASH_COMMANDS
from handrail.runtime.projection import project
from handrail.runtime.state import Digest
from handrail.store.codec import COLUMNS, decode
from handrail.tools.builtin import builtin_tools
from handrail.tools.shell import Shell
from handrail_server.cli.checkup import Finding
from handrail_server.cli.main import app
from handrail_server.http.api import CLIENT_ONLY, ROUTES
from handrail_server.http.routing import Failure, status_of
from handrail_server.mcp.conversations import Address, Conversations
from handrail_server.upkeep.pruning import Pruned
from tests.release.shapes import GIVEN, default, example, fields, merged, observed, shape, whole
from tests.support.rig import workflow_text

ROOT = Path(__file__).parents[2]
_PRINTED = {
    "agents": list[ListedAgent],
    "doctor": list[Finding],
    "eval": Results,
    "log --audit": Receipt,
    "metrics": Metrics,
    "plan": Plan,
    "prune": Pruned,
    "replay": Replayed,
    "replay --against": Shadowed,
    "runs": list[Digest],
}
"""Besides the snapshot, events and a workflow. The released data folders show that the commands print these."""


def python():
    found = {}
    for name in handrail._HOMES:
        it = getattr(handrail, name)
        found[name] = f"<{GIVEN[it]}>" if it in GIVEN else f"class, from {it.__base__.__name__}"
        for member, value in {} if it in GIVEN else vars(it).items():
            is_ours = not (member.startswith("_") or hasattr(it.__base__, member))
            if inspect.isfunction(value) and (is_ours or member in ("__init__", "__aenter__", "__aexit__")):
                found |= _method(f"{name}.{member}", value)
            elif is_ours:
                found[f"{name}.{member}"] = "attribute"
    return found | {f"import * {name}": "given" for name in handrail.__all__}


def _method(path, function):
    found = {path: "async method" if inspect.iscoroutinefunction(function) else "method"}
    for place, it in enumerate(list(inspect.signature(function).parameters.values())[1:], 1):
        if it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
            found[f"{path} {'*' if it.kind is it.VAR_POSITIONAL else '**'}"] = "the rest"
        else:
            how = "keyword" if it.kind is it.KEYWORD_ONLY else f"keyword | position {place}"
            found[f"{path} {it.name}"] = how + (", required" if it.default is it.empty else default(it.default))
    return found


def commands():
    found = _command("handrail", get_command(app)) | dict.fromkeys(SLASH_COMMANDS, "slash command")
    for entry in Library(load_settings().home, Path()).entries_of("built-in"):
        found[path := f"built-in {entry.name}"] = "workflow"
        for name, field in entry.loaded.require().inputs.items():
            found[f"{path} {name}"] = field.type + (", required" if field.required else default(field.default))
    return found


def _command(path, command):
    found, place = {path: "command"}, 0
    for it in command.params:
        is_argument = it.param_type_name == "argument"
        place += is_argument
        kind = "flag" if getattr(it, "is_flag", False) else "values" if it.multiple or it.nargs == -1 else "value"
        value = it.default if isinstance(it.default, str | int | float | Path) else None
        for name in [f"#{place}"] if is_argument else [*it.opts, *it.secondary_opts]:
            found[f"{path} {name}"] = kind + (", required" if it.required else default(value))
    return found | merged(_command(f"{path} {name}", it) for name, it in getattr(command, "commands", {}).items())


def printed():
    found = merged(shape(f"{command} --json", model, read=False) for command, model in _PRINTED.items())
    (broken := load_settings().home / "broken.md").write_text(workflow_text([{"id": "a", "next": ["nowhere"]}]))
    for command, *arguments in [("list",), ("validate", str(broken)), ("user add", "clerk"), ("user list",)]:
        ran = CliRunner().invoke(app, [*command.split(), *arguments, "--json"], catch_exceptions=False)
        found |= observed(f"{command} --json", json.loads(ran.stdout))
    return found


def http():
    found = whole("any error", Failure, read=False)
    for route in (it for it in ROUTES if it.path not in CLIENT_ONLY):
        path = f"{re.sub(r'{[a-z_]+}', '{}', route.path)} {route.method}"
        found[path] = (
            f"{route.status}, for {'anyone' if route.public else 'the operator' if route.for_operator else 'a user'}"
        )
        for part, model in {"query": route.query, "body": route.body}.items():
            if model:
                needed = any(it.is_required() for it in model.model_fields.values())
                found[f"{path} {part}"] = "object" + (", required" if needed else " = {}")
                found |= fields(f"{path} {part}", model, read=True)
        gives = route.returns
        found |= {f"{path} gives": gives} if isinstance(gives, str) else shape(f"{path} gives", gives, read=False)
    return found


def values():
    """The shapes that the other listings name, each event's data, and the codes of errors."""
    found = merged(whole(name, model, read=False) for model, name in GIVEN.items())
    for script in sorted(ROOT.glob("tests/store/golden/*/database.sql")):
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(script.read_text("utf-8"))
            for event in (project("c1", decode(*row)) for row in db.execute(f"SELECT {COLUMNS} FROM events")):
                path = f"event {event.type}" + (f"({event.data['step']})" if "step" in event.data else "")
                found |= {path: "object"} | {f"{path}.{key}": "given" for key in event.data}
    before_a_code = r'^    code = |^ +code = "\w+" if .* else |\b(?:ToolError|Refusal)\(\s*'
    codes = _spelt(rf'(?:{before_a_code})"(\w+)"', "modules", "server")
    found |= {f"error {code}": "code" for code in codes}
    kinds = [it for it in vars(errors).values() if isinstance(it, type)]
    return found | {f"error {it.code} status": str(status_of(it(""))) for it in kinds}


def tools():
    settings = load_settings()
    own = [tool.spec() for tool in builtin_tools(settings, Shell(settings))] + [GiveVerdict.declared()]
    found = merged(_tool(spec.name, spec.parameters) for spec in own)
    return found | merged(_tool(f"mcp {it['name']}", it["input_schema"]) for it in asyncio.run(_mcp_tools()))


async def _mcp_tools():
    conversations = Conversations("user")
    async with conversations.using(Address("c1", os.curdir)) as workflows:
        schemas = workflows.tools("anthropic")
    await conversations.aclose()
    return schemas


def _tool(path, schema):
    found = {path: "tool"}
    for name, it in schema["properties"].items():
        kinds = sorted(map(json.dumps, it["enum"])) if "enum" in it else [one["type"] for one in it.get("anyOf", [it])]
        found[f"{path} {name}"] = " | ".join(kinds) + (", required" if name in schema["required"] else default(None))
    return found


def metrics():
    samples = [line for line in exposition(example(Metrics)).splitlines() if not line.startswith("#")]
    found = {
        f"prometheus {re.match('[a-z0-9_]+', it)[0]}": f"by ({', '.join(re.findall(r'([a-z]+)=', it))})"
        for it in samples
    }
    attributes = _spelt(r'"(handrail\.[\w.]+)"', "modules/handrail/tracing/otel")
    return found | {f"span {name}": "attribute" for name in attributes}


def _spelt(pattern, *folders):
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.py"))
    return {found for file in files for found in re.findall(pattern, file.read_text("utf-8"), re.MULTILINE)}
