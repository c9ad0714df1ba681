"""Fits a list of changed files into a prompt. Each line is a name and then remarks, as in `a.py (added)`."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from handrail.base.text import first_few

CROWD = 20
"""So many files of one kind in one folder matter less to a reviewer than a file that stands alone."""
_FOLDERS_NAMED = 5


def fitted(lines: Sequence[str], room: int) -> tuple[str, int]:
    """The list in about `room` bytes, and how many files it does not name.

    Files with the same folder, extension and remarks are folded into one line. Only if that is not enough are the last
    lines dropped, and one more then says in which folders their files are.
    """
    rows, counts = dict(enumerate(lines)), dict[int, int]()
    size = sum(map(_size, lines))
    for numbers, line in _folds(rows) if size > room else ():
        size += _size(line) - sum(_size(rows.pop(it)) for it in numbers)
        rows[numbers[0]], counts[numbers[0]] = line, len(numbers)
        if size <= room:
            break
    kept, dropped, named = [], Counter[str](), 0
    for number, line in sorted(rows.items()):
        if _size(line) <= room:
            kept.append(line)
            room, named = room - _size(line), named + (number not in counts)
        else:
            top, slash, _ = line.lstrip('"').partition(" (")[0].partition("/")
            dropped[f"{top[:60]}/" if slash else "./"] += counts.get(number, 1)
    if dropped:
        folders = first_few([f"{count:,} in {folder}" for folder, count in dropped.most_common()], _FOLDERS_NAMED)
        kept.append(f"Left out of this list: {folders}")
    return "".join(f"{line}\n" for line in kept), len(lines) - named


def _folds(rows: dict[int, str]) -> Iterator[tuple[list[int], str]]:
    """The rows that one line could stand for, and that line: large groups first, and a folder before its parent."""
    left = {number: line.partition(" (") for number, line in rows.items() if not line.startswith('"')}
    for least in (5 * CROWD, CROWD, 3):
        for depth in range(max((name.count("/") for name, _, _ in left.values()), default=0), -1, -1):
            groups = defaultdict[tuple[str, str, str], list[int]](list)
            for number, (name, _, remarks) in left.items():
                if len(folders := name.split("/")[:-1]) >= depth and (depth or not folders):
                    groups["".join(f"{it}/" for it in folders[:depth]), posixpath.splitext(name)[1], remarks].append(
                        number
                    )
            for (folder, extension, remarks), numbers in sorted(groups.items(), key=lambda it: -len(it[1])):
                if len(numbers) >= least:
                    below = "**/" * (max(left.pop(it)[0].count("/") for it in numbers) > depth)
                    yield numbers, f"{folder}{below}*{extension} ({remarks}, {len(numbers):,} files"


def _size(line: str) -> int:
    return len(line.encode()) + 1
