"""A small, fixed slice of `make fuzz`, which needs neither atheris nor schemathesis."""

import random
import re

import pytest

from tests.fuzz.limits import LIMITS
from tests.fuzz.mutating import Mutator
from tests.fuzz.seeds import ROOT
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_changes_to_them_are_read_or_refused(name, tmp_path):
    target, chance = TARGETS[name], random.Random(1)
    seeds = target.seeds()
    some, mutate = chance.sample(seeds, min(len(seeds), 12)), Mutator(seeds)
    accepted = []
    for number, data in enumerate([*some, *(mutate(seed, chance) for seed in some)]):
        (folder := tmp_path / str(number)).mkdir()
        accepted.append(target.accepts(data, folder))
    assert any(accepted)


def test_the_docs_have_the_limits_that_are_tried():
    table = (ROOT / "docs/limits.md").read_text("utf-8").partition("## Sizes and counts")[2]
    rows = re.findall(r"^\| (.+?) \| ([\d,]+)\b", table, re.MULTILINE)
    assert set(rows) == {(limit.what, f"{limit.edge:,}") for limit in LIMITS}
