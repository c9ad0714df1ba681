"""Finding the steps of a Markdown procedure. A step is a range of lines, so whatever is in none is left for the body.

Stages run one after another, and none can be left out. So where a file has two series, which may well be alternatives,
or a list that nothing marks as steps, the answer is that it has no clear steps.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_NUMERALS = "零一二三四五六七八九十"
_NUMBER = rf"(\d{{1,4}}|[{_NUMERALS}])"
_LABEL = re.compile(
    rf"\W{{0,9}}(?:(?:step|phase|stage|步骤|阶段) ?{_NUMBER}|第 ?{_NUMBER} ?(?:步|阶段))(?!\.?\d)\W*", re.IGNORECASE
)
_BARE = re.compile(rf"\W{{0,9}}{_NUMBER}[.):、）](?!\d)\W*")
_CUE = re.compile(
    r"\b(steps|process|procedure|workflow|instructions|sequence|checklist|your task|in order|do the following)\b"
    r"|步骤|流程",
    re.IGNORECASE,
)
_NOT_STEPS = re.compile(
    r"\b(rules|principles|examples?|options|tips|notes|guidelines|practices|mistakes|pitfalls|patterns|faq|contents"
    r"|prerequisites|troubleshooting|references|one of|next steps)\b|原则|规则|示例|注意|目录",
    re.IGNORECASE,
)
_MARKER = re.compile(r" *(?:\d+[.)]|[-+*])(?:[ \t]|$)")
_SPACES = "\u00a0\u202f\u3000"
_OPENING = re.compile(rf"[ \t{_SPACES}]*(?:(?:#{{1,6}}|\d+[.)]|[-+*])[ \t{_SPACES}]+)?")
_WORDS = ("text", "code_inline", "softbreak", "hardbreak")
_MAX_DEPTH = 20
_PARAGRAPH = 7
"""The level of a paragraph that opens with `Step 1`: below every heading."""


@dataclass(frozen=True)
class ProcedureStep:
    title: str
    """The step's title, without markup or its number."""
    goal: str
    instructions: str
    start: int
    end: int


@dataclass(frozen=True)
class _Block:
    node: SyntaxTreeNode
    text: str
    level: int
    """0 for a block that starts no section."""
    under: "_Block | None"
    """The heading of its section."""

    @property
    def start(self) -> int:
        return _span(self.node)[0]


