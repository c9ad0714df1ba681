"""What stands under a terminal's transcript while the engine works: its agents side by side, and its other stages."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from rich.console import Console
from rich.table import Table
from rich.text import Text

from handrail.base.text import one_line
from handrail.run.state import Run, Visit
from handrail.workflow.kinds import ContainerStage, RuleStage
from handrail_server.cli.terminal.console import plain

_NARROWEST = 28
_MOST_ROWS = 2
_TALLEST = 6
_OTHERS_SHOWN = 6


def panes(
    console: Console, run: Run, drafts: Mapping[str, str], name_of: Callable[[str], str]
) -> Iterator[Table | Text]:
    waiting = set(run.waits.values())
    workers = [it for it in run.active.values() if it.thread and not (it.is_chat or it.error or it.id in waiting)]
    across = max(min(len(workers), console.width // _NARROWEST), 1)
    shown = workers[: across * _MOST_ROWS]
    width = max(console.width // across - 3, 1)
    height = max(min(_TALLEST, console.height // 3 // _MOST_ROWS), 1)
    for start in range(0, len(shown), across):
        row, grid = shown[start : start + across], Table.grid(padding=(0, 1))
        for _ in row:
            grid.add_column(width=width + 2, no_wrap=True, overflow="ellipsis")
        grid.add_row(*(Text(_title(it, name_of(it.thread)), style="bold magenta") for it in row))
        grid.add_row(*(_tail(console, drafts.get(it.thread, ""), width, height) for it in row))
        yield grid
    if len(workers) > len(shown):
        yield Text(f"  and {len(workers) - len(shown):,} more", style="dim")


def other_stages(run: Run, now: float) -> Iterator[Text]:
    """Those that have no pane. Visits that are doing the same share a line."""
    waiting = set(run.waits.values())
    lines = Counter(
        (visit.stage.name, doing) for visit in run.active.values() if (doing := _doing(visit, visit.id in waiting, now))
    )
    for (name, doing), count in list(lines.items())[:_OTHERS_SHOWN]:
        text = one_line(f"▸ {name}{f' ×{count:,}' if count > 1 else ''}: {doing}", 300)
        yield Text(plain(text), style="dim", no_wrap=True, overflow="ellipsis")
    if len(lines) > _OTHERS_SHOWN:
        yield Text(f"  and {len(lines) - _OTHERS_SHOWN:,} more", style="dim")


def waits_for(visit: Visit, now: float) -> str:
    stage = visit.stage
    assert isinstance(stage, RuleStage)
    if stage.wakes_after is None:
        return f"waits until {stage.awaited}"
    return f"waits {duration(visit.since + stage.wakes_after - now)}"


def duration(seconds: float) -> str:
    minutes, left = divmod(math.ceil(max(seconds, 0)), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {left} s".removeprefix("0 min ")
    )


def _doing(visit: Visit, is_asking: bool, now: float) -> str | None:
    if visit.error:
        return "failed"
    if is_asking:
        return "waits for a person"
    if visit.since > now:
        return f"tries again in {duration(visit.since - now)}"
    if visit.stage.only_waits:
        return waits_for(visit, now)
    if isinstance(visit.stage, ContainerStage):
        count = len(visit.stage.track_starts if visit.stage.track_kind == "branch" else visit.items)
        return f"{len(visit.results):,}{f' of {count:,}' if count else ''} done" if count or visit.opened > 1 else None
    return None if visit.thread else "running"


def _title(visit: Visit, name: str) -> str:
    return plain(one_line(name if name.startswith(visit.stage.id) else f"{name} · {visit.stage.name}"))


def _tail(console: Console, draft: str, width: int, height: int) -> Text:
    # Cutting at a multiple of the room keeps the lines still while more is written.
    room = width * height * 2
    lines = Text(plain(draft[max(len(draft) // room - 1, 0) * room :].strip()) or "…").wrap(console, width)
    return Text("\n").join(Text.assemble(("│ ", "magenta"), line.plain.rstrip()) for line in list(lines)[-height:])
