"""Undo leaves exactly the user's changes or refuses, whatever the run and the user did and wherever a kill fell.

`UNDO_SEEDS=100-600` plays those seeds instead of the usual few. A failure prints its story.
"""

import os

import pytest

from tests.undo.trial import Trial

FIRST, LAST = map(int, os.environ.get("UNDO_SEEDS", "0-4").split("-"))


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_undo_leaves_the_users_changes_and_redo_restores_the_rest(rig, tmp_path, seed):
    Trial(seed, rig.model, tmp_path).play()
