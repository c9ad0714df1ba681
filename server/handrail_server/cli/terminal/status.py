"""How a run stands, in words: a snapshot in full or on one line, and the table of `handrail runs`."""

import shlex
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from handrail.base.requests import Request
from handrail.base.text import one_line
from handrail.run.data import is_silence
from handrail.run.snapshot import ActiveVisit, Snapshot
from handrail.run.wording import outcome_label, spending, stage_label, state_label
from handrail.runtime.change_text import asked_lines
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import Digest
from handrail_server.cli.terminal.console import (
    Lines,
    as_text,
    duration,
    out,
    plain,
    print_indented,
    print_values,
    say,
    times,
)
from handrail_server.cli.terminal.diffs import print_lines, print_outcome
from handrail_server.cli.terminal.stage_lines import MARKS
from handrail_server.cli.terminal.test_results import describe_command, print_tests
from handrail_server.cli.terminal.worktree import print_branch

_COLOURS = {
    "done": "green",
    "running": "cyan",
    "waiting": "yellow",
    "stopped": "yellow",
    "failed": "red",
    "none": "dim",
}
_LONGEST_HISTORY = 24


def status_line(snapshot: Snapshot) -> str:
    parts, stage = [], snapshot.stage
    tracks = len({it.visit for it in snapshot.active} - {it.parent for it in snapshot.active})
    where = stage.name if stage else None
    if stage and stage.kind != "chat" and tracks > 1:
        stage, where = None, f"{tracks:,} stages"
    if snapshot.workflow:
        parts.append(f"{snapshot.workflow} › {where}" if where else snapshot.workflow)
        if snapshot.status != "running":
            parts.append(state_label(snapshot.state, snapshot.reason))
    if stage and stage.max_rounds:
        parts.append(f"round {stage.rounds}/{stage.max_rounds}")
        if review := snapshot.review:
            # Only a reviewer gives feedback.
            passed = "checks passed" if review.feedback is None else "review passed"
            state = {"retry": "sent back", "pass": passed, "testing": "running tests"}.get(review.status, review.status)
            parts.append(state + (f", {review.rejections} rejected by the reviewer" if review.rejections else ""))
    if snapshot.usage.tokens:
        parts.append(f"{'run' if snapshot.workflow else 'chat'}: {spending(snapshot.own_usage, snapshot.usage)}")
    return one_line(" · ".join(parts), 200)


async def print_request(console: Console, handrail: Handrail, conversation_id: str, request: Request) -> None:
    """In full: a person must see all of what they allow. Only a long diff is cut, with the way to read on."""
    console.print(Text(plain(f"? {request.prompt}"), style="bold yellow"))
    for effect in request.done_before:
        console.print(Text(plain(f"  ! {effect.words}"), style="bold red"))
    if request.dependents:
        print_indented(console, request.dependents, 4)
    if request.detail:
        print_indented(console, request.detail, 4)
    print_values(console, request.values)
    if request.changes:
        state = await handrail.read(conversation_id)
        print_lines(console, await asked_lines(state, request), 4)
    if request.advice:
        print_indented(console, request.advice, 2, "dim")
    for number, option in enumerate(request.options, 1):
        console.print(plain(f"  {number}. {option}"))
    for name, field in request.fields.items() if request.kind == "form" else ():
        before = f", earlier: {as_text(request.prefill[name])}" if name in request.prefill else ""
        say(console, f"  □ {name} ({about_field(field)}){before}")
    if request.quorum > 1 or request.approvers:
        who = f" from {', '.join(request.approvers)}" if request.approvers else ""
        so_far = f"; so far: {', '.join(request.approved_by)}" if request.approved_by else ""
        say(console, f"  Approvals needed: {request.quorum}{who}{so_far}")


