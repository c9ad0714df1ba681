"""Citations, figures and the other rules of `report_qa`, on text alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.base.folders import asset_folder
from handrail.reports.evidence import EvidenceItem, cited, tidy
from handrail.reports.figure_matching import StatedFigures, stated_in, unbacked
from handrail.reports.qa import MAX_PROBLEMS, problems_of
from handrail.workflow.kinds import ReportRules, ReportSpec

ITEMS = {
    "E1": EvidenceItem(
        id="E1", claim="Sales fell.", source="week-42.csv", excerpt="down 18%", verified=True, stage="a"
    ),
    "E2": EvidenceItem(id="E2", claim="1,200 left.", source="notes.md", excerpt="many left", verified=False, stage="a"),
}


def problems(text, title="Sales", given="", rules=None, **spec):
    return problems_of(title, text, ITEMS, ReportSpec(**spec), ReportRules(**rules or {}), stated_in(given))


def lacking(report, evidence):
    return [figure.text for figure in unbacked(report, StatedFigures(stated_in(evidence)), report)]


def against(report, excerpt, claim="So it says."):
    items = {"E1": ITEMS["E1"].model_copy(update={"claim": claim, "excerpt": excerpt})}
    return problems_of("Sales", report, items, ReportSpec(), ReportRules())


@pytest.mark.parametrize(
    ("written", "tidied"),
    [
        ("[E1,E2]", "[E1, E2]"),
        ("[e1][E2][E1]", "[E1, E2]"),
        ("下降【E1、Ｅ２】。", "下降[E1, E2]。"),
        (r"\[E1 and E2\]", "[E1, E2]"),
        ("[^E1]", "[E1]"),
        ("[E1–E3; E7]", "[E1, E2, E3, E7]"),
        ("[E1-999999999]", "[E1, E999999999]"),
        ("[E1](https://example.com)", "[E1] (https://example.com)"),
        ("[E1]: https://example.com", "[E1] https://example.com"),
        ("[Europe], E1 and [1]", "[Europe], E1 and [1]"),
    ],
)
def test_citations_are_put_into_one_form(written, tidied):
    assert tidy(written) == tidied


@pytest.mark.parametrize(
    ("report", "evidence"),
    [
        ("1,200 orders", "1200 orders"),
        ("订单１，２００笔", "1200"),
        ("下降１２．５％", "fell 12.50 percent"),
        ("下降百分之十二点五", "-12.5%"),
        ("twelve percent", "12 %"),
        ("$1.2M", "120万美元"),
        ("1.2 million", "1,200,000"),
        ("3,500", "三千五"),
        ("一万零五百", "10.5k"),
        ("two hundred and fifty-one thousand", "251000"),
        ("3 stores", "Three stores"),
        ("10-15%", "between 10% and 15%"),
        ("340 and 120", "North,120,340"),
        ("29,520, or 18% less", "42,All,984,29520,-18%"),
        ("2026年3月9日", "2026-03-09T10:00"),
        ("March 9th, 2026", "2026/3/9"),
        ("2–8 Mar", "3月2日至8日"),
        ("3月", "in March"),
        ("in 2026", "9 March 2026"),
        ("100，200", "200 and 100"),
        ("Two causes in Q3, 十分重要，千万别", ""),
    ],
)
def test_a_figure_is_known_by_its_value(report, evidence):
    assert lacking(report, evidence) == []


@pytest.mark.parametrize(
    ("report", "evidence", "figure"),
    [
        ("fell 5%", "fell 15%", "5%"),
        ("fell 12%", "fell 12.5%", "12%"),
        ("fell 12%", "12 stores", "12%"),
        ("12 stores", "fell 12%", "12"),
        ("200 left", "1,200 left, in all", "200"),
        ("$5M", "$5", "$5M"),
        ("USD500", "USD50", "USD500"),
        ("损失３万元", "损失3千元", "3万元"),
        ("下降百分之三十", "下降13%", "百分之三十"),
        ("一千二百人", "1,300", "一千二百"),
        ("forty percent", "14%", "forty percent"),
        ("on 3 September", "2026-03-09", "3 September"),
        ("2025年3月9日", "2026-03-09", "2025年3月9日"),
        ("9 stores", "2026-03-09", "9"),
    ],
)
def test_a_figure_that_only_looks_alike_is_not_backed(report, evidence, figure):
    assert lacking(report, evidence) == [figure]


SAME = """
-18% = Sales fell 18%. = a drop of about 18% = −18 % = 下降了18% = 18% lower = All,-18% = 负增长18% = 18% below plan
+7% = rose by 7% = 7% = 增长百分之七 = up 7 per cent = 7% growth
a loss of $1,200 = -$1,200 = $-1,200 = $(1,200) = | Net | (1,200) | = 亏损1200美元 = USD -1,200
3-5 kg = 3~5 kg = 3 – 5 kilograms = 3到5公斤 = 3,000 g to 5,000 g = 3 kg -5 kg = between 3 and 5 kg
$3-5 million = $3M to $5M = 300万-500万美元 = from 3 to 5 million dollars
1.5 s = 1,500 ms = 1.5 seconds = 1500毫秒 = a 1.5-second wait = took 1.5
2 hours = 120 min = 2小时 = 2h
3 percentage points = 3 pp = 3个百分点 = 300 basis points = 3 points
1.2亿元 = ¥120 million = RMB 120M = 120 million yuan = 12,000万元
2 KiB = 2048 bytes = 2 KB
5m = 5 metres
COVID-19 and GPT-4 on 2026-03-09 = On 9 March 2026, COVID 19 and GPT 4
order A-1001 = order 1001 = 订单-1001
North (18%) = North has 18% = North: -18%
fell to 18% = rose to 18% = 增长到18% = makes up 18% = up to 18%
+/-2 mm = ±2 mm = 2 mm
Revenue (in thousands), in USD: 1,200 = $1.2 million
单位：万元 华东 120 = 120万元
region,change_pct North,12 = 12%
"""
OTHER = """
-18% / +18% / the margin is 18%
rose 18% / -18%
增长了18% / 下降18%
an 18% increase / Sales were down by nearly 18%.
Profit was $1,200 / $(1,200)
Profit was 1,200 / | Net | (1,200) |
气温5℃ / 零下5℃ / 5°F
3% / 3 percentage points / 3 stores
3% / 3个百分点 / 3‰
$5 / €5 / £5 / 5元 / 5 cents
5日元 / RMB 5 / 5美元
US$5 / HK$5
5 million / 5 billion / 5万 / 5亿 / 5
5 kg / 5 g / 5斤 / 5 km
5千克 / 5克
200 ms / 200 s / 200分钟
3-5 kg / 3-5 g
8 MB / 8 GB
"""


@pytest.mark.parametrize("line", SAME.strip().splitlines())
def test_the_same_amount_written_another_way_is_no_alarm(line):
    first, *others = line.split(" = ")
    for other in others:
        assert lacking(other, first) == [] and lacking(first, other) == [], other


@pytest.mark.parametrize("line", OTHER.strip().splitlines())
def test_another_sign_or_unit_is_not_backed(line):
    first, *others = line.split(" / ")
    for other in others:
        assert lacking(other, first) and lacking(first, other), other


@pytest.mark.parametrize(
    ("head", "cell", "excerpt", "passes"),
    [
        ("Revenue ($M)", "1.2", "$1.2 million", True),
        ("Revenue ($M)", "1.2", "$1.2 billion", False),
        ("Revenue ($M)", "1.2", "€1.2 million", False),
        ("收入（万元）", "120", "120万元", True),
        ("收入（亿元）", "120", "120万元", False),
        ("Time (ms)", "200", "0.2 s", True),
        ("Time (ms)", "200", "200 s", False),
        ("Time", "200 s", "| Case | Time (ms) |\n| a | 200 |", False),
        ("Time", "200 ms", "| Case | Time (ms) |\n| a | 200 |", True),
        ("Fall (%)", "18", "-18%", True),
        ("Change (%)", "18", "-18%", False),
        ("Change (pp)", "18", "18%", False),
        ("Stores", "18", "18%", False),
    ],
)
def test_a_tables_head_gives_its_column_a_unit(head, cell, excerpt, passes):
    assert (against(f"| What | Share (%) | {head} |\n|-|-|-|\n| North [E1] | | {cell} |", excerpt) == []) == passes


def test_a_text_full_of_units_gives_each_figure_each_meaning_once():
    assert [len(figure.amounts) for figure in set(stated_in("(ms) 5 " * 2000))] == [2]


def test_a_claim_may_add_a_unit_but_not_contradict_its_excerpt():
    assert against("It is 18% [E1].", "North,18", claim="It is 18%.") == []
    (found,) = against("It rose 18% [E1].", "North,-18%", claim="It rose 18%.")
    assert "The figure 18% differs in sign or unit from the evidence, which has -18%" in found


ROW = "42,All,984,29520,-18%"
TWO_WEEKS = "41,All,1200,36000\n42,All,984,29520"
SALES = (asset_folder("sample") / "sales.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("claim", "excerpt", "passes"),
    [
        ("Total revenue fell 45% in week 42", ROW, False),
        ("Revenue fell 42%", ROW, False),
        ("Revenue fell 42% in week 42", "42,All,984,29520", False),
        ("There were 984 million orders", ROW, False),
        ("Revenue was about $29.5k", ROW, True),
        ("Revenue was about $29.9k", ROW, False),
        ("An order was worth $30 in week 42", ROW, True),
        ("Revenue fell 18% in week 42", TWO_WEEKS, True),
        ("Revenue fell 19% in week 42", TWO_WEEKS, False),
        ("Revenue fell 82% in week 42", TWO_WEEKS, False),
        ("Revenue rose 18% in week 42", TWO_WEEKS, False),
        ("Revenue fell by $6,480", TWO_WEEKS, True),
        ("Revenue fell by $6,840", TWO_WEEKS, False),
        ("There were 2,184 orders in all", TWO_WEEKS, True),
        ("Revenue fell by $4,500, from $15,000 to $10,500", SALES, True),
        ("Revenue fell by $4,500", SALES, False),
        ("Churn rose 3 percentage points", "Churn went from 4% to 7%.", True),
        ("Churn is 18%", "churn: 0.184", True),
        ("It costs €20 more", "It was $100 and is $120.", False),
        ("It takes 700 ms more", "It took 800 ms, and now 1.5 s.", True),
    ],
)
def test_a_figure_that_only_a_claim_has_must_follow_from_the_excerpt(claim, excerpt, passes):
    assert (against(f"{claim} [E1].", excerpt, claim) == []) == passes


@pytest.mark.parametrize("excerpt", [ROW, TWO_WEEKS, SALES, "\n".join(SALES.splitlines()[-4:])])
@pytest.mark.parametrize("words", ["fell", "rose", "is"])
def test_few_invented_percentages_follow_by_chance(excerpt, words):
    claims = [f"Revenue {words} {number}% in week 42" for number in range(1, 100)]
    assert sum(not against(f"{claim} [E1].", excerpt, claim) for claim in claims) <= 6


def test_a_claim_may_reckon_with_an_excerpt_that_is_cited_beside_it():
    claims = {"E1": ("Revenue fell by $6,480.", ROW), "E2": ("It was higher.", "41,All,1200,36000,+1%")}
    items = {id: ITEMS["E1"].model_copy(update={"claim": it[0], "excerpt": it[1]}) for id, it in claims.items()}
    text = "It fell by $6,480 [E1, E2].\n\nSo $6,480 is gone [E1]."
    (found,) = problems_of("Sales", text, items, ReportSpec(), ReportRules())
    assert 'only the claim of E1 has it): "So' in found


def test_an_unverified_item_backs_no_figure_unless_a_program_gave_it():
    (found,) = problems("1,200 left [E2].")
    assert "The figure 1,200 is in no verified excerpt (E2 is not verified)" in found
    assert problems_of("Sales", "1,200 left [E2].", ITEMS, ReportSpec(), ReportRules(), programs={"a"}) == []


CUT = "Rival A cut green tea prices by 20% in the North"


@pytest.mark.parametrize(
    ("claim", "excerpt", "right", "wrong"),
    [
        ("It was $36,000.", "41,All,1200,36000,+1%", ["$36,000", "36,000", "3.6万美元"], ["€36,000", "36,000元"]),
        ("It was $10,500.", "42,华东,350,10500,-30%", ["10,500美元"], ["10,500元"]),
        (
            "It fell.",
            "42,华东,350,10500,-30%",
            ["下降了三成", "跌了3成", "周五成交，三成本"],
            ["下降了四成五", "增长三成"],
        ),
        ("It fell 45%.", "North,45", ["下降四成五", "下降四成半"], ["It rose 45%"]),
        (
            "It is cheaper by 20%.",
            CUT,
            ["It is offering 20% off", "the 20% cut", "降价20%", "Increased rivalry lowered prices by 20%"],
            ["It raised green tea prices by 20%", "涨价20%", "a 20% price hike", "It is 20% higher", "It soared 20%"],
        ),
        ("It rose.", "+20%", ["The price cut lifted sales by 20%", "The cut drove sales up by 20%"], [CUT]),
    ],
)
def test_a_report_keeps_the_unit_and_direction_of_its_evidence(claim, excerpt, right, wrong):
    assert [text for text in (*right, *wrong) if against(f"{text} [E1].", excerpt, claim)] == wrong


TABLE = "| Week | Orders |\n|-|-|\n| 43 | 984 |\n"


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        (
            "Was it sent in week 44?\n\nWeek 44 against week 41:\n\nWeeks 39, 40 and 41, week 44 vs 41，第 43 周",
            [],
        ),
        ("Last week 12 shops shut, and in week 43 15% left.", ["12", "15%"]),
        ("Why were there 984 orders?\n\nWhy did it fall 45%?", ["45%"]),
        (f"{TABLE}Source: [E1]", []),
        (f"{TABLE}\n*来源：[E1]*", []),
        (f"Orders [E1]:\n\n{TABLE}", []),
        (f"{TABLE}| 44 | 985 |\n\nSource: [E1]", ["985"]),
        (f"{TABLE}\nIt rained [E1].", ["984"]),
        ("## Next steps\n\n1. Fix the 502 error within 48 hours.\n\n### Later\n\n在72小时内复查", []),
        ("## Next steps\n\nUndo the 45% fall.\n\n## Findings\n\nIt broke within 48 hours.", ["45%", "48 hours"]),
    ],
)
def test_periods_deadlines_and_a_tables_source_line_are_no_alarm(text, refused):
    found = against(f"It fell [E1].\n\n{text}", f"{ROW}\nPayment fails with error 502.")
    assert [problem.removeprefix("The figure ").partition(" is in no")[0] for problem in found] == refused


def test_a_sound_report_passes():
    text = (
        "## 1. Summary\n\nSales fell 18% in week 7 [E1], says week-42.csv (https://example.com/9).\n\n"
        "## 二、**发现**：\n\n### 2.1 The 18%\n\n| # | What | Change (%) |\n|-|-|-|\n| 1 | Sales [E1] | 18 |\n\n"
        "7. We assess that many left [E2].\n\n3、其他"
    )
    spec = {"sections": ["summary", "Findings / 发现"], "avoid": ["ass"]}
    assert problems(text, "Down 18%", "Look at week 7.", **spec) == []


@pytest.mark.parametrize(
    ("text", "more", "problem"),
    [
        ("It fell [E1, E9].", {}, "[E9] is a citation to nothing"),
        ("It fell [E1] [**E9**].", {}, "[E9] is a citation to nothing"),
        ("It fell.", {}, "It cites nothing"),
        ("## 3.5 Million left\n\nIt fell [E1].", {}, "The figure 3.5"),
        ("## 7.2 percent less\n\nIt fell [E1].", {}, "The figure 7.2"),
        ("They left [E2].", {"rules": {"verified_only": True}}, "[E2] is not verified"),
        ("Risks [E1]\n\n```\n## Risks\n```", {"sections": ["Risks"]}, '"Risks" is missing'),
        ("## Risks\n\n### Some\n\n## Next\n\n[E1]", {"sections": ["Risks"]}, '"Risks" is empty'),
        ("It fell 18% [E2].", {}, "figure 18%"),
        ("It fell [E1].\n\nBy 18%.", {}, "figure 18%"),
        ("- It fell [E1].\n- By 18%.", {}, "figure 18%"),
        ("| a |\n|-|\n| [E1] |\n| 18% |", {}, "figure 18%"),
        ("It fell **180**% [E1].", {}, "figure 180%"),
        ("It fell [E1].", {"title": "1,200 left"}, "figure 1,200"),
        ("## 75 shops shut\n\nIt fell [E1].", {}, "figure 75"),
        ("It fell 18%, then 19%.", {"citations": False}, "figure 19%"),
        ("A SURE\n**thi\u200bng** [E1]", {"avoid": ["sure thing"]}, '"sure thing"'),
        ("我们保证增长[E1]", {"rules": {"forbidden": ["保证"]}}, '"保证"'),
    ],
)
def test_each_fault_is_named_once(text, more, problem):
    (found,) = problems(text, **more)
    assert problem in found


def test_figures_can_go_unchecked_and_the_list_is_bounded():
    text = " ".join(map(str, range(100, 200))) + " [E1]"
    assert problems(text, rules={"figures": False}) == []
    assert len(found := problems(text)) == MAX_PROBLEMS + 1 and "70 more" in found[-1]


_PIECES = [
    *"[]E19０٣,.-%#|*\n 十百万亿点两月日",
    "百分之",
    "May ",
    "one ",
    "ſix",
    "hundred ",
    "million",
    "k",
    "K",
    "İ",
    "[E1",
    *"$(−+ sm元",
    "kg",
    "fell ",
    " to ",
    "USD",
    "in ",
    "week ",
    "成",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(_PIECES), max_size=25).map("".join))
def test_any_text_backs_its_own_figures_and_keeps_its_citations(text):
    assert lacking(text, text) == []
    assert cited(tidy(text)) == cited(text)
    assert any("[E7]" in problem for problem in problems(f"[E7]\n\n{text}"))
