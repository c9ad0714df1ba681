"""A few seeds of each part of `make soak`, so that it keeps working."""

import sys
from collections import Counter

import pytest

from tests.soak.mishaps import Mishap
from tests.soak.parts import PARTS
from tests.soak.trials import run_trials


@pytest.mark.parametrize("name", [name for name in PARTS if sys.platform == "linux" or not PARTS[name].fills_disk])
async def test_a_slice_of_the_soak(fork_server, monkeypatch, name):
    monkeypatch.setattr(Mishap, "most", 2)
    part, counts = PARTS[name], Counter()
    async for seed, failure in run_trials(part.trial, range(3 if part.together > 1 else 1), counts, part.together):
        assert failure is None, f"Seed {seed}: {failure}"
    assert len(counts) > 1
