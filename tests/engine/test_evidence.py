"""The `evidence` stage: what counts as verified, and what becomes a gap or is cut."""

import sys
from pathlib import Path

import pytest
import tomlkit
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from handrail.runtime.commands import GiveFeedback, Resume
from tests.support.engine import agent, command, engine, script, seen_at
from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import call, fail

FELL, RIVAL, MADE_UP = "Sales fell 15% in week 12.", "Acme cut its prices.", "The warehouse burned down on Monday."


@pytest.fixture(autouse=True)
def notes(rig):
    rig.grant_all = True
    (rig.workspace / "sales.txt").write_text("Sales fell 15%\nin week 12.\nReturns were flat.\nStock ran low.\n")
    (rig.workspace / "rivals.txt").write_text(f"{RIVAL}\n")


def read(path):
    return call("read_file", path=path)


def found(*findings, **more):
    """Each finding is a claim, a source and an excerpt."""
    listed = [dict(zip(("claim", "source", "excerpt"), it, strict=True), verified=True) for it in findings]
    return report(output={"findings": listed, **more})


def evidence(*sources, name="ledger", then="end"):
    return engine("evidence", name, then, from_=list(sources))


def end(name="ledger"):
    return engine("end", "end", with_={"ledger": f"steps.{name}.output"})


async def ledger_of(rig):
    snapshot = await rig.start()
    assert snapshot.status == "done", snapshot.detail
    return snapshot.result["ledger"]


def verdicts(ledger):
    return {item["claim"]: item["verified"] for item in ledger["items"]}


def holds_as_named(ledger, count):
    """A claim starts with `yes` if it should be verified."""
    assert verdicts(ledger) == {claim: claim.startswith("yes") for claim in verdicts(ledger)}
    assert len(ledger["items"]) == count


async def test_only_what_this_agent_read_in_that_source_is_verified(rig):
    rig.workflow(
        engine("parallel", "both", "ledger", branches=["a", "b"]), agent("a"), agent("b"), evidence("both"), end()
    )
    a = found(
        ("yes: true", "sales.txt", FELL),
        ("yes: another way to write the path", "./sales.txt:2", "Returns were flat"),
        ("no: planted", "sales.txt", MADE_UP),
        ("no: part of a number", "sales.txt", "5% in week 12"),
        ("no: only the sibling read it", "rivals.txt", RIVAL),
        ("no: no excerpt", "sales.txt", ""),
        ("yes: both say it", "rivals.txt", RIVAL),
        assumptions=["Weeks start on Monday."],
    )
    b = found(
        ("no: wrong source", "sales.txt", RIVAL),
        ("yes: both say it.", "./rivals.txt", RIVAL),
        ("yes: lines that follow each other", "sales.txt", FELL),
        ("no: lines that don't", "sales.txt", "in week 12. Stock ran low."),
        assumptions=["Weeks start on  Monday."],
        gaps=["Nothing on shops."],
    )
    script(rig, a=[read("sales.txt"), a], b=[call("search_files", pattern="Acme|Sales|week|Stock"), b])
    ledger = await ledger_of(rig)
    holds_as_named(ledger, 10)
    assert [item["id"] for item in ledger["items"]] == [f"E{number}" for number in range(1, 11)]
    assert ledger["items"][6]["stage"] == "b"
    assert (ledger["assumptions"], ledger["gaps"], ledger["cut"]) == (
        ["Weeks start on Monday."],
        ["Nothing on shops."],
        [],
    )
    assert "## Your findings" in seen_at(rig, "a")[0].text and '"excerpt": {"type"' in seen_at(rig, "a")[0].text


async def test_an_agents_own_words_are_never_verified(rig):
    rig.workflow(agent("first", "a"), agent("a", "ledger"), evidence("a"), end())
    files = ("own.txt", "$RUN_DIR/own.txt", "earlier.txt", "shell.txt")
    script(
        rig,
        first=[call("write_file", path="earlier.txt", content="Costs doubled."), report()],
        a=[
            call("write_file", path="own.txt", content=MADE_UP),
            call("run_command", command="cat rivals.txt; echo esor stiforP | rev | tee shell.txt $RUN_DIR/own.txt"),
            *map(read, (*files, "sales.txt")),
            found(
                ("no: its own file", "own.txt", MADE_UP),
                ("no: the run's folder", "$RUN_DIR/own.txt", "Profits rose"),
                ("no: another agent's file", "earlier.txt", "Costs doubled."),
                ("no: a command's file", "shell.txt", "Profits rose"),
                ("no: a command's output", "rivals.txt", RIVAL),
                ("yes: a file that none of that touched", "sales.txt", FELL),
            ),
        ],
    )
    holds_as_named(await ledger_of(rig), 6)
    assert [it["text"] for it in await rig.results("agent:a")].count("1\tProfits rose\n") == 2
    assert "Your findings" not in seen_at(rig, "first")[0].text


