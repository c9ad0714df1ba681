"""The rules that a report is held to. They read it as the documents do, so what they check is what a reader sees."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from handrail.base.text import one_line
from handrail.reports.documents.blocks import Block, Code, Heading, ListBlock, Paragraph, Quote, TableBlock, text_of
from handrail.reports.documents.parsing import read
from handrail.reports.evidence import EvidenceItem, cited, without_citations
from handrail.reports.figure_matching import FindingFigures, StatedFigures, stated_by, stated_in, unbacked
from handrail.reports.figures import PERIOD, Figure
from handrail.reports.run_reports import before, reports_of
from handrail.run.reads import reads_of
from handrail.run.state import Run, Visit
from handrail.workflow.expressions import spelled
from handrail.workflow.kinds import HumanStage, ReportRules, ReportSpec, ReportStage, ReviewStage

MAX_PROBLEMS = 30

_NUMBERING = re.compile(
    r"^(?:\d{1,2}(?:\.\d{1,2})*[.)、．](?!\d)|[IVX]+\. |[(（]?[一二三四五六七八九十]+[、)）]"
    r"|\d(?:\.\d)+ (?![%％万萬亿億倍]|(?i:per ?cent|thousand|[mb]illion|trillion|times)\b)) ?"
)
_ADDRESS = re.compile(r"https?://[!-~]+")
_SOURCE_LINE = re.compile(r"\W*(?:(?:data )?sources?\b|(?:资料|数据)?来源|出处|$)", re.IGNORECASE)
_ADVICE = re.compile(r"next steps?|recommend|action (?:items|plan)|^actions$|下一步|建议|行动计划", re.IGNORECASE)
_DEADLINE = re.compile(
    r"\b(?:within|in|after|every|next) \d+(?:[-–]\d+)? (?:working |business )?(?:hour|day|week|month)s?\b"
    r"|\d+ ?个?(?:小时|天|工作日|周|月)[之以]?[内后]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Passage:
    """What a citation reaches over: a paragraph, a list item or a table's row."""

    text: str
    is_label: bool = False
    """A heading, a table's head or code; or uncited advice, a question or a lead-in. Any cited item covers it."""
    is_advice: bool = False
    """Under a heading such as "Next steps", where a deadline is the writer's proposal and has no source."""
    sources: tuple[str, ...] = ()
    """For a table's row: the ids that are cited for the whole table."""
    cells: tuple[tuple[str, str], ...] = ()
    """For a table's row: each cell, with the caption, column head and row label that may hold its unit."""


def problems_of(
    title: str,
    text: str,
    items: Mapping[str, EvidenceItem],
    spec: ReportSpec,
    rules: ReportRules,
    given: Sequence[Figure] = (),
    programs: Collection[str] = (),
) -> list[str]:
    """A report's faults. The `given` figures need no citation. `programs` are stages whose items no model wrote."""
    blocks = read(text)
    passages = [*_passages(read(f"# {title}")), *_in_sections(blocks)]
    shown = "\n".join(passage.text for passage in passages)
    ids = cited(f"{title}\n{text}\n{shown}")
    problems = [
        *_of_citations(ids, items, spec, rules),
        *_of_sections(blocks, spec.sections),
        *_of_wording(f"{shown}\n{text}", (*spec.avoid, *rules.forbidden)),
    ]
    if rules.figures:
        problems += _of_figures(passages, ids if spec.citations else None, items, given, programs)
    problems = list(dict.fromkeys(problems))
    if (more := len(problems) - MAX_PROBLEMS) > 0:
        return [*problems[:MAX_PROBLEMS], f"There are {more} more problems of these kinds."]
    return problems


