"""Passes if REVIEW.md has a verdict that fits its findings, and each finding points at a line that exists."""

import os
import re
import sys
from pathlib import Path

report = Path(os.environ["RUN_DIR"], "REVIEW.md")
if not report.is_file():
    sys.exit("There is no $RUN_DIR/REVIEW.md.")
text = re.sub(r"(?ms)^```.*?^```", "", report.read_text("utf-8-sig"))

problems = []
verdict = re.search(r"(?im)^\W*verdict\W+(approve|request changes)", text)
if verdict is None:
    problems.append("It needs a line `Verdict: approve` or `Verdict: request changes`.")

heading = ""
for line in text.splitlines():
    if line.startswith("#"):
        heading = line.strip("# ").casefold()
    elif heading in ("must fix", "should fix", "consider") and re.match(r"([-*+]|\d+\.) ", line):
        place = re.search(r"`([^`]+):(\d+)(?:-\d+)?`", line)
        if place is None:
            problems.append(f"This finding names no `path:line`: {line[:80]}")
        elif not Path(place[1]).is_file():
            problems.append(f"{place[1]} is not a file. For a deleted one, point at a line that needed it.")
        elif not 1 <= int(place[2]) <= len(Path(place[1]).read_bytes().splitlines()):
            problems.append(f"{place[1]} has no line {place[2]}.")
        if heading == "must fix" and verdict and verdict[1].casefold() == "approve":
            problems.append("It approves a change that has something under Must fix.")

sys.exit("\n".join(dict.fromkeys(problems)) or 0)