async def test_pages_and_mcp_results_are_sources_and_unreadable_ones_are_gaps(rig):
    async def serve(request):
        page = f"<p>Acme <b>cut</b> its prices.</p><p>{request.query.get('q', '')}</p>"
        return web.Response(text=page, content_type="text/html", status=404 if request.path == "/gone" else 200)

    shop = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "support" / "mcp_shop.py")]}
    (rig.home / "config.toml").write_text(tomlkit.dumps({"fetch_allow": ["127.0.0.1"], "mcp": {"shop": shop}}))
    rig.workflow(stage("a", "ledger"), evidence("a"), end())
    async with RawTestServer(serve, host="127.0.0.1") as server:
        site = f"http://127.0.0.1:{server.port}"
        echo = f"{site}/find?q=Profits+rose"
        rig.script(
            *(call("fetch_url", url=url) for url in (f"{site}/news", f"{site}/gone", echo)),
            *(call("mcp__shop__price", item=item) for item in ("tea", "coffee")),
            read("missing.csv"),
            found(
                ("yes: a page", f"{site}/news#top", "its prices."),
                ("no: another page", f"{site}/gone", "its prices."),
                ("no: an echo", echo, "Profits rose"),
                ("yes: a tool", "mcp__shop__price (tea)", '"cents":350'),
                ("no: another tool", "mcp__shop__order", '"cents":350'),
                ("no: an error's words", "mcp__shop__price", "We have no"),
                ("no: unreadable", "missing.csv", "does not exist"),
            ),
        )
        ledger = await ledger_of(rig)
    holds_as_named(ledger, 7)
    gone, coffee, missing = ledger["gaps"]
    assert "status 404" in gone and "We have no coffee" in coffee
    assert missing == "a could not read missing.csv (missing.csv does not exist)."


async def test_a_redone_researcher_counts_once_and_must_read_again(rig):
    rig.workflow(
        engine("parallel", "fan", "audit", branches=["a"]),
        agent("a", agent="keen"),
        engine("review", "audit", "ledger", reject_to="fan"),
        evidence("fan"),
        end(),
        agents={"keen": {"memory": "run"}},
    )
    again = found(("no: read in the earlier visit", "sales.txt", FELL), ("yes", "rivals.txt", RIVAL))
    steps = [read("sales.txt"), found(("rejected", "sales.txt", FELL)), read("rivals.txt"), again]
    script(rig, a=steps, reviewer=[rejects("Look at rivals."), passes()])
    holds_as_named(await ledger_of(rig), 2)


async def test_ids_go_on_across_ledgers_and_a_missing_researcher_is_a_gap(rig):
    says = """echo '{"rows": [{"claim": "'$(cat | tr -cd 0-9)'", "confidence": 0.5}, {"note": 1}]}'"""
    rig.workflow(
        engine("loop", "each", "first", body="row", for_each="[1, 2]"),
        command("row", says, with_={"n": "item"}),
        evidence("each", name="first", then="broken"),
        agent("broken", "never", on_error="skip"),
        agent("never", "empty", if_="false"),
        agent("empty", "ledger"),
        evidence("row", "broken", "never", "empty"),
        end(),
    )
    script(rig, broken=[fail(400, "Out of order.")], empty=[report(), found()])
    ledger = await ledger_of(rig)
    rows = [(it["id"], it["claim"], it["confidence"], it["verified"]) for it in ledger["items"]]
    assert rows == [("E3", "1", 0.5, False), ("E4", "2", 0.5, False)]
    broken, never, empty = ledger["gaps"]
    assert broken.startswith("broken did not finish") and never.startswith("never did not run")
    assert empty == "empty gave no findings." and "`findings` is missing" in seen_at(rig, "empty")[1].text
    assert ledger["cut"][0] == "row gave a finding with no claim: {'note': 1}"


@pytest.mark.parametrize("way", ["retry", "resume", "feedback"])
async def test_what_a_command_wrote_in_an_earlier_try_is_not_verified(rig, way):
    rig.workflow(agent("a", "ledger", retries=int(way == "retry")), evidence("a"), end())
    writes = call("run_command", command="echo Sales fell by $((40+7)) percent > own.txt")
    quotes = found(("no: its own words", "own.txt", "by 47 percent"))
    script(rig, a=[writes, found() if way == "feedback" else fail(400), read("own.txt"), quotes])
    snapshot = await rig.start()
    if way != "retry":
        snapshot = await rig.send(Resume() if way == "resume" else GiveFeedback(stage="a", text="Again."))
    holds_as_named(snapshot.result["ledger"], 1)


async def test_branches_that_share_a_memory_get_no_credit_for_each_others_reading(rig):
    both = engine("parallel", "both", "ledger", branches=["a", "b"])
    stages = both, agent("a", agent="keen"), agent("b", agent="keen"), evidence("both"), end()
    rig.workflow(*stages, agents={"keen": {"memory": "run"}})
    a = found(("yes: it read that", "sales.txt", FELL))
    script(rig, a=[read("sales.txt"), a], b=[found(("no: only a read it", "sales.txt", "Returns were flat"))])
    holds_as_named(await ledger_of(rig), 2)


async def test_line_numbers_neither_spoil_an_excerpt_nor_count_as_figures(rig):
    rig.workflow(agent("a", "ledger"), evidence("a"), end())
    findings = found(
        ("yes: with its numbers", "sales.txt", "2\tin week 12.\n3\tReturns were flat."),
        ("yes: from the middle of a line", "sales.txt", "week 12.\n3\tReturns were"),
        ("no: a number as a figure", "sales.txt", "3 Returns were flat."),
        ("yes: a line around a match", "rivals.txt", f"{RIVAL} It lost money."),
    )
    (rig.workspace / "rivals.txt").write_text(f"{RIVAL}\nIt lost money.\n")
    page = call("read_file", path="sales.txt", offset=2, limit=2)
    script(rig, a=[page, call("search_files", pattern="lost", context=1), findings])
    holds_as_named(ledger := await ledger_of(rig), 4)
    assert ledger["items"][0]["excerpt"] == "in week 12.\nReturns were flat."