def _of_citations(
    ids: list[str], items: Mapping[str, EvidenceItem], spec: ReportSpec, rules: ReportRules
) -> Iterator[str]:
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
    passages: list[_Passage],
    ids: list[str] | None,
    items: Mapping[str, EvidenceItem],
    given: Sequence[Figure],
    programs: Collection[str],
) -> Iterator[str]:
    """`ids` is None for a report that need not cite. Then any item will do."""
    findings = {
        id: FindingFigures(item.claim, item.excerpt if item.verified else f"{item.claim}\n{item.excerpt}")
        for id, item in items.items()
        if item.verified or item.stage in programs
    }
    names = {item.source for item in items.values() if re.search(r"[./][^\W\d]", item.source)}
    sources = sorted(names, key=len, reverse=True)

    @cache
    def known_from(*cited: str) -> StatedFigures:
        return StatedFigures([*given, *stated_by([findings[id] for id in cited if id in findings])])

    @cache
    def worded_in(id: str) -> StatedFigures:
        return StatedFigures(stated_in(f"{items[id].claim}\n{items[id].excerpt}") if id in items else ())

    for passage in passages:
        beside = list(items) if ids is None else ids if passage.is_label else [*cited(passage.text), *passage.sources]
        known = known_from(*beside)
        for text, around in passage.cells or [(passage.text, passage.text)]:
            text = without_citations(_DEADLINE.sub(" ", text) if passage.is_advice else text)
            for source in sources:
                text = text.replace(source, " ")
            for figure in unbacked(_ADDRESS.sub(" ", text), known, around):
                if other := known.differing(figure):
                    fault = f"differs in sign or unit from the evidence, which has {_as_stated(other)}"
                elif id := next((id for id in beside if worded_in(id).backs(figure)), None):
                    why = f"only the claim of {id} has it" if id in findings else f"{id} is not verified"
                    fault = f"is in no verified excerpt ({why})"
                else:
                    fault = "is in no item of the evidence" if ids is None else "is in no item that is cited with it"
                yield f'The figure {one_line(figure.text, 40)} {fault}: "{one_line(passage.text, 120)}"'


def _as_stated(figure: Figure) -> str:
    text = one_line(figure.text, 40)
    words = {"fall": "a fall of ", "plus": "a rise of ", "minus": "minus "}
    return text if re.search("[-−+]", text[:4]) else words.get(figure.sign, "") + text


def _in_sections(blocks: Sequence[Block]) -> Iterator[_Passage]:
    starts = [0, *(at for at, block in enumerate(blocks) if at and isinstance(block, Heading))]
    advice: int | None = None  # The level of the heading that began it.
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        section = blocks[start:end]
        if section and isinstance(heading := section[0], Heading) and (advice is None or heading.level <= advice):
            advice = heading.level if _ADVICE.search(text_of(heading.spans)) else None
        for passage in _passages(section):
            asserts = advice is None and not passage.text.rstrip().endswith(tuple("?？:："))
            is_label = passage.is_label or not (asserts or cited(passage.text) or passage.sources)
            yield replace(passage, is_label=is_label, is_advice=advice is not None)


def _passages(blocks: Sequence[Block]) -> Iterator[_Passage]:
    for above, block, below in zip([None, *blocks], blocks, [*blocks[1:], None], strict=False):
        match block:
            case Heading():
                yield _Passage(_NUMBERING.sub("", text_of(block.spans)), is_label=True)
            case Paragraph():
                yield _Passage("\n".join(_unnumbered(line) for line in text_of(block.spans).splitlines()))
            case Code():
                yield _Passage(block.text, is_label=True)
            case Quote():
                yield from _passages(block.blocks)
            case ListBlock():
                yield from _passages([inner for item in block.items for inner in item])
            case TableBlock():
                caption = text_of(above.spans) if isinstance(above, Heading | Paragraph) else ""
                yield from _rows(block, caption, text_of(below.spans) if isinstance(below, Paragraph) else "")