async def print_status(handrail: Handrail, snapshot: Snapshot, later_run: str | None = None) -> None:
    """`later_run` is the conversation's current run, if the snapshot is of an earlier one."""
    name = shlex.quote(snapshot.conversation_id)
    if snapshot.workflow is None:
        out.print(f"Conversation {name} has no run.")
    else:
        state = state_label(snapshot.state, snapshot.reason)
        title = Text(plain(f"{snapshot.workflow}: {state}"), style=f"bold {_COLOURS[snapshot.status]}")
        spent = spending(snapshot.own_usage, snapshot.usage)
        out.print(title, Text(f"· conversation {name} · {spent}", style="dim"), soft_wrap=True)
    _print_history(snapshot)
    _print_active(snapshot, None, 1)
    _print_gate(snapshot)
    for artifact in snapshot.artifacts:
        say(out, f"  File: {artifact.path}")
    if snapshot.detail:
        say(out, snapshot.detail)
    print_result(snapshot)
    await print_outcome(handrail, snapshot)
    print_branch(snapshot)
    if snapshot.wake_at:
        at, left = datetime.fromtimestamp(snapshot.wake_at), snapshot.wake_at - time.time()
        out.print(f"A timer is due at {at:%Y-%m-%d %H:%M:%S} ({f'in {duration(left)}' if left > 0 else 'now'}).")
    for request in snapshot.requests:
        await print_request(out, handrail, snapshot.conversation_id, request)
        for line in _ways_to_answer(request, name):
            say(out, line)
    on_timer = snapshot.wake_at and (not snapshot.requests or snapshot.wake_at <= time.time())
    if later_run:
        say(out, f"The conversation has a later run. To see it: handrail status {later_run}")
    elif snapshot.host and snapshot.status == "running":
        say(out, f"Its agent runs in {snapshot.host}: go on there.")
    elif snapshot.status in ("stopped", "failed") or ((snapshot.status == "running" or on_timer) and not snapshot.busy):
        idle = "No process is working on it. " if snapshot.status == "running" else ""
        only = f" --visit {snapshot.stage.visit}" if snapshot.stage and snapshot.status in ("stopped", "failed") else ""
        if snapshot.reason == "blocked":
            out.print(f"To answer the agent: handrail answer {name} TEXT", soft_wrap=True)
        out.print(f"{idle}To go on: handrail resume {name}{only}", soft_wrap=True)


def _print_gate(snapshot: Snapshot) -> None:
    """Why the last report was sent back, and the latest result of the tests."""
    review, tests = snapshot.review, snapshot.tests
    result = tests and tests.result
    if review and snapshot.stage and review.status == "retry" and snapshot.reason != "rejected":
        feedback = review.feedback or ""
        if not (result and result.problem and result.problem in feedback):
            say(out, f"    Sent back: {one_line(feedback, 400)}")
    if tests and result:
        print_tests(Lines(out, full=False), f"tests of {tests.stage}", result)
    elif tests:
        say(out, f"  {describe_command(tests.command, tests.source, has_report=tests.has_report)}", "dim")


def print_result(snapshot: Snapshot) -> None:
    if snapshot.result and not is_silence(snapshot.result):
        out.print("Result", style="bold")
        print_values(out, snapshot.result, indent=2)


def _print_history(snapshot: Snapshot) -> None:
    """A long one has a line for each stage, with its latest summary. If that is still long, its middle is left out."""
    history = snapshot.history
    keys = [
        (it.workflow, it.stage, it.outcome, len(history) <= _LONGEST_HISTORY and at) for at, it in enumerate(history)
    ]
    counts, lines = Counter(keys), []
    for key, done in dict(zip(keys, history, strict=True)).items():
        how = f" ({outcome_label(done.outcome)})" if done.outcome != "done" else " (reviewed)" if done.verdict else ""
        how += times(counts[key])
        summary = one_line(done.summary, 2000 if snapshot.status == "done" and done is history[-1] else 200)
        lines.append(f"  {MARKS[done.status][0]} {stage_label(done.workflow, done.name)}{how}: {summary}")
    if len(lines) > _LONGEST_HISTORY:
        middle = lines[8:-8]
        amiss = [line for line in middle if not line.startswith("  ✓")][:8]
        lines[8:-8] = [*amiss, f"  … and {len(middle) - len(amiss):,} more stages"]
    for line in lines:
        say(out, line)


