"""Writing a run's in-toto statement from its log and checkpoints, and signing it. `docs/receipts.md` lists its fields.

It leaves out the task, the reports and what commands printed, since it is made to be committed.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from handrail.base.errors import TooLargeError
from handrail.base.events import Event
from handrail.insight.receipt import Receipt
from handrail.receipts.ended_on import RunListings
from handrail.receipts.envelope import MAX_BYTES, seal
from handrail.receipts.keys import own_key
from handrail.receipts.statement import FILES, LOG, PREDICATE_TYPE, STATEMENT_TYPE
from handrail.run import events as e
from handrail.run.wording import stage_label
from handrail.runtime.projection import timestamp
from handrail.workspace.checkpoints import Checkpoints


def sign(receipt: Receipt, events: Sequence[Event], checkpoints: Checkpoints) -> str:
    """The envelope, as JSON. It is the same each time for a run that is done."""
    statement = statement_of(receipt, events, checkpoints)
    text = seal(json.dumps(statement, separators=(",", ":")).encode(), own_key(checkpoints.home))
    if len(text) > MAX_BYTES:
        raise TooLargeError(f"The receipt of run {receipt.run_id} would be over {MAX_BYTES // 1_000_000} MB.")
    return text


def why_no_files(receipt: Receipt, checkpoints: Checkpoints) -> str | None:
    if receipt.status != "done":
        return "The run is not done, so it has ended on no files."
    if receipt.ended_on is None:
        return "The run did not record the files: it is from Handrail 0.1.0, or it had no gate and wrote nothing."
    if not checkpoints.has_workspace(receipt.ended_on.checkpoint):
        return "The workspace was too large for checkpoints, so the run did not record the files that it ended on."
    return None


def statement_of(receipt: Receipt, events: Sequence[Event], checkpoints: Checkpoints) -> dict[str, Any]:
    began, ended, why = receipt.began_on, receipt.ended_on, why_no_files(receipt, checkpoints)
    files = RunListings(checkpoints, began, ended).describe() if ended and not why else None
    own = {it.run_id for it in receipt.revisions}
    facts = [it for it in events if isinstance(it.fact, e.RunFact) and it.fact.run_id in own]
    stages = [(stage_label(it.workflow, it.stage), it) for it in receipt.stages]
    predicate = {
        "handrail": version("handrail"),
        "run": {
            "id": receipt.run_id,
            **receipt.model_dump(include={"state", "reason", "user", "started_at", "ended_at"}),
            "revision": len(receipt.revisions),
            "is_multi_user": checkpoints.confined,
        },
        "workflow": {
            "name": receipt.workflow,
            "sha256": receipt.hash,
            "calls": receipt.called,
            "is_amended": any(it.feedback is None for it in receipt.revisions[1:]),
        },
        "base": {"gitCommit": began.base} if began and began.base else None,
        "folder": began.folder if began else ".",
        "files": files,
        "why_no_files": why,
        "changes": ended and ended.model_dump(include={"added", "changed", "deleted"}),
        "steps": list(_steps(facts)),
        "tests": receipt.tests and receipt.tests.model_dump(exclude={"failures", "problem", "reused", "seconds"}),
        "waivers": [it.model_dump(exclude={"text"}) for it in receipt.waivers],
        "overrides": [{"stage": name, "by": it.overridden_by} for name, it in stages if it.overridden_by],
        "approvers": [{"stage": name, "by": by} for name, it in stages if not it.superseded for by in it.approvers],
        "models": receipt.models,
        "sandbox": {"name": ended and ended.sandbox, "permissions_to_leave": receipt.left_sandbox},
    }
    subject = {"name": FILES, "digest": files["end"]} if files else {"name": LOG, "digest": _digest_of_log(facts)}
    return {"_type": STATEMENT_TYPE, "subject": [subject], "predicateType": PREDICATE_TYPE, "predicate": predicate}


def _digest_of_log(events: Sequence[Event]) -> dict[str, str]:
    return {"sha256": hashlib.sha256("\n".join(it.fact.model_dump_json() for it in events).encode()).hexdigest()}


def _steps(events: Sequence[Event]) -> Iterator[dict[str, Any]]:
    """Every step of every gate, also those that failed or that a later change of files voided."""
    for event in events:
        if isinstance(fact := event.fact, e.GateFact) and (step := _step(fact)):
            where = fact.model_dump(include={"visit", "stage", "checkpoint"})
            yield {**step, **where, "at": timestamp(event.at)}


def _step(fact: e.GateFact) -> dict[str, Any] | None:
    match fact:
        case e.CheckRan():
            again = fact.origin and fact.origin.stage
            return {"step": "check", "passed": fact.exit_code == 0, "command": fact.command, "again_for": again}
        case e.TestsRan(summary=summary):
            counts = summary.model_dump(include={"passed", "failed", "skipped", "hidden", "hidden_failed"})
            about = {"expect": summary.expect, "counts": counts, "again_for": fact.origin and fact.origin.stage}
            return {"step": "tests", "passed": summary.problem is None, "command": summary.command, **about}
        case e.TestsAnswered():
            return {"step": "waiver", "passed": fact.approved, "by": fact.by}
        case e.ChangeAnswered():
            return {"step": "signed files", "passed": fact.approved, "by": fact.by}
        case e.Reviewed():
            return {"step": "final review" if fact.final else "review", "passed": fact.passed}
        case e.SignedOff():
            return {"step": "sign-off", "passed": True, "by": fact.by}
        case e.ReportRefused(by="protect" | "person"):
            return {"step": "protect" if fact.by == "protect" else "sign-off", "passed": False}
        case e.StageFinished() if fact.checkpoint or fact.verdict:
            return {"step": "override" if fact.verdict == "override" else "leave", "passed": fact.status == "done"}
    return None
