"""Each limit in `docs/limits.md` at its edge, one past it and far past it, in a process with capped memory and time.

Only `make fuzz` runs this file, since its name keeps pytest from finding it.
"""

import asyncio
import inspect
import multiprocessing
import os
import resource
import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

import pytest

from handrail.base.errors import HandrailError
from handrail.tools.tool import ToolError
from tests.fuzz import limits_api as api
from tests.fuzz import limits_files as files
from tests.fuzz import limits_runs as runs
from tests.support.rig import Rig
from tests.support.scripted import ScriptedModel

MIB = 2**20
ADDRESS_SPACE = 2048 * MIB
CPU_SECONDS = 30


class Limit(NamedTuple):
    what: str
    """Its row in the docs."""
    edge: int
    attempt: Callable
    says: str
    """What the refusal, or the notice of the cut, must hold."""
    far: int | None = None
    """Ten times the edge, unless another limit would be met first or a larger size tells more."""


LIMITS = [
    Limit("`WORKFLOW.md`", MIB, files.file_size, "1 MB"),
    Limit("`WORKFLOW.md`", MIB, api.saved_workflow, "1 MB", 7 * MIB),
    Limit("An `instructions_file`", MIB, files.instructions_file, "1 MB"),
    Limit("All stages' instructions", 20 * MIB, files.all_instructions, "20 MB", 1000 * MIB),
    Limit("An agent's file", MIB, api.saved_agent, "1 MB", 7 * MIB),
    Limit("A workflow's folder", 20 * MIB, files.folder_size, "20 MB"),
    Limit("Files and folders in it", 5000, files.folder_entries, "5,000", 20_000),
    Limit("Levels of folders, with its own", 32, files.folder_depth, "32"),
    Limit("Stages", 1000, files.stage_count, "1,000"),
    Limit("Values in the frontmatter", 100_000, files.values, "100,000", 500_000),
    Limit("Levels in the frontmatter", 32, files.depth, "32", 400_000),
    Limit("Errors listed for one file", 100, files.errors, "100", 20_000),
    Limit("Warnings for one file", 5000, files.warnings, "5,000", 70_000),
    Limit("A workflow's or an agent's name", 64, files.name, "64", 500_000),
    Limit("A workflow's or an agent's name", 64, api.agent_name, "64"),
    Limit("A stage's `id`", 100, files.stage_id, "100", 400_000),
    Limit("A `protect` glob", 300, files.glob, "300", 1_000_000),
    Limit("Wildcards in a glob", 6, files.wildcards, "6"),
    Limit("`branches`, and `max_concurrency`", 256, files.branches, "256", 999),
    Limit("`branches`, and `max_concurrency`", 256, files.concurrency, "256"),
    Limit("`retries`, and `quorum`", 100, files.retries, "100"),
    Limit("`retries`, and `quorum`", 100, files.quorum, "100"),
    Limit("An expression", 1000, files.expression_length, "1,000", 10**7),
    Limit("Parts of an expression", 200, files.expression_parts, "200", 499),
    Limit("A `matches` pattern, with its repeats written out", 2000, files.pattern, "2,000", 10**9 - 1),
    Limit("That size times the text's length", 20_000_000, files.searching, "20,000 characters", 10**10),
    Limit("A file to import", MIB, files.procedure_size, "1 MB"),
    Limit("Lines of a procedure", 20_000, files.procedure_lines, "20,000", 140_000),
    Limit("Lines of its frontmatter", 1000, files.header_lines, "1,000"),
    Limit("Nodes of an AgentFlow file", 1000, files.nodes, "1,000", 5000),
    Limit("A bundle", 30 * MIB, files.archive_size, "30 MB"),
    Limit("A workflow's folder", 20 * MIB, files.unpacked_size, "20 MB", 2000 * MIB),
    Limit("Files and folders in it", 5000, files.unpacked_entries, "5,000", 110_000),
    Limit("A bundle's agents, unpacked", 4 * MIB, files.unpacked_agents, "4 MB"),
    Limit("An input", 64_000, api.run_input, "64,000"),
    Limit("A command stage's stdout", 1_000_000, runs.stdout, "1,000,000", 3 * 10**9),
    Limit("An expression's value, as JSON", 1_000_000, runs.value, "1 MB", 3000 * 10**6),
    Limit("All the values of one `vars` or `with`", 10_000_000, runs.all_values, "10 MB", 5 * 10**9),
    Limit("Workflows within workflows", 8, runs.nesting, "8", 40),
    Limit("An `idempotency_key`", 1000, runs.idempotency_key, "1,000"),
    Limit("Edits in one amendment", 100, api.edits, "100"),
    Limit("Feedback", 4000, api.feedback, "4,000"),
    Limit("Visits in a dry run", 1000, runs.dry_visits, "1,000", 10**8),
    Limit("Replies in one turn", 500, runs.replies, "500"),
    Limit("Items of evidence", 200, runs.evidence_items, "200"),
    Limit("A claim", 500, runs.evidence_part("claim"), "500", 10**6),
    Limit("A source", 300, runs.evidence_part("source"), "300", 10**6),
    Limit("An excerpt", 800, runs.evidence_part("excerpt"), "800", 10**6),
    Limit("Assumptions, and gaps", 50, runs.evidence_gaps, "50"),
    Limit("An assumption or a gap", 400, runs.evidence_gap, "400", 10**6),
    Limit("Lines in a page of `read_file`", 2000, runs.page_lines, "2000", 10**7),
    Limit("A page of `read_file`", 34_000, runs.page_characters, "more characters in this line", 10**8),
    Limit("A file tool's result in a `tool` stage", 1_000_000, runs.stage_read, "1,000,000", 10**8),
    Limit("A file to replace, edit or search", 10_000_000, runs.edited_file, "10,000,000"),
    Limit("A file to replace, edit or search", 10_000_000, runs.searched_file, "10,000,000"),
    Limit("Entries from `list_files`", 500, runs.listed, "500"),
    Limit("Wildcards in a glob", 6, runs.wildcards, "6"),
    Limit("Matches from `search_files`", 200, runs.matches, "200", 4_000_000),
    Limit("A command", 100_000, runs.command_size, "100,000"),
    Limit("`run_command`'s `timeout`", 3600, runs.command_timeout, "3600"),
    Limit("`run_command`'s output", 64_000, runs.command_output, "cut", 3 * 10**9),
    Limit("A page for `fetch_url`, decompressed", 2_000_000, runs.page_size, "2,000,000", 300_000_000),
    Limit("Redirects", 5, runs.redirects, "5"),
    Limit("Tools of one MCP server", 100, runs.mcp_tools, "100"),
    Limit("A request's body", 1_000_000, api.body, "1,000,000", 10**8),
    Limit("The body of an edit", 8_000_000, api.edit_body, "8,000,000"),
    Limit("A message's attachments", 10, api.attachments, "10", 100_000),
    Limit("Their size in all", 10_000_000, api.attached_bytes, "10,000,000", 11_000_000),
    Limit("An attachment's name", 200, api.attachment_name, "200"),
    Limit("Messages waiting for the agent", 20, api.queued, "20"),
    Limit("A conversation's title", 200, api.title, "200"),
    Limit("A version's note", 1000, api.version_note, "1000"),
    Limit("`Idempotency-Key`", 200, api.idempotency_key, "200"),
    Limit("One user's open streams", 32, api.streams, "32"),
    Limit("`limit` of a list", 1000, api.query("/api/runs", "limit"), "1000", 10**30),
    Limit("`limit` of a poll", 10_000, api.query("/api/conversations/{}", "limit"), "10000", 10**30),
    Limit("The window of metrics", 366, api.query("/api/metrics", "days"), "366"),
    Limit("The window of metrics", 366, runs.option("metrics", "--days"), "366"),
    Limit("`prune --older-than`", 100_000, runs.option("prune", "--older-than"), "100,000"),
    Limit("`model_retries`", 20, runs.setting("model_retries"), "20"),
    Limit("`link_lifetime`", 31_622_400, runs.setting("link_lifetime"), "31622400"),
]


