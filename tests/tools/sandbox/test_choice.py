from dataclasses import replace

import pytest

from handrail.base.errors import UsageError
from handrail.tools.sandbox import choice


async def test_a_broken_bubblewrap_gives_way_to_landlock_unless_it_was_named(bench, monkeypatch):
    bench.configure(sandbox="landlock")
    broken = replace(choice.SANDBOXES[0], wrap=lambda policy: ["/bin/sh", "-c", "echo no namespaces >&2; exit 1"])
    monkeypatch.setattr(choice, "SANDBOXES", (broken, *choice.SANDBOXES[1:]))
    assert choice.choose("auto").name == "landlock"
    with pytest.raises(UsageError, match="no namespaces"):
        choice.choose("bubblewrap")
    monkeypatch.setattr(choice, "SANDBOXES", (broken,))
    assert choice.choose("auto") is None
