"""How engine stages are drawn and outlined."""

import pytest

from handrail_server.cli.terminal.graph import draw, mermaid
from handrail_server.http.polling import outline

STAGES = """
- {id: stop, kind: end, status: failed}
- {id: pick, kind: switch, cases: {if: 'input.task == "<b>"', to: ask}, default: stop}
- {id: ask, kind: human, prompt: Ship it, reject_to: stop}
- {id: build, kind: command, run: make, confirm: true}
- {id: a, kind: parallel, branches: build, on_error: "goto:stop", next: pick}
"""


@pytest.fixture
def workflow(load):
    return load(STAGES, "end_conditions: It is built.").require()


def test_the_outline(workflow):
    assert [(stage.id, stage.kind, stage.next) for stage in outline(workflow)] == [
        ("a", "parallel", ("pick",)),
        ("build", "command", ()),
        ("pick", "switch", ("stop", "ask")),
        ("ask", "human", ()),
        ("stop", "end", ()),
    ]
    assert outline(workflow)[1].goal == "Run: make"


def test_the_terminal_names_every_way_out(workflow):
    rows = [row[1:].split("│")[0].split("├")[0].strip() for row in draw(workflow, 100).plain.splitlines()]
    assert [row for row in rows if row.startswith(tuple("⇉↓◆□■"))] == [
        *("⇉ build: branch", "↓ pick", "↓ stop: on error"),
        *("◆ gate: confirmation", "□ end of its track"),
        *('↓ ask: input.task == "<b>"', "↓ stop: else"),
        *("◆ gate: sign-off, final review", "↓ stop: if rejected", "■ end"),
        "■ end",
    ]


def test_mermaid_has_every_route(workflow):
    assert [line.strip() for line in mermaid(workflow).splitlines() if "->" in line or "==>" in line] == [
        "start((start)) --> s4",
        's1 -->|"input.task == #34;#60;b#62;#34;"| s2',
        's1 -->|"else"| s0',
        's2 -.->|"if rejected"| s0',
        's4 ==>|"branch"| s3',
        "s4 --> s1",
        's4 -.->|"on error"| s0',
    ]
