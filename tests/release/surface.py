"""Every listing. `python -m tests.release.surface` takes in additions, and breaks that the changelog names."""

import os
import sys
import tempfile
from contextlib import chdir
from unittest.mock import patch

from tests.release import changes, kept, offered

LISTINGS = {
    it.__name__: it
    for it in (
        *(offered.python, offered.commands, offered.printed, offered.http, offered.values, offered.tools),
        *(offered.metrics, kept.settings, kept.formats, kept.stored, kept.prompts),
    )
}


def live(name):
    others = {key: it for key, it in os.environ.items() if not key.startswith(("HANDRAIL_", "ANTHROPIC_", "OPENAI_"))}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.mkdir(home := os.path.join(folder, "home"))
        with patch.dict(os.environ, others | {"HANDRAIL_HOME": home}, clear=True):
            return LISTINGS[name]()


def refresh():
    now = {name: live(name) for name in LISTINGS}
    found = {name: changes.compare(changes.load(name), listing) for name, listing in now.items()}
    if breaks := [f"{name}.txt: {line}" for name, it in found.items() for line in changes.unannounced(name, it.breaks)]:
        sys.exit(str(changes.Changes([], breaks)))
    for name, listing in now.items():
        changes.save(name, listing)
        for line in found[name].additions + found[name].breaks:
            print(f"{name}.txt: {line}")


if __name__ == "__main__":
    refresh()
