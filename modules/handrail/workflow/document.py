"""From the text of a file to its frontmatter and body, with the line of every value.

Every scalar stays text, as typed, and the schema converts it. The tree is built from the parser's events, so that
aliases and deep nesting are refused before they cost anything.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import yaml
from frontmatter.default_handlers import SafeLoader, YAMLHandler

from handrail.workflow.fields import plain_data
from handrail.workflow.hints import code
from handrail.workflow.parts import Unquoted
from handrail.workflow.problems import Findings, Place, Unreadable, label

MAX_DEPTH = 32
MAX_VALUES = 100_000
MAX_REPAIRS = 10

_PROSE = {"description", "goal", "instructions", "review_prompt", "end_conditions", "when", "name", "prompt"}
_FREE_TEXT = _PROSE | {"checks", "run", "if", "default", "condition", "until", "for_each", "confirm", "idempotency_key"}
_CUT_BY_COMMENT = re.compile(r"[ \t]+#[^\s#]| # \d")
_ONE_VALUE = re.compile(r"(?P<lead> *(?:- +)?[\w-]+: +| *- +)(?P<value>\S.*)")
LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_SLIPS = {
    r"^ *-?\t": "The line is indented with a tab. Use spaces.",
    r"^ *-?[\xa0\u2000-\u200b\u3000]|^[ \w-]+:[\xa0\u3000]": "The line has a special space. Retype its spaces.",
    r"^[ \w-]+：": "The key ends in a full-width colon (：). Use `: `.",
    r"^[ \w-]+:[^\s/]": "Put a space after the colon.",
    r"^ *[–—•]": "A list item starts with `- `, a plain hyphen.",
    r"^```": "This line is a Markdown code fence. Remove it, and the one that closes it.",
    r"^(<{7}|={7}|>{7})": "This is the marker of a merge conflict. Resolve the conflict.",
}


class Fences(YAMLHandler):
    # The stock pattern also takes the blank lines after a fence, which would shift every line number.
    FM_BOUNDARY = re.compile(r"^-{3,}[^\S\n]*$", re.MULTILINE)


def read_document(text: str, findings: Findings, example: str = "name: fix-bug") -> tuple[dict[str, Any], str]:
    """The frontmatter and the body. Raises Unreadable when there is no frontmatter to check."""
    fences, fenced = Fences(), text.lstrip()
    first = text.count("\n", 0, len(text) - len(fenced)) + 1
    if not fences.detect(fenced):
        raise Unreadable(
            f"The file {'does not start with frontmatter' if fenced else 'is empty'}. Its first line must be `---`, "
            "followed by `name`, `description`, `entry`, `stages` and another `---`.",
            first if fenced else 1,
        )
    try:
        head, body = fences.split(fenced)
    except ValueError:
        raise Unreadable("The frontmatter is never closed. Add a line with only `---` after it.", first) from None
    tree = _parse(LINE_BREAK.split("\n" * (first - 1) + head), findings)
    if not isinstance(tree.root, dict):
        raise Unreadable(f"The frontmatter must be `key: value` lines, such as `{example}`.", first)
    findings.lines = {**tree.lines, (): first}
    stages = tree.root.get("stages")
    for index, stage in enumerate(stages if isinstance(stages, list) else ()):
        if isinstance(stage, dict) and isinstance(stage.get("id"), str):
            findings.stage_ids[index] = str(stage["id"])
    for place, message, line in tree.faults:
        findings.error(place, message, line)
    return tree.root, re.sub(r"\A\s*\n", "", body).rstrip()


def read_yaml(text: str, findings: Findings) -> Any:
    """A file that is YAML throughout, by the same rules."""
    tree = _parse(LINE_BREAK.split(text), findings)
    findings.lines = tree.lines
    for place, message, line in tree.faults:
        findings.error(place, message, line)
    return tree.root


def lost_to_comment(line: str, value: str) -> str | None:
    """The rest of the line, if YAML took it for a comment though it looks like a part of the unquoted value."""
    rest = line.rpartition(f" {value}")[2] if value and f" {value}" in line else ""
    return rest if _CUT_BY_COMMENT.match(rest) else None


def read_json(text: str) -> Any:
    """The data in a JSON text. Raises Unreadable if it is broken, or repeats a key, which would hide a value."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise Unreadable(f"The key {code(repeated[0])} is given twice in one object. Keep one.")
        return dict(pairs)

    try:
        return plain_data(json.loads(text, object_pairs_hook=mapping))
    except json.JSONDecodeError as error:
        remedy = "JSON has straight double quotes, no comments and no comma after the last item."
        raise Unreadable(f"The JSON is broken ({error.msg}). {remedy}", error.lineno) from None
    except (ValueError, RecursionError):
        raise Unreadable(f"The JSON must hold finite numbers and whole characters, at most {MAX_DEPTH} deep.") from None


