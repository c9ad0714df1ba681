"""Noticing a tool call that was written into a reply's text, as happens when a server does not parse its model's calls.

Such a call is never run: text can be copied from a file or a web page, and the provider has not vouched for it.
"""

import re
from collections.abc import Collection
from itertools import takewhile

MAX_CORRECTIONS = 2
NOTICE = "The model wrote a tool call as text, so nothing was run. It has been asked to make a real call."
CAUSE = (
    "The model keeps writing tool calls as text, so none was run. Its server is not turning them into real calls. "
    "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser, or llama.cpp with --jinja. "
    "Otherwise choose a model that supports tools."
)

_MARKUP = r"""
      <(?:\w+:|｜DSML｜)?invoke\ name=                                    # Claude, MiniMax, DeepSeek
    | <(?:\w+:)?(?:tool_calls?|function_calls?|tool_use|tool_code)>\s*(?:[<{\[]|[\w.-]+\s*[<({])  # Hermes, Qwen, GLM
    | <(?:function|tool_call|tool)(?:=|\ name=)["']?\w                   # Qwen Coder, Llama
    | \[TOOL_(?:CALLS|REQUEST)\]\s*(?:[\[{]|[\w-]+[\[{])                 # Mistral, LM Studio
    | <[|｜](?:python_tag|tool[_▁]calls?(?:_section)?(?:[_▁](?:begin|start))?)[|｜]>\s*[<{\[]
    | commentary\ to=functions\.                                         # gpt-oss
"""
# These could be ordinary text, so they count only with the name of a tool that is on offer.
_WITH_NAME = r"""
    | <(?:NAMES)(?:>\s*[<{]|\s*/>|\ \w+=["'])
    | "(?:name|tool|tool_name|action)":\s*"(?:NAMES)",\s*"(?:arguments|parameters|args|input|action_input)":
    | ^Action:\ *(?:NAMES)\s+Action\ Input:
"""
_WITH_VALUES = re.compile(r"""[^(]+\((?:\)|\{|\w+=(?!["']?(?:\.\.\.|…|<))(?:["'\d\[{-]|[Tt]rue|[Ff]alse))""")
"""`read_file(path="a")` is a call, and `read_file(path=...)` is a signature."""
_INTRODUCES_EXAMPLE = re.compile(
    r"\b(?:examples?|e\.g|for instance|looks? like|like (?:this|so)|would|syntax)\b(?![./]\w|/)|例如|示例|比如|格式",
    re.IGNORECASE,
)


def has_text_call(text: str, tools: Collection[str]) -> bool:
    """Whether the text holds a tool call. Markup in code or a quote counts only if a fenced call ends the reply."""
    if not tools:
        return False
    names = "|".join(map(re.escape, tools))
    markup = re.compile(_MARKUP + _WITH_NAME.replace("NAMES", names), re.VERBOSE | re.MULTILINE)
    ends_in_calls = _ends_in_python_calls(text, names)
    if not (ends_in_calls or markup.search(text)):
        return False
    paragraphs, fence = _own_words_and_last_fence(text)
    if markup.search("\n".join(paragraphs)):
        return True
    if fence is None:
        return ends_in_calls
    is_call = fence.startswith(("<", "{", "[", "Action:")) and markup.search(fence)
    is_example = paragraphs and _INTRODUCES_EXAMPLE.search(paragraphs[-1])
    return bool(is_call and re.search(rf"\b(?:{names})\b", fence) and not is_example)


def _ends_in_python_calls(text: str, names: str) -> bool:
    """Whether the last lines are like `read_file(path="a")`. With prose after them, they only list tools."""
    lines = filter(None, map(str.rstrip, reversed(text.splitlines())))
    calls = list(takewhile(re.compile(rf"\[?(?:{names})\(.*\)\]?").fullmatch, lines))
    return bool(calls) and all(map(_WITH_VALUES.match, calls))


def _own_words_and_last_fence(markdown: str) -> tuple[list[str], str | None]:
    """The paragraphs without their code and quotations, and the fenced code that ends the text, if any does."""
    from markdown_it import MarkdownIt

    reader = MarkdownIt("zero").enable(["fence", "code", "blockquote", "list", "backticks"])
    paragraphs, fence, depth = [], None, 0
    for token in reader.parse(markdown):
        depth += token.nesting if token.tag == "blockquote" else 0
        fence = token.content.strip() if token.type == "fence" else None
        if token.children and not depth:
            paragraphs.append("".join(part.content if part.type == "text" else "…" for part in token.children))
    return paragraphs, fence
