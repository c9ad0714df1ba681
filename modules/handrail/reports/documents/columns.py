"""Fitting a table to a page: a smaller type first, and then bands of columns, each repeating the first."""

from collections.abc import Iterator
from dataclasses import dataclass

from handrail.base.markdown import is_wide
from handrail.reports.documents.blocks import TableBlock, text_of

PADDING = 5.0
"""Points on each side of a cell's text."""
_SIZES = (9.5, 8.0)
_LONGEST_WORD = 9.0
_LONGEST_LINE = 40.0
"""In ems, as is `_LONGEST_WORD`. A longer word is broken."""


@dataclass(frozen=True)
class Band:
    table: TableBlock
    widths: tuple[float, ...]
    size: float


def fit(table: TableBlock, room: float) -> Iterator[Band]:
    """Split a table into bands that fit. `room` and the bands' widths are in points."""
    texts = [[text_of(cell) for cell in column] for column in zip(*table.rows, strict=True)]
    least, most = [max(map(_least, column)) for column in texts], [max(map(_most, column)) for column in texts]

    def points(ems: list[float], columns: list[int], size: float) -> list[float]:
        return [ems[column] * size + 2 * PADDING for column in columns]

    bands = [[0]]
    for column in range(1, len(texts)):
        if sum(points(least, [*bands[-1], column], _SIZES[-1])) > room:
            bands.append([0])
        bands[-1].append(column)
    size = next(size for size in _SIZES if all(sum(points(least, band, size)) <= room for band in bands))
    for band in bands:
        aligns = tuple(table.aligns[column] for column in band)
        rows = tuple(tuple(row[column] for column in band) for row in table.rows)
        yield Band(TableBlock(aligns, rows), _share(room, points(least, band, size), points(most, band, size)), size)


def _share(room: float, least: list[float], most: list[float]) -> tuple[float, ...]:
    """Share out the width as a browser does: each column gets its least, and the rest goes to those that would wrap."""
    if sum(most) <= room:
        return tuple(width * room / sum(most) for width in most)
    part = (room - sum(least)) / (sum(most) - sum(least))
    return tuple(low + (high - low) * part for low, high in zip(least, most, strict=True))


def _ems(text: str) -> float:
    """A generous estimate of a text's width. Word also puts a little space between Chinese and Western characters."""
    return 0.5 * is_wide(text) + sum(
        1.0 if is_wide(char) or char in "MWmw%@" else 0.75 if char.isupper() else 0.6 for char in text
    )


def _most(text: str) -> float:
    return max(min(_ems(text[:100]), _LONGEST_LINE), _least(text))


def _least(text: str) -> float:
    """A cell's least width. Chinese breaks anywhere, but is hard to read in a column of fewer than five characters."""
    widths = (min(_ems(word[:20]), 5.5 if is_wide(word) else _LONGEST_WORD) for word in text.split())
    return max([1.0, *widths])