class ProcedureOutline:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        parser = MarkdownIt().enable("table")
        # Each `[` is read once for every level of nesting that is allowed. Lists need many levels, and links few.
        parser.core.ruler.before("inline", "shallow", lambda state: state.md.options.update(maxNesting=4))
        tokens = parser.parse("\n".join(map(_plain_spaces, lines)))
        for token in tokens:
            # The parser does not limit the depth of emphasis, and the tree is built by recursion.
            if max(accumulate(child.nesting for child in token.children or ()), default=0) > _MAX_DEPTH:
                token.children = [child for child in token.children or () if not child.nesting]
        self.tree = SyntaxTreeNode(tokens)
        self._blocks = list(_blocks(self.tree))
        self._title = next((block for block in self._blocks if block.level), None)

    def summary(self) -> str:
        """The first paragraph if it comes before any section, else the first heading."""
        for block in self._blocks:
            if block.node.type == "paragraph" and not block.level and self._is_at_top(block):
                return block.text
        return self._title.text if self._title else ""

    def steps(self) -> list[ProcedureStep]:
        """The procedure's steps in order: two or more, or none."""
        for series in (self._numbered(_LABEL), self._numbered(_BARE), self._subsections()):
            if series:
                return self._sections(series[0]) if len(series) == 1 else []
        return self._listed()

    def _numbered(self, pattern: re.Pattern[str]) -> list[list[_Block]]:
        """The series of numbered headings at the highest level that has any."""
        for level in range(1, _PARAGRAPH + (pattern is _LABEL)):
            series: list[list[_Block]] = []
            previous = None
            for block in self._blocks:
                if block.level == level and (found := pattern.match(block.text)) and self._may_be_step(block, pattern):
                    digits = found[found.lastindex or 1]
                    number = _NUMERALS.index(digits) if digits in _NUMERALS else int(digits)
                    if previous is None or number < previous or number == previous <= 1:
                        series.append([])
                    series[-1].append(block)
                    previous = number
            if any(len(blocks) > 1 for blocks in series):
                return series
        return []

    def _may_be_step(self, block: _Block, pattern: re.Pattern[str]) -> bool:
        if pattern is _LABEL and self._is_at_top(block):
            return True
        return not (block.under and _NOT_STEPS.search(block.under.text))

    def _subsections(self) -> list[list[_Block]]:
        series: dict[int, list[_Block]] = {}
        for block in self._blocks:
            if block.level and block.under and _is_steps(block.under):
                series.setdefault(block.under.start, []).append(block)
        return [blocks for blocks in series.values() if len(blocks) > 1]

    def _sections(self, heads: list[_Block]) -> list[ProcedureStep]:
        steps = []
        places = {block.start: index for index, block in enumerate(self._blocks)}
        for head in heads:
            later = (self._blocks[index] for index in range(places[head.start] + 1, len(self._blocks)))
            end = next((block.start for block in later if 0 < block.level <= head.level), len(self._lines))
            label = _LABEL.match(head.text) or _BARE.match(head.text)
            title = head.text[label.end() :] if label else head.text
            rest = _joined(self._lines[_span(head.node)[1] : end])
            steps.append(ProcedureStep(title or head.text, head.node.children[0].content, rest, head.start, end))
        return steps

    def _listed(self) -> list[ProcedureStep]:
        """The steps of the one list that is introduced as steps, or else of the one right under the title."""
        introduced: list[list[ProcedureStep]] = []
        on_top: list[list[ProcedureStep]] = []
        for index, block in enumerate(self._blocks):
            is_numbered = block.node.type == "ordered_list" and int(block.node.attrs.get("start", 1)) <= 1
            if not (is_numbered or (block.node.type == "bullet_list" and block.under and _is_steps(block.under))):
                continue
            before = self._blocks[index - 1] if index else block
            lead = before.text if before.node.type == "paragraph" and before.text.endswith((":", "：")) else ""
            words = f"{'' if self._is_at_top(block) or not block.under else block.under.text}\n{lead}"
            if not _NOT_STEPS.search(words) and len(steps := self._items(index)) > 1:
                if _CUE.search(words) or (block.under and _is_steps(block.under)):
                    introduced.append(steps)
                elif self._is_at_top(block):
                    on_top.append(steps)
        lists = introduced or on_top
        return lists[0] if len(lists) == 1 else []

    def _items(self, index: int) -> list[ProcedureStep]:
        """Code that is not indented ends a list for Markdown. For its author, the list goes on with the next number."""
        items = list(self._blocks[index].node.children)
        end = _span(self._blocks[index].node)[1]
        for later in range(index + 1, len(self._blocks)):
            block = self._blocks[later]
            if block.node.type == "ordered_list" and int(block.node.attrs.get("start", 1)) > 1:
                items += block.node.children
                end = _span(block.node)[1]
            elif block.level or block.node.type in ("ordered_list", self._blocks[index].node.type):
                break
            elif block.node.type == "fence" and _span(self._blocks[later - 1].node)[1] == end:
                end = _span(block.node)[1]
        bounds = pairwise([*(_span(item)[0] for item in items), end])
        return [self._item(item, start, stop) for item, (start, stop) in zip(items, bounds, strict=True)]

    def _item(self, item: SyntaxTreeNode, start: int, end: int) -> ProcedureStep:
        marker = _MARKER.match(_plain_spaces(self._lines[start]))
        width, own = marker.end() if marker else 0, _span(item)[1]
        lines = [self._lines[start][width:]]
        lines += [re.sub(rf"^([ {_SPACES}]{{1,{width or 1}}}|\t)", "", line) for line in self._lines[start + 1 : own]]
        lines += self._lines[own:end]
        if not item.children or item.children[0].type != "paragraph":
            return ProcedureStep("", "", _joined(lines), start, end)
        inline, length = item.children[0].children[0], _span(item.children[0])[1] - start
        opening = next((child for child in inline.children if _words(child)), inline)
        title = _words(opening if opening.type == "strong" else inline)
        return ProcedureStep(title, _joined(lines[:length]), _joined(lines[length:]), start, end)

    def _is_at_top(self, block: _Block) -> bool:
        return block.under is None or (block.under is self._title and block.under.level == 1)


def _plain_spaces(line: str) -> str:
    """Pasted text has no-break or wide spaces in its indents and after its markers, where Markdown wants plain ones."""
    return _OPENING.sub(lambda found: re.sub(f"[{_SPACES}]", " ", found[0]), line, count=1)


def _blocks(tree: SyntaxTreeNode) -> Iterator[_Block]:
    open_: list[_Block] = []
    for node in tree.children:
        text = _words(node) if node.type in ("heading", "paragraph") else ""
        level = int(node.tag[1]) if node.type == "heading" else _PARAGRAPH if _LABEL.match(text) else 0
        while level and open_ and open_[-1].level >= level:
            open_.pop()
        yield (block := _Block(node, text, level, open_[-1] if open_ else None))
        if level:
            open_.append(block)


def _is_steps(heading: _Block) -> bool:
    return heading.text.casefold().rstrip(":：") in ("steps", "the steps", "步骤")


def _words(node: SyntaxTreeNode) -> str:
    parts = (" " if it.type.endswith("break") else it.content for it in node.walk() if it.type in _WORDS)
    return " ".join("".join(parts).split())


def _span(node: SyntaxTreeNode) -> tuple[int, int]:
    assert node.map is not None
    return node.map


def _joined(lines: list[str]) -> str:
    """The lines as text, less the blank ones around them. The first keeps its indent, which may make it code."""
    first = next((index for index, line in enumerate(lines) if line.strip()), len(lines))
    return "\n".join(lines[first:]).rstrip()
