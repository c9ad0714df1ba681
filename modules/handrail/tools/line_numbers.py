"""Removing the numbers that `read_file` puts before lines."""

import re

_NUMBERED = re.compile(r" *(\d{1,12})(?:\t(.*))?", re.S)


def without_numbers(text: str, first: int | None = None) -> str | None:
    """The text less its line numbers. None unless every line has one and they count up, from `first` if it is given."""
    lines = []
    for index, line in enumerate(text.removesuffix("\n").split("\n")):
        found = _NUMBERED.fullmatch(line)
        if not found:
            return None
        first = int(found[1]) if first is None else first
        if int(found[1]) != first + index:
            return None
        lines.append(found[2] or "")
    return "\n".join(lines) if "\t" in text else None
