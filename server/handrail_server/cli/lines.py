"""How a transcript prints."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from handrail.base.text import one_line
from handrail_server.cli.console import plain


class Lines:
    def __init__(self, console: Console, *, full: bool) -> None:
        self.full = full
        self._console = console

    def short(self, text: str, limit: int = 300) -> str:
        return text if self.full else one_line(text, limit)

    def line(self, text: str, style: str = "", note: str = "") -> None:
        line = Text.assemble((plain(text), style), (plain(note), "dim"))
        self._console.print(line, soft_wrap=not self._console.is_terminal)

    def block(self, text: str) -> None:
        if text.strip():
            block = Text(plain(text.strip()), style="dim", overflow="fold")
            self._console.print(Padding(block, (0, 0, 0, 6), expand=False))

    def speech(self, name: str, text: str) -> None:
        """Every line bears the name, so that those of several agents can be told apart, and found with grep."""
        console, prefix = self._console, Text(plain(f"  {one_line(name, 40)} │ "), style="magenta")
        said = Text(plain(text.strip()))
        lines = said.wrap(console, max(console.width - prefix.cell_len, 10)) if console.is_terminal else said.split()
        console.print(Text("\n").join(Text.assemble(prefix, line.plain.rstrip()) for line in lines), soft_wrap=True)
