"""Markdown from a model, for a terminal."""

from markdown_it import MarkdownIt
from rich.markdown import Markdown

from handrail_server.cli.terminal.console import plain

# With HTML on, rich drops anything that looks like a tag, such as the <T> of List<T>.
_PARSER = MarkdownIt(options_update={"html": False}).enable(["strikethrough", "table"])


class SafeMarkdown(Markdown):
    """Shows where links lead, and keeps tags as text."""

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False, code_theme="ansi_dark")
        self.parsed = _PARSER.parse(plain(text))
