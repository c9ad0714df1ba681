"""The rules that a report is held to. They read it as the documents do, so what they check is what a reader sees."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from handrail.base.text import one_line
from handrail.reports.backing import Stated, stated_by, unbacked
from handrail.reports.citations import cited, without_citations
from handrail.reports.documents.blocks import Block, Code, Heading, Listing, Paragraph, Quote, Table, text_of
from handrail.reports.documents.reading import read
from handrail.reports.evidence import Item
from handrail.reports.figures import Figure
from handrail.workflow.kinds import ReportRules, ReportSpec

MAX_PROBLEMS = 30

_NUMBERING = re.compile(
    r"^(?:\d{1,2}(?:\.\d{1,2})*[.)、．](?!\d)|[IVX]+\. |[(（]?[一二三四五六七八九十]+[、)）]"
    r"|\d(?:\.\d)+ (?![%％万萬亿億倍]|(?i:per ?cent|thousand|[mb]illion|trillion|times)\b)) ?"
)
_ADDRESS = re.compile(r"https?://[!-~]+")


@dataclass(frozen=True)
class _Passage:
    """What a citation reaches over: a paragraph, a list item or a table's row."""

    text: str
    is_label: bool = False
    """A heading, a table's head or code, where nobody cites. Any of the report's citations covers it."""
    cells: tuple[tuple[str, str], ...] = ()
    """Of a row: each cell, and the caption, column head and row label that may hold its unit."""


def problems_of(
    title: str, text: str, items: Mapping[str, Item], spec: ReportSpec, rules: ReportRules, given: Sequence[Figure] = ()
) -> list[str]:
    """Empty if it passes. The `given` figures need no citation."""
    blocks = read(text)
    passages = [*_passages(read(f"# {title}")), *_passages(blocks)]
    shown = "\n".join(passage.text for passage in passages)
    ids = cited(f"{title}\n{text}\n{shown}")
    problems = [
        *_of_citations(ids, items, spec, rules),
        *_of_sections(blocks, spec.sections),
        *_of_wording(f"{shown}\n{text}", (*spec.avoid, *rules.forbidden)),
    ]
    if rules.figures:
        problems += _of_figures(passages, ids if spec.citations else None, items, given)
    problems = list(dict.fromkeys(problems))
    if (more := len(problems) - MAX_PROBLEMS) > 0:
        return [*problems[:MAX_PROBLEMS], f"There are {more} more problems of these kinds."]
    return problems


def _of_citations(ids: list[str], items: Mapping[str, Item], spec: ReportSpec, rules: ReportRules) -> Iterator[str]:
    if spec.citations and not ids:
        yield "It cites nothing. Cite the evidence by id, as in [E1]." if items else "It has no evidence to cite."
    for id in ids:
        if id not in items:
            yield f"[{id}] is a citation to nothing: the evidence has no such item."
        elif rules.verified_only and not items[id].verified:
            yield f"[{id}] is not verified, and only verified items may be cited."


def _of_sections(blocks: Sequence[Block], sections: Sequence[str]) -> Iterator[str]:
    filled: dict[str, bool] = {}
    within: list[tuple[int, str]] = []
    for block in blocks:
        if isinstance(block, Heading):
            name = _name(text_of(block.spans))
            within = [*(it for it in within if it[0] < block.level), (block.level, name)]
            filled.setdefault(name, False)
        elif any(passage.text.strip() for passage in _passages([block])):
            filled |= {name: True for _, name in within}
    for section in sections:
        found = [filled[name] for name in map(_name, (section, *section.split(" / "))) if name in filled]
        if not found:
            yield f'The section "{section}" is missing. It needs a heading of that name.'
        elif not any(found):
            yield f'The section "{section}" is empty.'