class _Tree:
    """Dicts, lists and text. A value that YAML would misread is kept as well as can be, and noted in `faults`."""

    def __init__(self, source: list[str]) -> None:
        self.lines: dict[Place, int] = {}
        self.faults: list[tuple[Place, str, int]] = []
        self.root: Any = None
        self._source = source
        self._events: Iterator[Any] = yaml.parse("\n".join(source), Loader=SafeLoader)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                if self.root is not None:
                    raise Unreadable("A second YAML document starts here. Remove its marker.", _line(event))
                self.root = self._value(event, ())

    def _value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, _line(event))
        if len(place) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            limits = f"{MAX_VALUES:,} values, nested at most {MAX_DEPTH} deep"
            raise Unreadable(f"The frontmatter is past its limit of {limits}. Simplify it.", _line(event))
        if event.anchor or event.tag:
            complaint = "starts with `*`, `&` or `!`, but YAML aliases, anchors and tags are not allowed"
            self._fault(place, f"{complaint}. Write the value out, in quotes if that sign is part of it.", event)
        if isinstance(event, yaml.AliasEvent):
            return None
        if isinstance(event, yaml.ScalarEvent):
            return self._scalar(event, place)
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._value(item, (*place, index)) for index, item in enumerate(self._children())]
        return self._mapping(place, is_inline=event.flow_style)

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, place: Place, is_inline: bool) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise yaml.MarkedYAMLError(problem="a key must be plain text", problem_mark=event.start_mark)
            key, here = event.value, (*place, event.value)
            if key in mapping:
                self._fault(here, f"is given twice, here and on line {self.lines[here]}. Keep one.", event)
            self.lines.setdefault(here, _line(event))
            value = self._value(next(self._events), here)
            if is_inline and mapping and value == "" and not self._after(event).lstrip().startswith(":"):
                self._fault((*place, [*mapping][-1]), "is cut short at a comma. Put the value in quotes.", event)
            else:
                mapping.setdefault(key, value)
        return mapping

    def _scalar(self, event: Any, place: Place) -> str:
        if re.search("[\0\ud800-\udfff]", event.value):
            self._fault(place, "has an escape that is no character. Use single quotes to keep a backslash.", event)
            return "?"
        if event.style:
            return str(event.value)
        key = next((step for step in reversed(place) if isinstance(step, str)), None)
        if key in _FREE_TEXT and _CUT_BY_COMMENT.match(rest := self._after(event)):
            remedy = "Put the value in quotes or, if that is a comment, put two spaces before the `#` and one after."
            self._fault(place, f"would lose {code(rest)}, which YAML takes for a comment. {remedy}", event)
            return str(event.value + rest)
        return Unquoted(event.value)

    def _after(self, event: Any) -> str:
        mark = event.end_mark
        return self._source[mark.line][mark.column : mark.column + 200] if mark.line < len(self._source) else ""

    def _fault(self, place: Place, complaint: str, event: Any) -> None:
        self.faults.append((place, f"{label(place)} {complaint}", _line(event)))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _parse(source: list[str], findings: Findings) -> _Tree:
    """A value that only lacks its quotes is reported and then read as if it had them, so it hides no other problem."""
    outcome = _attempt(source)
    for _ in range(MAX_REPAIRS):
        if isinstance(outcome, _Tree):
            break
        index = _marks(outcome, source)[-1]
        match = _ONE_VALUE.fullmatch(source[index])
        if not match or re.fullmatch(r"[>|][+-]?|[\[{][^\]}]*|\"[^\"]*|'[^']*", match["value"].rstrip()):
            break
        quoted = match["lead"] + json.dumps(match["value"].rstrip(), ensure_ascii=False)
        repaired = [*source[:index], quoted, *source[index + 1 :]]
        retry = _attempt(repaired)
        if not isinstance(retry, _Tree) and _marks(retry, repaired)[-1] <= index:
            break
        if re.fullmatch(r"\[[^\[\]]*\]\s*", match["value"]):
            remedy = 'Put each item in quotes, as in ["*.py"], or the whole value if it is not a list.'
            repaired[index] = match["lead"] + "[]"
            retry = _attempt(repaired)
        else:
            remedy = f"Put it in quotes: {code(quoted)}" if len(quoted.strip()) <= 60 else "Put it in quotes."
        findings.error((), f"YAML can't read the value {code(match['value'])} as it stands. {remedy}", index + 1)
        source, outcome = repaired, retry
    if isinstance(outcome, _Tree):
        return outcome
    raise _explain(outcome, source)


def _attempt(source: list[str]) -> _Tree | yaml.MarkedYAMLError:
    try:
        return _Tree(source)
    except yaml.MarkedYAMLError as error:
        return error
    except yaml.reader.ReaderError:
        found = yaml.reader.Reader.NON_PRINTABLE.search
        line = next((number for number, text in enumerate(source, 1) if found(text)), 1)
        raise Unreadable("This line has an invisible control character. Retype the line.", line) from None


def _marks(error: yaml.MarkedYAMLError, source: list[str]) -> list[int]:
    """The indexes of the line where the faulty construct began, if known, and of the one where YAML gave up."""
    return [min(mark.line, len(source) - 1) for mark in (error.context_mark, error.problem_mark) if mark]


def _explain(error: yaml.MarkedYAMLError, source: list[str]) -> Unreadable:
    marks = _marks(error, source)
    began, gave_up = marks[0], marks[-1]
    for index in (gave_up, began, max(gave_up - 1, 0)):
        for pattern, remedy in _SLIPS.items():
            if re.match(pattern, source[index]):
                return Unreadable(f"The YAML is broken. {remedy}", index + 1)
    if re.search("flow|quoted", error.context or ""):
        remedy = "Close the bracket or quote that opens on this line, and put values that hold `: ` or `,` in quotes."
        return Unreadable(f"The YAML is broken ({error.problem}). {remedy}", began + 1)
    remedy = "Line it up with the keys beside it, and put a value that holds `: ` in quotes."
    line = began if "simple key" in (error.context or "") else gave_up
    return Unreadable(f"The YAML is broken ({error.problem}). {remedy}", line + 1)