def _attempt(index, size, home, workspace):
    with ScriptedModel() as model:
        os.environ.update(model.env)
        try:
            said = LIMITS[index].attempt(Rig(model, home, workspace), size)
            return asyncio.run(said) if inspect.iscoroutine(said) else said
        except (HandrailError, ToolError) as error:
            return str(error)


def _capped(pipe, env, *arguments):
    os.environ.clear()
    os.environ.update(env)
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    began = time.process_time()
    try:
        said, fault = _attempt(*arguments), None
    except BaseException:
        said, fault = None, traceback.format_exc()
    pipe.send((said, fault, time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))


@pytest.mark.parametrize("where", ["at", "past", "far"])
@pytest.mark.parametrize("index", range(len(LIMITS)), ids=[f"{it.attempt.__name__}-{it.edge}" for it in LIMITS])
def test_limit(index, where, fork_server, home, workspace):
    limit, context = LIMITS[index], multiprocessing.get_context("forkserver")
    size = {"at": limit.edge, "past": limit.edge + 1, "far": limit.far or 10 * limit.edge}[where]
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_capped, args=(theirs, dict(os.environ), index, size, home, workspace))
    child.start()
    theirs.close()
    try:
        assert ours.poll(20 * CPU_SECONDS), "It hangs."
        said, fault, seconds, kilobytes = ours.recv()
    except EOFError:
        child.join()
        pytest.fail(f"It ran out of memory or time, and ended with {child.exitcode}.")
    finally:
        child.kill()
        child.join()
    print(f"{limit.what}, {where}: {seconds:.2f} s of CPU, {kilobytes // 1024} MB")
    assert not fault, fault
    assert said is None if where == "at" else limit.says in (said or ""), said
