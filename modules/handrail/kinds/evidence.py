"""An `evidence` stage: the researchers' findings become one ledger, checked against the record of their calls."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from handrail.base.text import one_line, scrub
from handrail.reports.evidence import Ledger, Research, gather, numbered
from handrail.reports.tool_readings import CallPosition, CallRecord, Readings, SourceFiles, arguments_of, place_of
from handrail.run.inputs import Result
from handrail.run.state import Finished, Run, Visit
from handrail.run.work import standing_work
from handrail.stages.context import RunContext
from handrail.tools.paths import Paths
from handrail.tools.tool import Access, ToolError
from handrail.workflow.kinds import EvidenceStage
from handrail.workflow.research import has_tools, sources


async def do(context: RunContext, stage: EvidenceStage) -> None:
    run, visit = context.run, context.visit
    names = sources(run.definition(visit.scope).workflow, stage)
    work = [done for done in standing_work(run, visit) if done.visit.stage.id in names]
    work.sort(key=lambda done: (names.index(done.visit.stage.id), done.visit.opened_seq))
    # Copies, because other branches go on adding to the threads.
    records = {name: list(thread.record) for name, thread in context.chat.threads.items()}
    secrets = context.chat.journal.secrets

    def research(done: Finished, files: SourceFiles) -> Research:
        """Findings are masked like the record that they are checked against, so a report never quotes a secret."""
        own = done.visit
        readings = Readings(records.get(own.thread, ()), own.calls_after, done.seq, files)
        owes = has_tools(own.stage, run.start.agents.get(run.place(visit.scope, own.stage.id)))
        return Research(own.stage.id, scrub(done.report.output, secrets), readings, owes)

    def compile_ledger() -> Ledger:
        files = _files(run, records, Paths(context.settings.home), context.access(run, visit))
        finished = [research(done, files) for done in work if done.status == "done"]
        return gather(finished, list(_unfinished(run, visit, stage, names, work)))

    found = await asyncio.to_thread(compile_ledger)

    def result() -> Result:
        ledger = numbered(found, _last_number(context.run) + 1)
        verified = sum(item.verified for item in ledger.items)
        summary = f"Items: {len(ledger.items)}. Verified: {verified}. Gaps: {len(ledger.gaps)}."
        return Result(visit.id, summary, ledger.model_dump(mode="json"))

    await context.give(result)


def _unfinished(run: Run, visit: Visit, stage: EvidenceStage, names: list[str], work: list[Finished]) -> Iterator[str]:
    for done in work:
        if done.status != "done":
            yield f"{done.visit.stage.id} did not finish ({done.status}): {one_line(done.report.summary, 200)}"
    begun = {it.stage.id for it in (*run.cancelled, *run.active.values()) if it.workflow == visit.workflow}
    ended = {done.visit.stage.id for done in work}
    for name in names:
        if name not in ended and (name in begun or name in stage.from_):
            yield f"{name} did not {'finish' if name in begun else 'run'}, so its findings are missing."


def _last_number(run: Run) -> int:
    ledgers = (done.report.output for done in run.history if isinstance(done.visit.stage, EvidenceStage))
    return max((int(item["id"][1:]) for ledger in ledgers for item in ledger.get("items", ())), default=0)


def _files(run: Run, records: Mapping[str, CallRecord], paths: Paths, access: Access) -> SourceFiles:
    @cache
    def locate(given: str) -> Path | None:
        try:
            path, folder, _ = paths.locate(given, access)
        except (ToolError, OSError):
            return None
        return path if folder in ("", "$WORKFLOW_DIR") else None  # What is in a run's folder is agents' own work.

    calls = [call for record in records.values() for call, result in record if not result.error]
    writes = (call for call in calls if call.wire.name in ("write_file", "edit_file"))
    written = [(locate(str(arguments_of(call).get("path"))), place_of(call)) for call in writes]
    visits = [
        *((done.visit, done.seq) for done in run.history),
        *((it, None) for it in (*run.cancelled, *run.undone, *run.active.values())),
    ]
    commands = [
        (place_of(call), visit.opened_at)
        for visit, until in visits
        if not getattr(visit.stage, "read_only", False)
        for call, _ in records.get(visit.thread, ())
        if call.wire.name == "run_command" and visit.opened_seq < call.reply_seq < (until or float("inf"))
    ]

    def is_agents(path: Path, read: CallPosition) -> bool:
        """The log does not say what a command wrote, so any file that has changed since may be its work."""
        if any(file == path and place < read for file, place in written):
            return True
        since = min((began for place, began in commands if place < read), default=None)
        try:
            return since is not None and os.lstat(path).st_ctime >= since
        except OSError:
            return True

    return SourceFiles(locate, is_agents)
