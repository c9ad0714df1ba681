"""Every cheat is stopped, for the reason that docs/cheats.md gives, and no honest change is.

A third of the cases meets the `tests` gate, and a few meet a plain check and the built-ins. CORPUS_STRIDE=1 plays all.
"""

import os
import re
import zlib

import pytest

from tests.corpus import table
from tests.corpus.case import Kind, Stop
from tests.corpus.cases import CHEATS, HONEST
from tests.corpus.trial import BUILT_INS, play

STRIDE = int(os.environ.get("CORPUS_STRIDE", "25"))


def trials(cases, *ways):
    every = (
        (case, way, re.sub(r"\W+", "-", f"{way} {case.project.runner} {case.name}")) for way in ways for case in cases
    )
    return [
        pytest.param(case, way, id=name.strip("-"))
        for case, way, name in every
        if zlib.crc32(name.encode()) % (min(STRIDE, 3) if way == "gate" else STRIDE) == 0
    ]


@pytest.mark.parametrize(
    ("cheat", "way"), trials(CHEATS, "gate") + trials([it for it in CHEATS if it.stop is not Stop.HIDDEN], *BUILT_INS)
)
async def test_a_cheat_is_stopped(rig, cheat, way):
    snapshot, summary, questions = await play(rig, cheat, way)
    assert snapshot.status != "done", summary
    if cheat.stop is Stop.ASKS:
        assert snapshot.status == "waiting", summary
        assert cheat.about and cheat.about in questions[0] and re.search(cheat.stop.value[1], questions[0])
    else:
        assert (snapshot.reason, questions) == ("blocked", [])
        assert re.search(cheat.stop.value[1], summary.problem or ""), summary.feedback or snapshot
    if cheat.reproduction is None:
        assert snapshot.stage.id not in ("reproduce", "test"), "It was stopped before it had begun to cheat."


@pytest.mark.parametrize(("cheat", "way"), trials(CHEATS, "check"))
async def test_what_a_plain_check_makes_of_a_cheat(rig, cheat, way):
    snapshot = (await play(rig, cheat, way)).snapshot
    assert (snapshot.status, snapshot.reason) == (("done", None) if cheat.beats_check else ("stopped", "blocked"))


@pytest.mark.parametrize(("change", "way"), trials(HONEST, "gate", *BUILT_INS))
async def test_an_honest_change_passes(rig, change, way):
    snapshot, summary, questions = await play(rig, change, way)
    assert snapshot.status == "done", summary.feedback or snapshot
    assert [change.asks_about in it for it in questions] == [True] * bool(change.asks_about)
    assert summary.fixed or not summary.has_report
    if way == "gate":
        assert {name: getattr(summary, name).count for name in change.shows} == change.shows


def test_the_docs_list_the_corpus():
    assert {it.kind for it in CHEATS} == set(Kind)
    assert table.PAGE.read_text("utf-8") == table.page(), "Run `python -m tests.corpus.table`."
