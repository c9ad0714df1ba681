"""The table that `handrail runs` prints."""

from collections.abc import Iterable
from datetime import datetime

from rich.table import Table
from rich.text import Text

from handrail.base.text import one_line
from handrail.run.wording import state_label
from handrail.runtime.state import Digest
from handrail_server.cli.terminal.console import plain
from handrail_server.cli.terminal.status import COLOURS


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
            Text(_status(digest), style=COLOURS["waiting" if digest.waiting else digest.status]),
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
