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
