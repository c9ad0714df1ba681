"""Writing an editor's changes into a file's text. The result is read back, so an edit is made exactly or refused.

A round trip through a YAML library tidies indentation, wrapping and spacing all over a file. So the text is rebuilt
here from slices of itself, and only what differs is printed.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import yaml
from frontmatter.default_handlers import SafeLoader

from handrail.authoring.editor.comparison import counterparts, same
from handrail.authoring.editor.form_data import Form, Written, as_read, frontmatter_of, has_nodes, written_form
from handrail.authoring.editor.yaml_printing import after_dash, after_key, as_lines, inline
from handrail.base.errors import UsageError
from handrail.base.text import LINE_END, with_line_ends_of
from handrail.workflow.document import LINE_BREAK, Fences
from handrail.workflow.fields import plain_data
from handrail.workflow.parts import Part, Unquoted, as_json
from handrail.workflow.schema import Workflow

_COMMENT = re.compile(r"[ \t]*#.*")
_GAP = re.compile(r"(?:\s|#.*)*")
_AS_IT_IS = object()

_BODY = re.compile(r"(\s*\n|)(.*\S|)(\s*)", re.DOTALL)
"""The blank lines before a body, its text, and the space after it."""


@dataclass
class _Node:
    value: Any
    start: int
    """A block that has lines of its own starts where the line above ends, so the comments on top are part of it."""
    end: int
    style: str
    """`block` or `flow`; for text, its quote or block sign."""
    entries: list["_Entry"] = field(default_factory=list)


@dataclass
class _Entry:
    key: str | None
    lead: str
    """The text since the entry before: line breaks, comments, indentation or a comma."""
    start: int
    opened: int
    """The offset just past its colon or dash."""
    node: _Node
    stop: int
    """In a block, the end of its last line."""


_Pair = tuple[_Entry | None, str | None, Any, Form]
"""An entry of the changed collection: what it was, its key, and what it is to be."""


class Splicer:
    """Edits YAML that `read_document` has passed, and that begins with a line break.

    A block of text swallows comments and blank lines that come to stand under it. `guard_blocks` prevents that.
    """

    def __init__(self, text: str, *, guard_blocks: bool = False) -> None:
        self._text, self._guard_blocks = text, guard_blocks
        lines = LINE_BREAK.split(text)
        self._lines = [0, *accumulate(len(line) + 1 for line in lines)]
        self._root = self._read(yaml.compose("\n".join(lines), Loader=SafeLoader), 0)

    def changed_to(self, new: Any, form: Form) -> str:
        root = self._root
        text = self._changed(root, new, form)
        if text is None:
            text = "\n" * (root.style == "block") + as_lines(form.short(new))
        return self._text[: root.start] + text + self._lead(self._text[root.end :], 0)

    def comments_under(self, key: str) -> list[str]:
        return [it for entry in self._root.entries if entry.key == key for it in self._comments(entry)]

    def _at(self, mark: Any) -> int:
        return min(self._lines[mark.line] + int(mark.column), len(self._text))

    def _line_end(self, at: int) -> int:
        return found if (found := self._text.find("\n", at)) >= 0 else len(self._text)

    def _past_gap(self, at: int) -> int:
        return gap.end() if (gap := _GAP.match(self._text, at)) else at

    def _read(self, node: Any, opened: int) -> _Node:
        text, start, end = self._text, self._at(node.start_mark), self._at(node.end_mark)
        if isinstance(node, yaml.ScalarNode):
            if node.style in ("|", ">"):
                keeps_blank_lines = "+" in text[start : start + 3]
                end = end - 1 if keeps_blank_lines else self._line_end(start + len(text[start:end].rstrip(" \t\n")))
            return _Node(node.value if node.style else Unquoted(node.value), start, end, node.style or "")
        is_block, is_mapping = not node.flow_style, isinstance(node, yaml.MappingNode)
        at = start = min(start, self._line_end(opened)) if is_block else start
        entries: list[_Entry] = []
        for item in node.value:
            key, value = item if is_mapping else (None, item)
            first = self._past_gap(at) if is_block else self._at((key or value).start_mark)
            colon = self._past_gap(self._at(key.end_mark)) + 1 if key else first + is_block
            child = self._read(value, colon)
            stop = self._line_end(child.end) if is_block else child.end
            entries.append(_Entry(key and key.value, text[at:first], first, colon, child, stop))
            at = stop
        whole = {it.key: it.node.value for it in entries} if is_mapping else [it.node.value for it in entries]
        return _Node(whole, start, at if is_block else end, "block" if is_block else "flow", entries)

    def _changed(self, node: _Node, new: Any, form: Form) -> str | None:
        """The text for the node's place. None if nothing of it can stay."""
        if same(form.long(node.value), new):
            return self._text[node.start : node.end]
        if not (node.entries and isinstance(new, dict | list) and new):
            return None
        if isinstance(node.value, dict) and isinstance(new, list):
            return self._changed(node, new[0], form.within(0, None)) if form.is_list and len(new) == 1 else None
        if not isinstance(new, type(node.value)) or (node.style == "flow" and not node.entries[0].lead):
            return None
        pairs = _pair_keys(node, new, form) if isinstance(new, dict) else _pair_items(node, new, form)
        return self._block(node, pairs) if node.style == "block" else self._flow(node, pairs)

    def _block(self, node: _Node, pairs: list[_Pair]) -> str:
        first, last = node.entries[0], node.entries[-1]
        column = first.start - self._text.rfind("\n", 0, first.start) - 1
        line, kept = "\n" + " " * column, {id(entry) for entry, *_ in pairs}
        gap = "\n" * (last.key is None and last.lead.startswith("\n\n")) + line
        leads, orphans = {}, ""
        for entry in node.entries:
            if id(entry) in kept:
                leads[id(entry)], orphans = orphans + (entry.lead or line), ""
            elif "#" in entry.lead:
                orphans += entry.lead.rstrip()
        parts: list[str] = []
        for pair in pairs:
            lead = leads.get(id(pair[0]), gap)
            if "#" not in lead and not parts:
                lead = first.lead if "#" not in first.lead else line
            elif "#" not in lead and pair[0] is first:
                lead = gap
            parts += [self._lead(lead, column), self._block_entry(pair, column)]
        return "".join([*parts, self._lead(orphans, column)])

    def _lead(self, lead: str, column: int) -> str:
        if not self._guard_blocks:
            return lead
        return re.sub(r"\n\s*\n", "\n", re.sub(r"\n[ \t]*#", "\n" + " " * column + "#", lead))

    def _block_entry(self, pair: _Pair, column: int) -> str:
        entry, key, new, form = pair
        if entry and (kept := self._in_place(entry, new, form)) is not None:
            return kept
        write = after_dash if key is None else after_key
        value = write(_as_before(entry, new, form), column, _quote(entry), blocks=not self._guard_blocks)
        if entry is None:
            return ("-" if key is None else f"{inline(key)}:") + value
        top, newline, rest = value.partition("\n")
        beside, *below = self._comments(entry) or [""]
        below = ["\n" + " " * column + comment.strip() for comment in below]
        return "".join([self._text[entry.start : entry.opened], top, beside, newline, rest, *below])

    def _flow(self, node: _Node, pairs: list[_Pair]) -> str:
        leads, parts = [entry.lead for entry in node.entries], []
        spare = leads[-1] if len(leads) > 1 and "#" not in leads[-1] else ", "
        for index, (entry, key, new, form) in enumerate(pairs):
            text = self._in_place(entry, new, form) if entry else None
            if text is None:
                name = self._text[entry.start : entry.opened] if entry else f"{inline(key)}:"
                text = ("" if key is None else f"{name} ") + inline(_as_before(entry, new, form), _quote(entry))
            parts += [leads[index] if index < len(leads) else spare, text]
        orphans = (lead.replace(",", " ", 1) for lead in leads[len(pairs) :] if "#" in lead)
        return "".join([*parts, *orphans, self._text[node.entries[-1].stop : node.end]])

    def _in_place(self, entry: _Entry, new: Any, form: Form) -> str | None:
        text = self._text[entry.node.start : entry.node.end] if new is _AS_IT_IS else None
        if text is None and (text := self._changed(entry.node, new, form)) is None:
            return None
        return self._text[entry.start : entry.node.start] + text + self._text[entry.node.end : entry.stop]

    def _comments(self, entry: _Entry) -> list[str]:
        """All the comments within an entry's value, each with the space before it."""
        edges, waiting = [entry.opened], [entry.node]
        while waiting:
            node = waiting.pop()
            if node.style in ("block", "flow"):
                for inner in reversed(node.entries):
                    waiting += [inner.node, _Node(None, inner.start, inner.opened, "")]
            else:
                edges += [self._line_end(node.start) if node.style in ("|", ">") else node.start, node.end]
        gaps = list(pairwise([*edges, entry.stop]))[::2]
        found = [it for start, end in gaps for it in _COMMENT.findall(self._text, start, end)]
        return [it if re.match(r"  +# |\t", it) else "  # " + it.lstrip()[1:].lstrip() for it in found]


