"""A conversation as it happens: what is finished scrolls up, and below it stand drafts, stages and one live line."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import Segment
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from handrail.base.events import MAIN, Event, Usage
from handrail.base.text import one_line
from handrail.llm.model import LoadProgress
from handrail.run.events import CheckRan, FilesDiffered, ReportMade, RunEnded, StageOpened
from handrail.run.snapshot import is_testing, take_snapshot
from handrail.run.state import Run, Visit
from handrail.run.trail import Trail
from handrail.runtime.progress import describe_artifacts
from handrail.runtime.state import State, Watcher, drop_drafts
from handrail.workflow.kinds import ContainerStage, RuleStage
from handrail_server.cli.terminal.console import duration, plain, say, times
from handrail_server.cli.terminal.status import status_line
from handrail_server.cli.terminal.transcript import Transcript, prose

_FRAME_SECONDS = 0.1
_REQUESTS_TOLD = 3
_TESTING = "running tests…"

_NARROWEST = 28
_MOST_ROWS = 2
_TALLEST = 6
_OTHERS_SHOWN = 6


class LiveView(Watcher):
    def __init__(self, console: Console, transcript: Transcript | None = None, hint: str = "Ctrl-C stops") -> None:
        self.transcript = transcript or Transcript(console, echo_user=False)
        self.heading: str | None = None
        """Printed once there is a run, before the first line of it."""
        self.data_folder: Path | None = None
        """If it is set, a run's files are listed when the run ends."""
        self.interrupted = False
        """Ctrl-C has cut work short. Whoever acts on that resets it."""
        self._hint = hint
        self._console = console
        self._spinner = Spinner("dots", style="cyan")
        self._run: Run | None = None
        self._usage = Usage()
        self._doing = ""
        self._told: set[str] = set()
        self._drafts: dict[str, str] = {}
        self._progress: LoadProgress | None = None
        self._announced: tuple[str, int] | None = None

    @contextmanager
    def showing(self, state: State) -> Iterator[None]:
        self._drafts, self._progress, self._told = {}, None, set()
        self.transcript.expect(state)
        self._update(state)
        for visit in self._run.active if self._run else ():
            self._announce_wait(visit)
        with self._drawing() if self._console.is_interactive else nullcontext():
            yield
        self.transcript.stages.sum_up()

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        """On the event loop: rich's own thread erases the wrong lines when the height changes during a print."""

        async def draw() -> None:
            while True:
                live.refresh()
                await asyncio.sleep(_FRAME_SECONDS)

        with Live(self, console=self._console, transient=True, redirect_stdout=False, auto_refresh=False) as live:
            task = asyncio.create_task(draw())
            try:
                yield
            finally:
                task.cancel()

    def on_events(self, state: State, events: list[Event]) -> None:
        if self.heading and state.runs.current:
            say(self._console, self.heading, "dim")
            self.heading = None
        self._progress = None
        self._update(state)
        for event in events:
            drop_drafts(self._drafts, event)
            self.transcript.show(state, event)
            if isinstance(event.fact, StageOpened):
                self._announce_wait(event.fact.visit)
            elif isinstance(event.fact, RunEnded):
                self._list_artifacts(state.runs.all[event.fact.run_id])
        self._announce_requests(state)
        if events and isinstance(last := events[-1].fact, ReportMade | CheckRan | FilesDiffered):
            self._announce_tests(last.visit)

    def on_draft(self, thread: str, text: str) -> None:
        self._drafts[thread] = text

    def on_progress(self, progress: LoadProgress) -> None:
        if not progress.total:
            self._progress = None
            self._console.print(plain(progress.label), style="yellow")
        elif self._console.is_interactive:
            self._progress = progress if progress.done < progress.total else None
        elif (step := (progress.label, progress.done * 10 // progress.total)) != self._announced:
            self._announced = step
            self._console.print(plain(f"{progress.label}: {step[1] * 10}%"))

    def _list_artifacts(self, ended: Run) -> None:
        is_revised = self._run is not None and self._run.first_id == ended.first_id
        if self.data_folder and not is_revised and (files := describe_artifacts(self.data_folder, [ended])):
            say(self._console, files)

    def _announce_wait(self, name: str) -> None:
        """A terminal has a countdown instead."""
        if self._console.is_interactive or not (visit := self._run and self._run.active.get(name)):
            return
        if visit.stage.only_waits and not self.transcript.visits.get(name).folded:
            say(self._console, f"▸ {visit.stage.id} {_waits_for(visit, time.time())}")

    def _announce_tests(self, name: str) -> None:
        """A suite can take minutes, and a log has no live line that says so."""
        if self._console.is_interactive or not (run := self._run) or not (visit := run.active.get(name)):
            return
        if is_testing(run, visit) and not (visit.at_gate.tests or self.transcript.visits.get(name).folded):
            say(self._console, f"  {_TESTING}", "dim")

    def _announce_requests(self, state: State) -> None:
        """The terminal asks once all work rests. If a command or an agent goes on meanwhile, that may be long."""
        run, requests = self._run, state.requests.open
        if not (run and requests and requests.keys() - self._told):
            return
        waiting = set(run.waits.values())
        others = (it for it in run.active.values() if not (it.error or it.asker in waiting))
        if any(it.effect_open or it.thread for it in others):
            for request in (it for it in requests.values() if it.id not in self._told):
                self._told.add(request.id)
                if len(self._told) <= _REQUESTS_TOLD:
                    how = f"It waits while other stages work. To answer now, see: handrail status {state.id}"
                    say(self._console, f"? {request.prompt} {how}", "yellow")

    def _update(self, state: State) -> None:
        """This runs for every commit, so all that can is left to the next frame."""
        calls = state.main.open_calls
        self._run, self._usage = state.runs.live, state.usage
        self._doing = calls[0].wire.name if calls and not calls[0].wire.name.startswith("report_") else ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        run, draft, progress = self._run, self._drafts.get(MAIN), self._progress
        below = []
        if run:
            parts = [
                *_panes(console, run, self._drafts, self.transcript.visits.name_of),
                *_other_stages(run, time.time()),
            ]
            below = console.render_lines(Group(*parts), options.update(height=None), pad=False) if parts else []
        lines = []
        if draft:
            lines = console.render_lines(prose(console, draft), options.update(height=None), pad=False)
        for line in [*lines, *below][-max(console.height - 4, 1) :]:
            yield from line
            yield Segment.line()
        if progress and progress.total:
            yield Text(plain(f"{progress.label}: {progress.done * 100 // progress.total}%"))
            yield ProgressBar(progress.total, progress.done, width=min(options.max_width, 60))
            yield Segment.line()
        frame = self._spinner.render(console.get_time())
        assert isinstance(frame, Text)
        # The line says nothing of the history, which is what a snapshot of a long run spends its time on.
        where = status_line(take_snapshot("", 0, run and replace(run, history=Trail()), (), self._usage))
        status = " · ".join(filter(None, [where, self._doing, self._hint]))
        yield Text.assemble(frame, " ", (plain(status), "dim"), no_wrap=True, overflow="ellipsis")


def _panes(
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
        grid.add_row(
            *(
                _tail(console, _TESTING if is_testing(run, it) else drafts.get(it.thread, ""), width, height)
                for it in row
            )
        )
        yield grid
    if len(workers) > len(shown):
        yield Text(f"  and {len(workers) - len(shown):,} more", style="dim")


def _other_stages(run: Run, now: float) -> Iterator[Text]:
    """Those that have no pane. Visits that are doing the same share a line."""
    waiting = set(run.waits.values())
    lines = Counter(
        (visit.stage.name, doing)
        for visit in run.active.values()
        if (doing := _doing(run, visit, visit.id in waiting, now))
    )
    for (name, doing), count in list(lines.items())[:_OTHERS_SHOWN]:
        text = one_line(f"▸ {name}{times(count)}: {doing}", 300)
        yield Text(plain(text), style="dim", no_wrap=True, overflow="ellipsis")
    if len(lines) > _OTHERS_SHOWN:
        yield Text(f"  and {len(lines) - _OTHERS_SHOWN:,} more", style="dim")


def _waits_for(visit: Visit, now: float) -> str:
    stage = visit.stage
    assert isinstance(stage, RuleStage)
    if stage.wakes_after is None:
        return f"waits until {stage.awaited}"
    return f"waits {duration(visit.since + stage.wakes_after - now)}"


def _doing(run: Run, visit: Visit, is_asking: bool, now: float) -> str | None:
    if visit.error:
        return "failed"
    if is_asking:
        return "waits for a person"
    if not visit.thread and is_testing(run, visit):
        return _TESTING
    if visit.since > now:
        return f"tries again in {duration(visit.since - now)}"
    if visit.stage.only_waits:
        return _waits_for(visit, now)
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
