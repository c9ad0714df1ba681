"""A Markdown parser for text that is shown to people. A character is a mark only where its writer plainly meant one.

`2*3*4`, `__init__`, `src/*.py`, `+ 5` and `> 5` are text, and so are backslashes, entities and tags. The web client's
`markdown/parse.ts` has the same rules, and both pass the same cases.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import partial

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from markdown_it.token import Token

_DEEPEST = 16
# A lone `*` stands at the outer edge of a word.
_OPENS = re.compile(r"""(?<![^\s(\[{"'“\u2018*_~—\u3000-\u303f\uff00-\uffef])\*(?![\s)\]}./-]|$)""")
_CLOSES = re.compile(r"""(?<![\s(\[{/\\_-])\*(?=$|[\s)\]}"'”\u2019*_~—\u3000-\u303f\uff00-\uffef]|[.,:;!?](?![\w*]))""")
# A longer run is text within a formula or a path, as in `2**10`.
_WITHIN = re.compile(r"(?<=[\w)\]])[*~]+[A-Za-z\d]|(?<=/)\*+[/.]|\*+/[^\s*]*/\*", re.ASCII)
_A_SIGN = re.compile(r"\+|>(?:>>| *[=\d$€£¥￥])")
_LANGUAGE = re.compile(r"([A-Za-z][\w+#.-]*)?", re.ASCII)
_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)

_BlockRule = Callable[[StateBlock, int, int, bool], bool]


class FaithfulParser(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("js-default", {"html": False, "maxNesting": _DEEPEST + 4})
        # Without definitions, a line such as `[E1]: https://…` is shown, and can't turn every [E1] into a link.
        self.disable(["reference", "entity", "escape"])
        self.inline.ruler.at("emphasis", partial(_marks, emphasis.tokenize))
        self.inline.ruler.at("strikethrough", partial(_marks, strikethrough.tokenize))
        blocks, ended = self.block.ruler, ["paragraph", "blockquote"]
        blocks.at("list", partial(_unless_a_sign, rules_block.list_block), {"alt": ended})
        blocks.at("blockquote", partial(_unless_a_sign, rules_block.blockquote), {"alt": [*ended, "list"]})
        blocks.at("table", _table, {"alt": ["paragraph"]})
        blocks.before("table", "too_deep", _too_deep)
        self.core.ruler.push("list_numbers", _keep_list_numbers)
        self.core.ruler.push("titles", _show_titles)

    def validateLink(self, url: str) -> bool:
        """Only web addresses make links. `calls[0](5)` and a link to a file stay text."""
        return bool(_WEB_ADDRESS.match(url))


def is_wide(text: str) -> bool:
    """Whether the text has a Chinese, Japanese or Korean character."""
    return any(unicodedata.east_asian_width(char) in "WF" for char in text)


def _marks(rule: Callable[[StateInline, bool], bool], state: StateInline, silent: bool) -> bool:
    source, start, known = state.src, state.pos, len(state.delimiters)
    if not rule(state, silent):
        return False
    before, after = source[start - 1 : start], source[state.pos : state.pos + 1]
    if state.pos - start == 1:
        is_mark = bool(_OPENS.match(source, start) or _CLOSES.match(source, start))
    else:
        is_mark = source[start] != "_" and not _WITHIN.match(source, start)
    for delimiter in state.delimiters[known:]:
        if not is_mark:
            delimiter.open = delimiter.close = False
        elif is_wide(before + after):
            # CommonMark wants a space after emphasis that ends in punctuation, and Chinese has no spaces.
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
    return True


def _unless_a_sign(rule: _BlockRule, state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return not _A_SIGN.match(state.src, state.bMarks[start] + state.tShift[start]) and rule(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A table drops a row's surplus cells. One that would is shown as it was written."""
    known = len(state.tokens)
    if not rules_block.table(state, start, end, silent):
        return False
    if not silent:
        written = state.getLines(start, state.line, state.blkIndent, False)
        if _letters(written) != _letters("".join(token.content for token in state.tokens[known:])):
            del state.tokens[known:]
            state.push("code_block", "code", 0).content = written
    return True


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read deeply nested blocks as a paragraph. Past its own limit on nesting, the parser would drop the text."""
    return state.level >= _DEEPEST and rules_block.paragraph(state, start, end, silent)


def _keep_list_numbers(state: StateCore) -> None:
    """A list has only a first number, so a new list begins at each item that does not count on."""
    tokens: list[Token] = []
    last: dict[int, int] = {}
    for token in state.tokens:
        if token.type == "list_item_open" and token.info:
            number = int(token.info)
            if tokens[-1].type == "list_item_close" and number != last[token.level] + 1:
                tokens += [
                    Token("ordered_list_close", "ol", -1),
                    Token("ordered_list_open", "ol", 1, {"start": number}),
                ]
            last[token.level] = number
        tokens.append(token)
    state.tokens[:] = tokens


def _show_titles(state: StateCore) -> None:
    """Keep what renderers drop as text: a link's title, and a fence's first line if it is more than a language."""
    for block in state.tokens:
        if block.type == "fence" and not _LANGUAGE.fullmatch(block.info.strip()):
            block.content = f"{block.info.strip()}\n{block.content}"
        children: list[Token] = []
        for token in block.children or ():
            if title := token.attrs.get("title"):
                children.append(Token("text", "", 0, content=f"({title}) "))
            children.append(token)
        block.children = children or block.children
