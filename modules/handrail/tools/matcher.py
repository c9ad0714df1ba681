"""A script that searches files for a regular expression.

Python can't interrupt a match from another thread, and a bad pattern can take for ever; so matching gets a process of
its own, with an alarm that ends it even when Handrail is gone. It reads a request as JSON and prints a line of JSON for
each finding: the file's index, the line's number, its text, and whether it is a match or only context. Line 0 says that
the file could not be searched.
"""

import json
import os
import re
import runpy
import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedReader


def lines_of(
    path: str, opener: Callable[[str], BufferedReader], max_bytes: int, masks: list[tuple[str, str]]
) -> list[str] | None:
    """A file's lines, or None if it can't be searched. Secrets are masked first, so that no pattern can probe one."""
    try:
        with opener(path) as file:
            if b"\0" in file.peek():
                return []
            data = file.read(max_bytes + 1)
    except OSError:
        return None
    if len(data) > max_bytes:
        return None
    for secret, masked in masks:
        data = data.replace(secret.encode(errors="surrogateescape"), masked.encode(errors="surrogateescape"))
    return [line.decode(errors="surrogateescape") for line in data.removeprefix(b"\xef\xbb\xbf").splitlines()]


def findings(lines: list[str], pattern: re.Pattern[str], context: int) -> Iterator[tuple[int, int | None]]:
    """The index of each line to show, with where the pattern matches in it. That is None for a line of context."""
    unshown, until = 0, -1
    for index, line in enumerate(lines):
        if match := pattern.search(line):
            yield from ((before, None) for before in range(max(unshown, index - context), index))
            yield index, match.start()
            unshown, until = index + 1, index + context
        elif index <= until:
            yield index, None
            unshown = index + 1


def _excerpt(line: str, at: int, width: int) -> str:
    start = max(min(at - width // 3, len(line) - width), 0)
    return "…" * (start > 0) + line[start : start + width] + "…" * (start + width < len(line))


def _opener(exact: bool) -> Callable[[str], BufferedReader]:
    if not exact:
        return lambda path: open(path, "rb")
    # This script runs isolated, so nothing of Handrail can be imported.
    source = os.path.join(os.path.dirname(__file__), os.pardir, "workspace", "descriptors.py")
    return partial(runpy.run_path(source)["open_file"], exact=True)


def main() -> None:
    request = json.load(sys.stdin)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, request["seconds"])
    try:
        pattern = re.compile(request["pattern"])
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        sys.exit(str(error))
    matches_left, room, opener = request["limit"], request["room"], _opener(request["exact"])
    for file, path in enumerate(request["files"]):
        lines = lines_of(path, opener, request["max_bytes"], request["masks"])
        if lines is None:
            print(json.dumps([file, 0, "", False]), flush=True)
            continue
        for index, at in findings(lines, pattern, request["context"]):
            shown = _excerpt(lines[index], at or 0, request["width"])
            print(json.dumps([file, index + 1, shown, at is not None]), flush=True)
            matches_left -= at is not None
            room -= len(shown) + 4
            if not matches_left or room < 0:
                return


if __name__ == "__main__":
    main()
