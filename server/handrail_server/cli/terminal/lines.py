"""How a transcript prints."""

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from handrail.base.text import one_line
from handrail_server.cli.terminal.console import plain, print_indented, say


class Lines:
    def __init__(self, console: Console, *, full: bool) -> None:
        self.full = full
        self._console = console

    def short(self, text: str, limit: int = 300) -> str:
        return text if self.full else one_line(text, limit)

    def line(self, text: str, style: str = "", note: str = "") -> None:
        line = Text.assemble((plain(text), style), (plain(note), "dim"))
        self._console.print(line, soft_wrap=not self._console.is_terminal)

    def unbroken(self, text: str, style: str) -> None:
        """With no line breaks put in, so that a path in it can be copied whole."""
        say(self._console, text, style)

    def clipped(self, text: str, style: str) -> None:
        """Cut to the terminal's width. A file or pipe has none, and is spared the cost of laying the line out."""
        if self._console.is_terminal:
            self._console.print(Text(plain(text), style=style), no_wrap=True, overflow="ellipsis")
        else:
            self._console.print(Segments([Segment(plain(text)), Segment.line()]), crop=False)

    def block(self, text: str) -> None:
        if text.strip():
            print_indented(self._console, text.strip(), 6, "dim")

    def speech(self, name: str, text: str) -> None:
        """Every line bears the name, so that those of several agents can be told apart, and found with grep."""
        console, prefix = self._console, Text(plain(f"  {one_line(name, 40)} │ "), style="magenta")
        said = Text(plain(text.strip()))
        lines = said.wrap(console, max(console.width - prefix.cell_len, 10)) if console.is_terminal else said.split()
        console.print(Text("\n").join(Text.assemble(prefix, line.plain.rstrip()) for line in lines), soft_wrap=True)
