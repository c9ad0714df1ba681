"""Undo leaves exactly the user's changes or refuses, whatever the run and the user did and wherever a kill fell.

`UNDO_SEEDS=100-600` plays those seeds instead of the usual few. A failure prints its story.
"""

import os

import pytest

from tests.undo.trial import Trial

SEEDS = (0, 2, 12, 18, 31, 39)
"""They have every layout, and many faults. Where a fault falls depends on how many writes Handrail makes before it."""
if wanted := os.environ.get("UNDO_SEEDS"):
    first, _, last = wanted.partition("-")
    SEEDS = range(int(first), int(last or first) + 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_undo_leaves_the_users_changes_and_redo_restores_the_rest(rig, tmp_path, seed):
    Trial(seed, rig.model, tmp_path).play()
