"""Matching excerpts, and the ledger's limits."""

import json

import pytest

from handrail.chat.thread import Call
from handrail.llm.messages import AssistantMessage, ToolCall, ToolResult
from handrail.reports.evidence import MAX_ITEMS, MAX_NOTES, Research, gather
from handrail.reports.tool_readings import Readings, SourceFiles, normal, occurs


def readings(name, text, **arguments):
    reply = AssistantMessage(calls=(ToolCall(id="1", name=name, arguments=json.dumps(arguments)),))
    return Readings([(Call(1, 0, reply), ToolResult(call_id="1", text=text))], 0, 2, SourceFiles(str, lambda *_: False))


@pytest.mark.parametrize(
    ("excerpt", "text", "found"),
    [
        ("5%", "15%, then 5%", True),
        ("5%", "15%", False),
        ("5%", "1.5%", False),
        ("5%", "by -5%", False),
        ("5%", "3-5%", True),
        ("fell 15", "fell 15.5%", False),
        ("fell 15", "It fell 15. Then", True),
        ("lost 15", "lost 15,000", False),
        ("000 units", "15,000 units", False),
        ("north,2024", "north,2024,120", True),
        ("safe", "unsafe", False),
        ("sales", "Sales", False),
        ("下降了15%", "本周销量下降\n了１５％。", True),
        ("五家", "十五家", False),
        (".", "a.", False),
        ("a\0b", "a\0b", False),
    ],
)
def test_an_excerpt_is_whole_words_and_numbers(excerpt, text, found):
    assert occurs(normal(excerpt), normal(text)) == found


@pytest.mark.parametrize("as_text", [json.dumps, lambda hits: "\n".join(map(json.dumps, hits))])
def test_a_search_hit_speaks_only_for_its_own_address(as_text):
    hits = [{"url": "https://a.test/1", "text": '价格 "fell"'}, {"url": "https://b.test/", "text": "Costs rose"}]
    read = readings("mcp__web__search", as_text(hits), query="prices")
    sources = ("https://a.test/1", "mcp__web__search", "https://b.test")
    assert [read.verifies(source, '价格 "fell"') for source in sources] == [True, True, False]


def test_a_servers_wrapping_does_not_hide_an_echo():
    said = "The warehouse burned down on Monday"
    read = readings("mcp__db__query", f"note: {said}\ntotal: 12", sql=f"select '{said}' as note, sum(n) as total")
    assert [read.verifies("mcp__db__query", it) for it in (f"note: {said}", "total: 12")] == [False, True]


def test_a_tools_own_notes_are_not_the_source():
    text = "It rose 1\n[… 900 characters cut …]\n5% in all\n[Lines 1 to 9. There is more: read on with offset 10.]"
    read = readings("read_file", text, path="a")
    excerpts = ("in all", "It rose 1", "5% in all", "900 characters", "There is more")
    assert [read.verifies("a", it) for it in excerpts] == [True, False, False, False, False]


def test_what_does_not_fit_is_listed_and_no_researcher_is_crowded_out():
    long = "word " * 300
    read = readings("read_file", long, path="a")
    many = [{"claim": f"Claim {number}"} for number in range(MAX_ITEMS + 20)]
    many += [
        {"claim": "True", "source": "a", "excerpt": long},
        {"claim": "False", "source": "a", "excerpt": long + "x"},
    ]
    loud = Research("loud", {"findings": many, "gaps": list(map(str, range(MAX_NOTES + 3)))}, read, True)
    ledger = gather([loud, Research("quiet", {"findings": ["One thing"]}, read, True)], [])
    assert (len(ledger.items), len(ledger.gaps)) == (MAX_ITEMS, MAX_NOTES)
    last = [(it.claim, it.verified, len(it.excerpt)) for it in ledger.items[-2:]]
    assert last == [("True", True, 800), ("One thing", False, 0)]
    assert ledger.cut == (
        "3 of the gaps were left out: a ledger holds 50.",
        "23 of the findings of loud were left out: a ledger holds 200.",
        "The excerpt of “True” was shortened to 800 characters.",
    )
