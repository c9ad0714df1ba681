"""A snapshot in words."""

import shlex

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from handrail.base.events import Usage
from handrail.base.requests import Request
from handrail.base.text import one_line
from handrail.run.snapshot import Snapshot
from handrail_server.cli.console import out, plain

COLOURS = {"done": "green", "running": "cyan", "waiting": "yellow", "stopped": "yellow", "failed": "red", "none": "dim"}


def status_line(snapshot: Snapshot) -> str:
    parts = []
    if snapshot.workflow:
        parts.append(f"{snapshot.workflow} › {snapshot.stage.name}" if snapshot.stage else snapshot.workflow)
        if snapshot.status != "running":
            parts.append(snapshot.status + (f" ({snapshot.reason})" if snapshot.reason else ""))
    if stage := snapshot.stage:
        parts.append(f"round {stage.rounds}/{stage.max_rounds}")
        if review := snapshot.review:
            state = {"retry": "sent back", "pass": "review passed"}.get(review.status, review.status)
            parts.append(state + (f", {review.rejections} rejected" if review.rejections else ""))
    if snapshot.usage.tokens:
        parts.append(f"{'run' if snapshot.workflow else 'chat'}: {spending(snapshot.usage)}")
    return one_line(" · ".join(parts), 200)


def spending(usage: Usage) -> str:
    return f"{usage.tokens:,} tokens" + (f", ${usage.cost:.4f}" if usage.cost is not None else "")


def print_request(console: Console, request: Request) -> None:
    """In full: a person must see all of what they allow."""
    console.print(Text(plain(f"? {request.prompt}"), style="bold yellow"))
    if request.detail:
        console.print(Padding(Text(plain(request.detail), overflow="fold"), (0, 0, 0, 4), expand=False))
    for number, option in enumerate(request.options, 1):
        console.print(plain(f"  {number}. {option}"))


def print_standing(snapshot: Snapshot) -> None:
    name = shlex.quote(snapshot.conversation_id)
    if snapshot.workflow is None:
        out.print(f"Conversation {name} has no run.")
    else:
        why = f" ({snapshot.reason})" if snapshot.reason else ""
        title = Text(plain(f"{snapshot.workflow}: {snapshot.status}{why}"), style=f"bold {COLOURS[snapshot.status]}")
        out.print(title, Text(f"· conversation {name} · {spending(snapshot.usage)}", style="dim"), soft_wrap=True)
    for done in snapshot.history:
        how = {"pass": " (reviewed)", "override": " (passed by hand)"}.get(done.verdict or "", "")
        summary = one_line(done.summary, 2000 if snapshot.status == "done" and done is snapshot.history[-1] else 200)
        out.print(plain(f"  ✓ {done.stage}{how}: {summary}"), soft_wrap=True)
    if stage := snapshot.stage:
        out.print(plain(f"  ▸ {stage.name}: {stage.rounds} of {stage.max_rounds} rounds used"), soft_wrap=True)
        if (review := snapshot.review) and review.status == "retry" and snapshot.reason != "rejected":
            out.print(plain(f"    Sent back: {one_line(review.feedback or '', 400)}"), soft_wrap=True)
    for artifact in snapshot.artifacts:
        out.print(plain(f"  File: {artifact.path}"), soft_wrap=True)
    if snapshot.detail:
        out.print(plain(snapshot.detail), soft_wrap=True)
    for request in snapshot.requests:
        print_request(out, request)
        how = "TEXT" if request.kind == "question" else "--approve, or --reject REASON"
        out.print(f"To answer request {request.id}: handrail answer {name} {how}", soft_wrap=True)
    if snapshot.host and snapshot.status == "running":
        out.print(plain(f"Its agent runs in {snapshot.host}: go on there."), soft_wrap=True)
    elif snapshot.status in ("stopped", "failed") or (snapshot.status == "running" and not snapshot.busy):
        idle = "No process is working on it. " if snapshot.status == "running" else ""
        out.print(f"{idle}To go on: handrail resume {name}", soft_wrap=True)
