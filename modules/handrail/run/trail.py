"""A list that only grows, and shares its past with its earlier self, so adding costs the same at any length."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Trail(Generic[T]):
    __slots__ = ("_link", "_size")

    def __init__(self, link: "tuple[Trail[T], T] | None" = None) -> None:
        self._link = link
        self._size: int = link[0]._size + 1 if link else 0

    @classmethod
    def of(cls, items: Iterable[T]) -> "Trail[T]":
        trail = cls()
        for item in items:
            trail = trail.plus(item)
        return trail

    def plus(self, item: T) -> "Trail[T]":
        return Trail((self, item))

    def __len__(self) -> int:
        return self._size

    def __reversed__(self) -> Iterator[T]:
        trail = self
        while trail._link:
            trail, item = trail._link
            yield item

    def __iter__(self) -> Iterator[T]:
        return reversed(list(reversed(self)))
