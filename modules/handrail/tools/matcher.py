"""A script that searches files for a regular expression.

Python can't interrupt a match from another thread, and a bad pattern can take for ever; so matching gets a process of
its own, with an alarm that ends it even when Handrail is gone. It reads a request as JSON and prints a line of JSON for
each finding.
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

_SHOWN = 300


def findings(
    path: str, opener: Callable[[str], BufferedReader], pattern: re.Pattern[str], max_bytes: int, secrets: list[str]
) -> Iterator[tuple[int, str]]:
    """Matching lines by number. Line 0 says that the file could not be searched."""
    try:
        with opener(path) as file:
            if b"\0" in file.peek():
                return
            data = file.read(max_bytes + 1)
    except OSError:
        data = None
    if data is None or len(data) > max_bytes:
        yield 0, ""
        return
    for number, raw in enumerate(data.splitlines(), 1):
        line = raw.decode(errors="replace").removeprefix("\ufeff")
        if match := pattern.search(line):
            # An excerpt could split a secret, which could then not be masked.
            yield number, line if any(secret in line for secret in secrets) else _excerpt(line, match.start())


def _excerpt(line: str, at: int) -> str:
    start = max(min(at - _SHOWN // 3, len(line) - _SHOWN), 0)
    return "…" * (start > 0) + line[start : start + _SHOWN] + "…" * (start + _SHOWN < len(line))


def _opener(exact: bool) -> Callable[[str], BufferedReader]:
    if not exact:
        return lambda path: open(path, "rb")
    # This script runs isolated, so the file beside it can't be imported.
    return partial(runpy.run_path(os.path.join(os.path.dirname(__file__), "descriptors.py"))["open_file"], exact=True)


def main() -> None:
    request = json.load(sys.stdin)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, request["seconds"])
    try:
        pattern = re.compile(request["pattern"])
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        sys.exit(str(error))
    left, opener = request["limit"], _opener(request["exact"])
    for index, path in enumerate(request["files"]):
        for number, line in findings(path, opener, pattern, request["max_bytes"], request["secrets"]):
            print(json.dumps([index, number, line]), flush=True)
            left -= bool(number)
            if not left:
                return


if __name__ == "__main__":
    main()
