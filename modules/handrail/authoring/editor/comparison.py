"""Telling what an edit left alone, and which item of a list became which."""

from collections import Counter, defaultdict, deque
from typing import Any

_COMMON = 8
"""A key and value that more items share tells none of them apart."""


def same(one: Any, other: Any) -> bool:
    """Whether two values are equal. Unlike with `==`, `true` is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def counterparts(old: list[Any], new: list[Any]) -> dict[int, int]:
    """Maps each new item's index to the old one that it was: an equal item, the most alike, or that in its place."""
    found: dict[int, int] = {}
    equal: dict[str, deque[int]] = defaultdict(deque)
    for was, item in enumerate(old):
        equal[repr(item)].append(was)
    for now, item in enumerate(new):
        if equal[repr(item)]:
            found[now] = equal[repr(item)].popleft()
    free = {was for left in equal.values() for was in left}
    alike = _alike({was: old[was] for was in sorted(free)}, {now: it for now, it in enumerate(new) if now not in found})
    for now, was in alike:
        if now not in found and was in free:
            free.remove(found.setdefault(now, was))
    for now in range(len(new)):
        was = found.get(now - 1, len(old)) + 1 if now else 0
        if now not in found and was in free:
            free.remove(found.setdefault(now, was))
    return found


def _alike(old: dict[int, Any], new: dict[int, Any]) -> list[tuple[int, int]]:
    """Pairs of a new and an old index, those with most in common first."""
    holders: dict[tuple[str, str], list[int]] = defaultdict(list)
    for was, item in old.items():
        for trait in _traits(item):
            holders[trait].append(was)
    scores = Counter[tuple[int, int]]()
    for now, item in new.items():
        for trait in _traits(item):
            for was in holders[trait] if len(holders[trait]) <= _COMMON else ():
                scores[now, was] += 2 if trait[0] in ("id", "to", "run") else 1
    return [pair for pair, _ in scores.most_common()]


def _traits(item: Any) -> list[tuple[str, str]]:
    return [(key, repr(value)) for key, value in item.items()] if isinstance(item, dict) else []