def _quote(entry: _Entry | None) -> str | None:
    return entry.node.style if entry and isinstance(entry.node.value, str) else None


def _as_before(entry: _Entry | None, new: Any, form: Form) -> Any:
    """The new value in the short form that the old one had, so `next: fix` gains no brackets."""
    value = form.short(new)
    was_bare = entry is not None and isinstance(entry.node.value, str) and entry.node.value.strip()
    is_one = form.is_list and isinstance(value, list) and len(value) == 1 and isinstance(value[0], str)
    return value[0] if was_bare and is_one else value


def _pair_keys(node: _Node, new: dict[str, Any], form: Form) -> list[_Pair]:
    """A mapping's entries in the file's order. A new key comes after the one that it follows in `new`."""
    old = {str(entry.key): entry for entry in node.entries}
    after: dict[str | None, list[str]] = defaultdict(list)
    previous = None
    for key in form.in_order(new):
        if key in old:
            previous = key
        else:
            after[previous].append(key)
    keys = [*after[None], *(key for known in old for key in (known, *after[known]))]
    return [
        (old.get(key), key, new.get(key, _AS_IT_IS), form.within(key, new))
        for key in keys
        if key in new or form.is_unset(key, node.value)
    ]


def _pair_items(node: _Node, new: list[Any], form: Form) -> list[_Pair]:
    inner = form.within(0, None)
    found = counterparts([inner.long(entry.node.value) for entry in node.entries], new)
    return [(node.entries[found[at]] if at in found else None, None, item, inner) for at, item in enumerate(new)]