def _of_wording(text: str, forbidden: Iterable[str]) -> Iterator[str]:
    text = _folded(text)
    for phrase in forbidden:
        # Whole words only, in scripts that have them: "ass" is not in "assess".
        wanted = _folded(phrase)
        start, end = ("(?<![a-z0-9])" * _is_letter(wanted[:1]), "(?![a-z0-9])" * _is_letter(wanted[-1:]))
        if wanted and re.search(start + re.escape(wanted) + end, text):
            yield f'It contains "{phrase}", which is forbidden.'


def _of_figures(
    passages: list[_Passage], ids: list[str] | None, items: Mapping[str, Item], given: Sequence[Figure]
) -> Iterator[str]:
    """`ids` is None for a report that need not cite. Then any item will do."""
    stated = {id: stated_by(item.claim, item.excerpt) for id, item in items.items()}
    names = {item.source for item in items.values() if re.search(r"[./][^\W\d]", item.source)}
    sources = sorted(names, key=len, reverse=True)

    @cache
    def known_from(*cited: str) -> Stated:
        return Stated([*given, *(figure for id in cited for figure in stated.get(id, ()))])

    for passage in passages:
        known = known_from(*(items if ids is None else ids if passage.is_label else cited(passage.text)))
        for text, around in passage.cells or [(passage.text, passage.text)]:
            text = without_citations(text)
            for source in sources:
                text = text.replace(source, " ")
            for figure in unbacked(_ADDRESS.sub(" ", text), known, around):
                if other := known.differing(figure):
                    fault = f"differs in sign or unit from the evidence, which has {_as_stated(other)}"
                else:
                    fault = "is in no item of the evidence" if ids is None else "is in no item that is cited with it"
                yield f'The figure {one_line(figure.text, 40)} {fault}: "{one_line(passage.text, 120)}"'


def _as_stated(figure: Figure) -> str:
    text = one_line(figure.text, 40)
    words = {"fall": "a fall of ", "plus": "a rise of ", "minus": "minus "}
    return text if re.search("[-−+]", text[:4]) else words.get(figure.sign, "") + text


def _passages(blocks: Iterable[Block]) -> Iterator[_Passage]:
    for above, block in pairwise([None, *blocks]):
        match block:
            case Heading():
                yield _Passage(_NUMBERING.sub("", text_of(block.spans)), is_label=True)
            case Paragraph():
                yield _Passage("\n".join(_unnumbered(line) for line in text_of(block.spans).splitlines()))
            case Code():
                yield _Passage(block.text, is_label=True)
            case Quote():
                yield from _passages(block.blocks)
            case Listing():
                yield from _passages(inner for item in block.items for inner in item)
            case Table():
                head, *rows = ([text_of(cell) for cell in row] for row in block.rows)
                caption = text_of(above.spans) if isinstance(above, Heading | Paragraph) else ""
                yield _Passage(" | ".join(head), is_label=True)
                for number, row in enumerate(rows, 1):
                    first = int(row[0] == str(number))
                    around = (
                        " ; ".join([caption, head[0], *row[: first + 1], name, cell])
                        for name, cell in zip(head, row, strict=False)
                    )
                    cells = tuple(zip((f"| {cell} |" for cell in row), around, strict=False))
                    yield _Passage(" | ".join(row[first:]), cells=cells[first:])


def _unnumbered(line: str) -> str:
    """Lists that Markdown does not take for lists, such as `1、` and `**2. Prices**`."""
    return re.sub(r"^[(（]?\d{1,2}[.)）、．](?!\d)", "", line)


def _name(heading: str) -> str:
    return re.sub(r"[\W_]", "", _folded(_NUMBERING.sub("", without_citations(heading).strip()))) or heading


def _folded(text: str) -> str:
    visible = "".join(sign for sign in unicodedata.normalize("NFKC", text) if unicodedata.category(sign) != "Cf")
    return " ".join(visible.replace("’", "'").casefold().split())


def _is_letter(sign: str) -> bool:
    return sign.isascii() and sign.isalnum()
