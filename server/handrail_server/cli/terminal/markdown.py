"""Markdown from a model, for a terminal."""

from rich.markdown import Markdown

from handrail.base.markdown import FaithfulParser
from handrail_server.cli.terminal.console import plain

# Without the rule for images, one is shown as a link, with its address.
_PARSER = FaithfulParser().disable("image")
_BLANK = _PARSER.parse("\u200b")


class SafeMarkdown(Markdown):
    """Shows where links lead, and keeps tags as text."""

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False, code_theme="ansi_dark")
        self.parsed = []
        for token in _PARSER.parse(plain(text)):
            # Rich leaves out an empty item with its number, and the reply "42." is one.
            if token.nesting < 0 and self.parsed[-1].type in ("list_item_open", "blockquote_open"):
                self.parsed += _BLANK
            self.parsed.append(token)
