"""A conversation as it happens: finished things scroll up, and below them stand the draft and one live line."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import Segment
from rich.spinner import Spinner
from rich.text import Text

from handrail.app.projection import project
from handrail.app.state import State
from handrail.app.watching import Watcher
from handrail.base.events import MAIN, Event
from handrail.llm.model import Progress
from handrail.run.snapshot import take_snapshot
from handrail_server.cli.console import plain
from handrail_server.cli.standing import status_line
from handrail_server.cli.transcript import Transcript, prose


class LiveView(Watcher):
    def __init__(self, console: Console, transcript: Transcript | None = None, hint: str = "Ctrl-C stops") -> None:
        self.transcript = transcript or Transcript(console, echo_user=False)
        self._hint = hint
        self._console = console
        self._spinner = Spinner("dots", style="cyan")
        self._line = ""
        self._draft = ""
        self._progress: Progress | None = None
        self._announced: tuple[str, int] | None = None

    @contextmanager
    def showing(self, state: State) -> Iterator[None]:
        self._draft, self._progress = "", None
        self.transcript.expect(state.main.open_calls)
        self._update(state)
        if not self._console.is_interactive:
            yield
            return
        with Live(self, console=self._console, transient=True, redirect_stdout=False, refresh_per_second=10):
            yield

    def on_events(self, state: State, events: list[Event]) -> None:
        self._draft, self._progress = "", None
        self._update(state)
        for event in events:
            self.transcript.show(project(state.id, event))

    def on_draft(self, thread: str, text: str) -> None:
        if thread == MAIN:
            self._draft = text

    def on_progress(self, progress: Progress) -> None:
        if not progress.total:
            self._progress = None
            self._console.print(plain(progress.label), style="yellow")
        elif self._console.is_interactive:
            self._progress = progress if progress.done < progress.total else None
        elif (step := (progress.label, progress.done * 10 // progress.total)) != self._announced:
            self._announced = step
            self._console.print(plain(f"{progress.label}: {step[1] * 10}%"))

    def _update(self, state: State) -> None:
        if not self._console.is_interactive:
            return
        calls = state.main.open_calls
        snapshot = take_snapshot(state.id, state.seq, state.runs.live, (), state.usage)
        doing = [calls[0].wire.name] if calls and not calls[0].wire.name.startswith("report_") else []
        self._line = " · ".join(filter(None, [status_line(snapshot), *doing, self._hint]))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Runs on the display's thread, so it reads only whole values that the work has put in place."""
        draft, progress = self._draft, self._progress
        if draft:
            lines = console.render_lines(prose(console, draft), options.update(height=None), pad=False)
            for line in lines[-max(console.height - 4, 1) :]:
                yield from line
                yield Segment.line()
        if progress and progress.total:
            yield Text(plain(f"{progress.label}: {progress.done * 100 // progress.total}%"))
            yield ProgressBar(progress.total, progress.done, width=min(options.max_width, 60))
            yield Segment.line()
        frame = self._spinner.render(console.get_time())
        assert isinstance(frame, Text)
        yield Text.assemble(frame, " ", (plain(self._line), "dim"), no_wrap=True, overflow="ellipsis")
