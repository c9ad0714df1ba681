"""Noticing a tool call that was written into a reply's text, as happens when a server does not parse its model's calls.

Such a call is never run: text can be copied from a file or a web page, and the provider has not vouched for it.
"""

import re
from collections.abc import Collection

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
    | ^\[?(?:NAMES)\((?:\w+=.*|\{.*)?\)\]?$
    | ^Action:\ *(?:NAMES)\s+Action\ Input:
"""


def has_text_call(text: str, tools: Collection[str]) -> bool:
    """Markup in code or in a block quote is only being shown, and does not count."""
    if not tools:
        return False
    pattern = re.compile(
        _MARKUP + _WITH_NAME.replace("NAMES", "|".join(map(re.escape, tools))), re.VERBOSE | re.MULTILINE
    )
    return bool(pattern.search(text) and pattern.search(_own_words(text)))


def _own_words(markdown: str) -> str:
    from markdown_it import MarkdownIt

    reader = MarkdownIt("zero").enable(["fence", "code", "blockquote", "list", "backticks"])
    paragraphs, depth = [], 0
    for token in reader.parse(markdown):
        depth += token.nesting if token.tag == "blockquote" else 0
        if token.children and not depth:
            paragraphs.append("".join(part.content if part.type == "text" else "…" for part in token.children))
    return "\n".join(paragraphs)
