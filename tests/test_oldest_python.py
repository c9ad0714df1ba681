"""The source avoids what the first releases of Python 3.11 get wrong. Debian 12 ships one of them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, `(?:ab)*+` can keep what a failed repeat consumed. `(?>(?:ab)*)` means the same, and works."""
    files = [file for folder in ("modules", "server", "workflows") for file in (ROOT / folder).rglob("*.py")]
    assert ROOT / "modules/handrail/tools/bash/prefixes.py" in files
    assert [file for file in files if POSSESSIVE_GROUP.search(file.read_text("utf-8"))] == []