def _rows(table: TableBlock, caption: str, below: str) -> Iterator[_Passage]:
    head, *rows = ([text_of(cell) for cell in row] for row in table.rows)
    # With no blank line before it, Markdown takes the source line for a row.
    notes = [below, *(row[0] for row in rows[-1:] if not any(row[1:]))]
    notes = [note for note in notes if _SOURCE_LINE.match(without_citations(note))]
    notes += [caption] * without_citations(caption).rstrip().endswith((":", "："))
    sources = tuple(cited(" ".join(notes)))
    yield _Passage(" | ".join(head), is_label=True)
    for number, row in enumerate(rows, 1):
        first = int(row[0] == str(number))
        cells = [
            (f"| {_as_period(name)}{cell} |", " ; ".join([caption, head[0], *row[: first + 1], name, cell]))
            for name, cell in zip(head, row, strict=False)
        ]
        yield _Passage(" | ".join(row[first:]), sources=sources, cells=tuple(cells[first:]))


def _as_period(head: str) -> str:
    """The word to read before a column's cells: under the head `Week`, 42 is week 42."""
    return "week " if re.fullmatch(f"{PERIOD}|周次?", head, re.IGNORECASE) else ""


def _unnumbered(line: str) -> str:
    """The line without a list number that Markdown does not recognise, such as `1、` or `**2. Prices**`."""
    return re.sub(r"^[(（]?\d{1,2}[.)）、．](?!\d)", "", line)


def _name(heading: str) -> str:
    return re.sub(r"[\W_]", "", _folded(_NUMBERING.sub("", without_citations(heading).strip()))) or heading


def _folded(text: str) -> str:
    visible = "".join(sign for sign in unicodedata.normalize("NFKC", text) if unicodedata.category(sign) != "Cf")
    return " ".join(visible.replace("’", "'").casefold().split())


def given_to(run: Run, writing: Visit) -> list[Figure]:
    """The figures that a report may state without citing: what the user gave as fact.

    Feedback, a check's complaints and earlier drafts are about the report, and often quote the figure that is wrong.
    """
    stage, (task, inputs) = writing.stage, run.request(writing.scope)
    assert isinstance(stage, ReportStage)
    sourced = [(spelled(("input", name)), it) for name, it in {"task": task, **inputs}.items()]
    if not stage.spec.citations:
        sourced += [(stage.with_[name], it) for name, it in writing.values.items()]
    facts = [it for source, it in sourced if _is_material(run, writing.scope, source)]
    return [*_figures([facts, stage.spec.sections, stage.spec.audience]), *_answered(run, writing)]


def _is_material(run: Run, scope: str, source: str) -> bool:
    """Whether an expression reads facts, and no verdict or draft. A person's answers are left to `_answered`."""
    for flow, *reference in reads_of(run, scope, [source]):
        match reference:
            case ["steps"] | ["system"] | ["system", "last_error"]:
                return False
            case ["steps", str(name), *_]:
                stage = run.definition(str(flow)).workflow.stage(name)
                if isinstance(stage, ReviewStage | HumanStage):
                    return False
                if any(it.stage == name and it.draft for it in reports_of(run)):
                    return False
    return True


def _answered(run: Run, writing: Visit) -> Iterator[Figure]:
    """The figures in each form's latest answer, less those that only a draft had: it may be objecting to them."""
    answers: dict[str, list[Figure]] = {}
    drafted: list[Figure] = []
    for done in [*before(run, writing, "human", "report")][::-1]:
        output, known = done.report.output, StatedFigures(it for figures in answers.values() for it in figures)
        if done.visit.stage.kind == "report":
            drafted += [it for it in _figures([output.get("title"), output.get("text")]) if not known.alike(it)]
        else:
            echo, numbers = StatedFigures(drafted), [it for it in output.values() if isinstance(it, int | float)]
            answers[done.visit.place] = [*_figures(numbers), *(it for it in _figures(output) if not echo.alike(it))]
    return (figure for figures in answers.values() for figure in figures)


def _figures(data: Any) -> Iterator[Figure]:
    if isinstance(data, Mapping | list | tuple):
        for inner in data.values() if isinstance(data, Mapping) else data:
            yield from _figures(inner)
    else:
        yield from stated_in(str(data))


def _is_letter(sign: str) -> bool:
    return sign.isascii() and sign.isalnum()
