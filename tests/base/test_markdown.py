"""Markdown in the terminal and in documents. The web client's tests run the same cases."""

import json
import random
import re
from pathlib import Path

import pytest
from rich.console import Console

from handrail.base.markdown import FaithfulParser
from handrail_server.cli.terminal.markdown import SafeMarkdown

CASES = json.loads((Path(__file__).parents[1] / "support/markdown_cases.json").read_text("utf-8"))
PARSER = FaithfulParser()


def in_terminal(text):
    console = Console(width=200, color_system=None)
    with console.capture() as captured:
        console.print(SafeMarkdown(text))
    return captured.get().strip()


@pytest.mark.parametrize("text", CASES["as written"])
def test_it_is_shown_as_written(text):
    assert in_terminal(text) == text


@pytest.mark.parametrize(("text", "expected"), CASES["marked"].items())
def test_it_is_marked_up(text, expected):
    assert PARSER.renderInline(text) == expected.replace("del>", "s>")


@pytest.mark.parametrize("text", CASES["nothing hidden"])
def test_nothing_is_hidden(text):
    assert "4711" in in_terminal(text)


def test_no_mix_of_marks_changes_a_number_or_loses_a_word():
    chance, words = random.Random(1), re.compile(r"\d+|[ab中文]").findall
    parts = [*"~~***__|\\[]()<>#+-.,&; \n\n", "**", "~~", "3", "57", "9", "ab", "中文", "：", "\n1. ", "\n|-|\n"]
    for _ in range(1500):
        text = "".join(chance.choices(parts, k=14))
        # The language of a block of code shows as its colours.
        assert "~~~" in text or words(in_terminal(text)) == words(text), text
