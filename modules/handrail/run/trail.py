"""A list that only grows, and shares its past with its earlier self, so adding costs the same at any length."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Trail(Generic[T]):
    __slots__ = ("_far", "_link", "_size")

    def __init__(self, link: "tuple[Trail[T], T] | None" = None) -> None:
        self._link = link
        self._size: int = link[0]._size + 1 if link else 0
        # A shortcut for `until`, as in Myers's random-access stack: its reach doubles where two equal ones meet.
        self._far = near = link[0] if link else None
        if near and (far := near._far) and far._far and near._size - far._size == far._size - far._far._size:
            self._far = far._far

    @classmethod
    def of(cls, items: Iterable[T]) -> "Trail[T]":
        trail = cls()
        for item in items:
            trail = trail.plus(item)
        return trail

    def plus(self, item: T) -> "Trail[T]":
        return Trail((self, item))

    def until(self, is_late: Callable[[T], bool]) -> "Trail[T]":
        """Without the late items, which must all come after the others. It looks at O(log n) of them."""
        trail = self
        while trail._link and is_late(trail._link[1]):
            far = trail._far
            trail = far if far and far._link and is_late(far._link[1]) else trail._link[0]
        return trail

    def __len__(self) -> int:
        return self._size

    def __reversed__(self) -> Iterator[T]:
        trail = self
        while trail._link:
            trail, item = trail._link
            yield item

    def __iter__(self) -> Iterator[T]:
        return reversed(list(reversed(self)))
