"""Three-way merging of WORKFLOW.md.

Lines are not enough. Two stages that are added at the end touch, yet don't conflict; one key that is added twice
conflicts, though its lines are far apart. So the data is merged too, stage by stage and key by key, and the result is
the first text that reads as that data and has both sides' new comments.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from handrail.authoring.editor.comparison import same
from handrail.authoring.editor.form_data import as_read, written_form
from handrail.authoring.editor.merging_lines import Side, merge_lines
from handrail.authoring.editor.rewriting import rewrite
from handrail.base.errors import UsageError

_ABSENT = object()
_COMMENT = re.compile(r"(?<!\S)#.*\S")
_SIDES: tuple[Side, Side] = ("mine", "theirs")


def merge_source(base: str, mine: str, theirs: str) -> tuple[str, str]:
    """The text if my side wins each conflict, and the text if theirs does. Without a conflict they are the same."""
    by_lines = merge_lines(base, mine, theirs, "mine"), merge_lines(base, mine, theirs, "theirs")
    old, own, other = (written_form(text) for text in (base, mine, theirs))
    if own is None or other is None:
        return by_lines
    if old is None:
        return by_lines if all(map(_is_sound, by_lines)) else (mine, theirs)
    wanted = [_merge(old, own, other, side) for side in _SIDES]
    if same(*wanted):
        comments = (_comments(mine) | _comments(theirs)) - _comments(base)
        for text in _spellings(wanted[0], *by_lines, merge_lines(base, mine, theirs, "both"), mine, theirs):
            if comments <= _comments(text):
                return text, text
    elif by_lines[0] == by_lines[1] and _is_sound(by_lines[0]):
        # As when one side renames a stage and the other rewords it, or each rewords a line of one folded text.
        return by_lines
    first = next(_spellings(wanted[0], by_lines[0], mine), mine)
    second = next(_spellings(wanted[1], by_lines[1], theirs), theirs)
    return (mine, theirs) if first == second else (first, second)


def _spellings(data: dict[str, Any], *texts: str) -> Iterator[str]:
    """Texts that read as `data`: those of `texts` that do so already, then the others with the rest written in."""
    yield from (text for text in texts if same(written_form(text), data))
    for text in filter(_is_sound, texts):
        with suppress(UsageError):
            yield rewrite(text, data)


def _comments(text: str) -> set[str]:
    head = re.split(r"(?m)^---\s*$", as_read(text), maxsplit=2)[:2]
    return set(_COMMENT.findall("".join(head)))


def _is_sound(text: str) -> bool:
    data = written_form(text)
    return data is not None and _by_id(data.get("stages", [])) is not None


def _merge(base: Any, mine: Any, theirs: Any, winner: Side) -> Any:
    if same(mine, base) or same(mine, theirs):
        return theirs
    if same(theirs, base):
        return mine
    values = base, mine, theirs
    if all(isinstance(it, dict) for it in values):
        return _merge_keys(base, mine, theirs, winner)
    if all(isinstance(it, str) for it in values) and "\n" in base:
        return merge_lines(base, mine, theirs, winner)
    old, own, other = map(_by_id, values)
    if old is not None and own is not None and other is not None:
        stages = _merge_keys(old, own, other, winner)
        return [stages[name] for name in _order(list(old), list(own), list(other), winner) if name in stages]
    return mine if winner == "mine" else theirs


def _merge_keys(base: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any], winner: Side) -> dict[str, Any]:
    merged = {
        key: _merge(base.get(key, _ABSENT), mine.get(key, _ABSENT), theirs.get(key, _ABSENT), winner)
        for key in theirs | mine
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _by_id(stages: Any) -> dict[str, Any] | None:
    """None unless it is a list in which each item has an id of its own."""
    if not (isinstance(stages, list) and all(isinstance(it, dict) and "id" in it for it in stages)):
        return None
    found = {str(stage["id"]): stage for stage in stages}
    return found if len(found) == len(stages) else None


def _order(base: list[str], mine: list[str], theirs: list[str], winner: Side) -> list[str]:
    """That of the side that moved stages. Those that only the other side has go before the stage that they precede."""
    i_moved, they_moved = (
        [it for it in side if it in base] != [it for it in base if it in side] for side in (mine, theirs)
    )
    order, other = (list(mine), theirs) if i_moved and (winner == "mine" or not they_moved) else (list(theirs), mine)
    place = len(order)
    for name in reversed(other):
        if name in order:
            place = order.index(name)
        else:
            order.insert(place, name)
    return order