def _print_active(snapshot: Snapshot, parent: str | None, depth: int) -> None:
    """Each under the stage that opened it. Those that stand alike share a line."""
    known, parents = {it.visit for it in snapshot.active}, {it.parent for it in snapshot.active}
    alike: Counter[tuple[str, str | None]] = Counter()
    for visit in snapshot.active:
        if (visit.parent if visit.parent in known else None) == parent:
            alike[_doing(snapshot, visit), visit.visit if visit.visit in parents else None] += 1
    for (line, opener), count in alike.items():
        say(out, "  " * depth + line + times(count))
        if opener:
            _print_active(snapshot, opener, depth + 1)


def _doing(snapshot: Snapshot, visit: ActiveVisit) -> str:
    name, stage = stage_label(visit.workflow, visit.name), snapshot.stage
    if visit.error:
        return f"✗ {name} failed: {one_line(visit.error, 400)}"
    if visit.testing and snapshot.busy:
        return f"▸ {name}: running tests"
    if stage and visit.kind == "chat":
        return f"▸ {name}: {stage.rounds} of {stage.max_rounds} rounds used"
    return f"▸ {name} ({' '.join(filter(None, [visit.kind, visit.agent]))}): {visit.state}"


def _ways_to_answer(request: Request, conversation: str) -> list[str]:
    command = f"handrail answer {conversation} --request {shlex.quote(request.id)}"
    if request.kind == "question":
        if request.strict:
            return [f"To answer {option}: {command} {shlex.quote(option)}" for option in request.options]
        return [f"To answer: {command} TEXT"]
    if request.kind == "form":
        texts = {name: as_text(request.prefill.get(name, it["type"].upper())) for name, it in request.fields.items()}
        pairs = ("--field " + shlex.quote(f"{name}={text}") for name, text in texts.items())
        ways = [f"To fill it in: {command} {' '.join(pairs)}"]
    else:
        ways = [f"To approve: {command} --approve"]
    if request.kind == "approval" and request.fields:
        ways.append(f"To change an argument: {command} --approve --field NAME=VALUE")
    if coverage := request.coverage():
        ways.append(f"To allow {coverage}, for this conversation: {command} --remember")
    return [*ways, f"To refuse: {command} --reject REASON"]


def run_table(rows: Iterable[tuple[Digest, str, str]]) -> Table:
    """Each conversation comes with its run's task and inputs."""
    table = Table(box=None, pad_edge=False)
    for heading in ("Conversation", "Workflow", "Task", "Stage", "Status", "Updated"):
        table.add_column(heading, overflow="fold", no_wrap=heading == "Conversation")
    for digest, task, inputs in rows:
        table.add_row(
            digest.conversation_id,
            plain(digest.workflow or ""),
            plain(one_line(task or inputs if digest.run_id else digest.title or digest.detail or "", 60)),
            plain(digest.stage_name or digest.stage or ""),
            Text(_status(digest), style=_COLOURS["waiting" if digest.waiting else digest.status]),
            f"{datetime.fromisoformat(digest.updated_at).astimezone():%Y-%m-%d %H:%M}",
        )
    return table


def _status(digest: Digest) -> str:
    """A request may be open while the run goes on in another branch, or after it has ended, or with no run at all."""
    if digest.waiting and digest.status in ("none", "waiting"):
        return "waiting"
    state = state_label(digest.status, digest.reason)
    if digest.waiting:
        return f"{state}, a request to answer"
    if digest.status == "running" and not digest.busy:
        return f"{state} ({f'in {digest.host}' if digest.host else 'no process'})"
    return state


def about_field(field: Mapping[str, Any]) -> str:
    """`field` is as a request has it."""
    allowed = " or ".join(map(str, field.get("enum") or ())) or {"boolean": "yes or no"}.get(field["type"])
    limits = [f"{name} {field[name]:g}" for name in ("min", "max") if field.get(name) is not None]
    default = None if field.get("default") is None else f"default {as_text(field['default'])}"
    optional = default or (None if field["required"] else "optional")
    return ", ".join(filter(None, [field.get("description"), allowed or field["type"], *limits, optional]))
