"""Files that are one short piece many times over, which is what makes a careless pattern or loop take quadratic time.

The fuzzer's inputs are too short to show that. Only `make fuzz` runs this file.
"""

import signal
import traceback

import pytest

from tests.authoring.importers.test_agentflow import flow
from tests.fuzz.targets import TARGETS

BYTES = 300_000
CPU_SECONDS = 10

_HEAD = "---\nname: job\ndescription: d\nentry: a\nstages:\n- id: a\n  goal: g\n"
_PIECES = [" ", "\n", " \n", "a", "a ", "a\n", "-", "- ", "#", "`", "[", "*", "a.", "<", '"', "\\", "1"]
_PLACES = {
    "before": ("workflow", "@" + _HEAD + "---\n"),
    "line": ("workflow", _HEAD + "@x\n---\n"),
    "command": ("skill", _HEAD + "  checks: x@x\n---\n"),
    "quoted": ("workflow", _HEAD + "  instructions: 'x@x'\n---\n"),
    "body": ("skill", _HEAD + "---\n@x@x"),
    "agent": ("agent", "@x"),
    "agent's fields": ("agent", "---\n@x"),
    "case": ("case", "checks: [make]\ntask: x@x"),
    "procedure": ("procedure", "@x"),
    "heading": ("procedure", "## Step 1: x@x\n\nDo it.\n\n## Step 2\n\nDo more."),
    "step": ("procedure", "1. x@x\n2. Do more."),
    "header": ("procedure", "---\nname: job\ndescription: x: @x\n---\nDo it."),
    "flow": ("agentflow", '{"schema_version": "1.0", "name": "x@x", "graph": {"nodes": [], "edges": []}}'),
}
_FLOW = "{@" + flow([], "start>end")[1:]
_SERIES = {
    "unknown keys": ("workflow", _HEAD + "@---\n", "k#: v\n"),
    "a stage's keys": ("workflow", _HEAD + "@---\n", "  k#: v\n"),
    "inputs": ("workflow", _HEAD + "inputs:\n@---\n", "  k#: string\n"),
    "routes": ("workflow", _HEAD + "  next:\n@---\n", "  - k#\n"),
    "checks": ("workflow", _HEAD + "  checks:\n@---\n", "  - $WORKFLOW_DIR/k#\n"),
    "globs": ("workflow", _HEAD + "  protect:\n@---\n", "  - k#\n"),
    "variables": ("workflow", _HEAD + "  next: b\n- id: b\n  kind: set\n  vars:\n@---\n", "    k#: vars.k#\n"),
    "agents": ("workflow", _HEAD + "agents:\n@---\n", "  k#: {instructions: i}\n"),
    "labels": ("agent", "---\ntemplate: router\nlabels:\n@---\nSort.", "  k#: v\n"),
    "a case's files": ("case", "checks: [make]\nfiles:\n@", "  k#: v\n"),
    "links": ("procedure", "Do it.\n@", "[a](scripts/k#.py) "),
    "steps": ("procedure", "@", "#. Do the same thing again.\n"),
    "a flow's keys": ("agentflow", _FLOW, '"k#": 1,'),
    "a flow's inputs": ("agentflow", _FLOW.replace("@", '"inputs": [@{"name": "z"}],'), '{"name": "k#", "a": 1},'),
}


class TooSlow(BaseException):
    """No `except Exception` in the product may swallow it."""


def _stop(_, frame):
    raise TooSlow("".join(traceback.format_stack(frame, 4)))


def _check(name, text, folder):
    folder.mkdir()
    signal.signal(signal.SIGPROF, _stop)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        TARGETS[name].accepts(text.encode(), folder)
    except TooSlow as where:
        pytest.fail(f"{text[len(text) // 2 :][:20]!r}\n{where}", pytrace=False)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@pytest.mark.parametrize("place", _PLACES)
def test_one_piece_again_and_again(place, tmp_path):
    name, text = _PLACES[place]
    for number, piece in enumerate(_PIECES):
        _check(name, text.replace("@", piece * (BYTES // len(piece))), tmp_path / str(number))


@pytest.mark.parametrize("kind", _SERIES)
def test_many_different_names(kind, tmp_path):
    name, text, piece = _SERIES[kind]
    series = "".join(piece.replace("#", str(number)) for number in range(BYTES // (len(piece) + 4)))
    _check(name, text.replace("@", series), tmp_path / "scratch")