def rewrite(text: str, data: Written, model: type[Part] = Workflow) -> str:
    """`text`, changed as little as it takes for `written_form` to give `data`. Empty text starts a new file."""
    form, old = Form(model), written_form(text, model) if text else {}
    if old is None:
        raise UsageError("The file's YAML is broken, so only its source can be edited. Mend that first.")
    try:
        data = plain_data(data)
    except ValueError as error:
        raise UsageError(f"The workflow {error}.") from None
    _, body, _ = _BODY.findall(as_read(str(data.pop("body", old.get("body")) or "")))[0]
    new = form.long(data)
    if same(old, {**new, "body": body}):
        return text
    whole = as_read(text) or "---\n{}\n---\n"
    opening, closing, *_ = Fences.FM_BOUNDARY.finditer(whole)
    head, tail = whole[opening.end() : closing.start()], whole[closing.end() :]
    if body != old.get("body"):
        before, _, after = _BODY.findall(tail)[0]
        tail = (before or "\n") + body + (after or "\n") if body else "\n"
    for changed in _heads(text, head, old, new, form):
        result = whole[: opening.end()] + changed + closing[0] + tail
        if same(written_form(result, model), {**new, "body": body}):
            return with_endings_of(text, result)
    raise UsageError("That change can't be written into this file without harm to the rest. Make it in the source.")


def _heads(text: str, head: str, old: Written, new: Written, form: Form) -> Iterator[str]:
    """Ways to write the change, the gentlest first."""
    if has_nodes(text) and (raw := frontmatter_of(text)) and (nodes := _as_nodes(raw[0], old, new)):
        yield Splicer(head).changed_to(nodes, form)
    for guard_blocks in (False, True):
        splicer = Splicer(head, guard_blocks=guard_blocks)
        yield splicer.changed_to(new, form) + "".join(f"{it.strip()}\n" for it in splicer.comments_under("nodes"))


def _as_nodes(raw: Written, old: Written, new: Written) -> Written | None:
    """A `nodes` file with each stage's changed keys put on its node. That suits a position or a goal, not a route."""
    before, after = old["stages"], new.get("stages")
    if not (isinstance(after, list) and all(isinstance(it, dict) for it in (*before, *after, *raw["nodes"]))):
        return None
    nodes = as_json(raw["nodes"])
    by_id = {str(node.get("id")): copy for node, copy in zip(raw["nodes"], nodes, strict=True)}
    for was, now in zip(before, after, strict=False):
        node = by_id.get(str(was.get("id")), {})
        node |= {key: value for key, value in now.items() if not same(was.get(key), value)}
        for key in was.keys() - now.keys():
            node.pop(key, None)
    rest = {key: value for key, value in new.items() if key != "stages" and (key != "entry" or key in raw)}
    return {**rest, "nodes": nodes}


def with_endings_of(old: str, new: str) -> str:
    """`new`, with the byte-order mark and line ends of `old`. A new line ends as the first line of `old` does."""
    mark = "\ufeff" * old.startswith("\ufeff")
    return mark + (with_line_ends_of(old.removeprefix(mark), new, LINE_END.findall(old)[0]) if "\r" in old else new)
