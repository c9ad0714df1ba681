"""The two output streams. Nothing printed here is read as markup."""

import json
import sys

from rich.console import Console

from handrail.base.text import CONTROLS
from handrail.base.text import plain as plain

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(value: object) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    sys.stdout.write(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n")


def percent(share: float) -> str:
    """Rounding never turns a few into none, or most into all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
