"""Runs and tool calls of a given size. Each function gives the refusal or the notice of a cut, or else nothing."""

import gzip
import re
import sys

import tomlkit
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from handrail.authoring.library import Library
from handrail.base.settings import load_settings
from handrail.reports.evidence import Research, gather
from handrail.reports.tool_readings import Readings, SourceFiles
from handrail.runtime.activation import start_dry
from tests.support.engine import command, engine
from tests.support.scripted import call, say
from tests.tools.conftest import Bench


async def _failure(rig, *stages, **fields):
    """The log can still be read afterwards, which `Rig.send` checks."""
    rig.grant_all = True
    rig.workflow(*stages, **fields)
    snapshot = await rig.start()
    return None if snapshot.status == "done" else snapshot.model_dump_json()


def _printing(name, size, *routes):
    return command(name, f"head -c {size} /dev/zero | tr '\\0' x", *routes)


async def stdout(rig, n):
    return await _failure(rig, _printing("a", n))


async def _two_texts(rig, n):
    """A list of two texts has seven bytes of its own."""
    first, second = _printing("a", (n - 7) // 2, "b"), _printing("b", n - 7 - (n - 7) // 2, "c")
    return await _failure(
        rig, first, second, engine("set", "c", vars={"x": "[steps.a.output.text, steps.b.output.text]"})
    )


async def value(rig, n):
    """Past two megabytes, a short expression names the same 18 MB again and again."""
    if n < 2_000_000:
        return await _two_texts(rig, n)
    sets = [engine("set", f"s{at}", f"s{at + 1}", vars={f"v{at}": "steps.a.output.text"}) for at in range(18)]
    many = f"[{','.join(['vars'] * (n // 18_000_000))}]"
    return await _failure(rig, _printing("a", 999_990, "s0"), *sets, engine("set", "s18", vars={"x": many}))


async def all_values(rig, n):
    full, rest = divmod(n, 500_000)
    names = {f"v{at}": "steps.a.output.text" for at in range(full)} | ({"rest": "7"} if rest else {})
    return await _failure(rig, _printing("a", 499_998, "b"), engine("set", "b", vars=names))


async def nesting(rig, n):
    for level in range(1, n + 1):
        last = engine("workflow", "a", workflow=f"w{level + 1}") if level < n else engine("end", "a")
        rig.workflow(last, name=f"w{level}")
    return await _failure(rig, engine("workflow", "a", workflow="w1"))


async def idempotency_key(rig, n):
    keyed = command("b", "true", idempotency_key="steps.a.output.text")
    return await _failure(rig, _printing("a", n, "b"), keyed)


def dry_visits(rig, n):
    loop = engine("loop", "a", body="b", until=f"system.loop_count == {n - 1}", max_loops=n)
    folder = rig.workflow(loop, engine("set", "b", vars={"x": "1"}), budget={"steps": 10**9})
    run = start_dry(Library(rig.home, rig.workspace), folder, "", {}, "owner").run
    return None if run.status == "done" else run.end.detail


async def replies(rig, n):
    (rig.home / "config.toml").write_text("context_tokens = 1_000_000")
    rig.model.script = lambda _: (
        call("list_files", pattern=str(at)) if (at := len(rig.model.requests)) < n else say("End.")
    )
    await rig.send("Look around.")
    return next((str(it.data) for it in await rig.events() if "replies" in str(it.data)), None)


def _ledger(**output):
    readings = Readings([], 0, 2, SourceFiles(str, lambda *_: False))
    return " ".join(gather([Research("a", output, readings, False)], []).cut) or None


def evidence_items(_, n):
    return _ledger(findings=[{"claim": f"Claim {at}", "source": "a", "excerpt": "b"} for at in range(n)])


def evidence_part(part):
    return lambda _, n: _ledger(findings=[{"claim": "a", "source": "a", "excerpt": "b", part: "x" * n}])


def evidence_gaps(_, n):
    return _ledger(gaps=[f"Gap {at}" for at in range(n)])


def evidence_gap(_, n):
    return _ledger(gaps=["x" * n])


async def _notice(rig, tool, **arguments):
    """A tool says in square brackets what it left out."""
    bench = Bench(rig.home, rig.workspace)
    bench.configure(sandbox="none", fetch_allow=("127.0.0.1",))
    outcome = await bench.outcome(tool, **arguments)
    return " ".join(re.findall(r"\[(?!exit|Exit).*\]$", outcome.text, re.M)) or None


async def page_lines(rig, n):
    (rig.workspace / "a").write_text("x\n" * n)
    return await _notice(rig, "read_file", path="a")


async def page_characters(rig, n):
    (rig.workspace / "a").write_text("x" * (n - len("1\t")))
    return await _notice(rig, "read_file", path="a")


async def stage_read(rig, n):
    (rig.workspace / "a").write_text("x" * n)
    bench = Bench(rig.home, rig.workspace)
    bench.caller = None
    assert len(await bench.call("read_file", path="a")) == n


async def edited_file(rig, n):
    (path := rig.workspace / "a").write_text("a".ljust(n, "x"))
    try:
        return await _notice(rig, "edit_file", path="a", old="a", new="b")
    finally:
        assert path.stat().st_size == n


async def listed(rig, n):
    for at in range(n):
        (rig.workspace / str(at)).touch()
    return await _notice(rig, "list_files")


async def wildcards(rig, n):
    (rig.workspace / ("a" * 40)).touch()
    return await _notice(rig, "list_files", pattern="a*" * n)


async def matches(rig, n):
    (rig.workspace / "a").write_text("x\n" * n)
    return await _notice(rig, "search_files", pattern="x")


async def searched_file(rig, n):
    (rig.workspace / "a").write_text("a\n".ljust(n, "x"))
    return await _notice(rig, "search_files", pattern="a")


async def command_size(rig, n):
    return await _notice(rig, "run_command", command="echo #".ljust(n, "x"))


async def command_timeout(rig, n):
    rig.grant_all = True
    rig.script(call("run_command", command="true", timeout=n))
    await rig.send("Run it.")
    [result] = await rig.results()
    return result["text"] if result["error"] else None


async def command_output(rig, n):
    return await _notice(rig, "run_command", command=f"head -c {n} /dev/zero | tr '\\0' x")


async def _fetched(rig, respond):
    async def handle(request):
        return respond(int(request.path[1:]))

    async with RawTestServer(handle, host="127.0.0.1") as site:
        return await _notice(rig, "fetch_url", url=f"http://127.0.0.1:{site.port}/0")


async def page_size(rig, n):
    body = gzip.compress(b"x" * n, 1)
    return await _fetched(rig, lambda _: web.Response(body=body, headers={"Content-Encoding": "gzip"}))


async def redirects(rig, n):
    onward = lambda at: web.Response(status=302, headers={"Location": f"/{at + 1}"})  # noqa: E731
    return await _fetched(rig, lambda at: onward(at) if at < n else web.Response(text="Here."))


_OFFERING = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("many")
for at in range({}):
    server.add_tool(lambda: "", name=f"t{{at}}")
server.run()
"""


async def mcp_tools(rig, n):
    offering = {"command": sys.executable, "args": ["-c", _OFFERING.format(n)], "start_timeout": 120}
    (rig.home / "config.toml").write_text(tomlkit.dumps({"mcp": {"many": offering}}))
    rig.script()
    await rig.send("Hello.")
    if sum(name.startswith("mcp__") for name in rig.model.requests[0].tools) != n:
        return str([event.data for event in await rig.events("notice")])
    return None


def setting(name):
    def load(rig, n):
        (rig.home / "config.toml").write_text(f"{name} = {n}")
        load_settings()

    return load


def option(*arguments):
    def give(rig, n):
        ran = rig.cli(*arguments, str(n))
        return ran.stderr if ran.returncode else None

    return give
