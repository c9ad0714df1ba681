import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handrail.authoring.importers.formats import read


@pytest.mark.parametrize(
    "text",
    [
        "# T\n## Step 1: Build\nx\n### Step 1: Inner\n### Step 2: Inner\n## Step 2 - Ship\ny",
        "## Phase 0. Build\n1. a\n2. b\n## Aside\n## 🚀 Phase 1: **Ship**",
        "**Step 1: Build**\n\nx\n\n**Step 2: Ship**\n\ny",
        "## 第一步：Build\n## 第二步：Ship",
        "## Rules\n### 1. Be kind\n### 2. Be quick\n## Loop\n### 1. Build\n### 2) Ship",
        "## Steps\n### Build\n### Ship\n## Notes",
        "## Steps\n- [ ] Build\n- [ ] Ship",
        "## Rules\n1. a\n2. b\n## Process\n1. **Build** it all\n1. Ship. Then rest.",
        "# T\n1. Build\n```sh\n# Step 1: no\n3. no\n```\n2. Ship",
        "Step 1: Build\n---\nx\n\n---\n\nStep 2: Ship\n---",
    ],
)
def test_steps_become_stages_in_a_line(convert, text):
    workflow = convert(text)
    assert [(stage.id, [route.to for route in stage.next]) for stage in workflow.stages] == [
        ("build", ["ship"]),
        ("ship", []),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Review the code.",
        pytest.param("*a " * 1200 + "b* " * 1200 + "c", id="deep"),
        "## Step 1: Alone\nx",
        "# T\n## Create\n### Step 1: a\n### Step 2: b\n## Edit\n### Step 1: c\n### Step 2: d",
        "## Steps to add\n1. a\n2. b\n## Steps to remove\n1. c\n2. d",
        "Choose one of these:\n1. a\n2. b",
        "# T\n## Colours\n1. red\n2. blue",
        "```\n1. a\n2. b\n```\n> 1. c\n> 2. d",
        "---\nA rule, not frontmatter\n\n---\nMore",
        "".join(f"{number}. Go\n" for number in range(1, 202)).strip(),
    ],
)
def test_without_clear_steps_all_of_it_is_one_stage(convert, text):
    assert [stage.instructions for stage in convert(text).stages] == [text]


def test_each_part_goes_where_it_belongs(convert):
    workflow = convert(
        "# Ship\n\nShip it safely.\n\n1. Test:\n   ```sh\n   make \\\n     test\n   ```\n"
        "2. Test\n\n```\nmake lint\n```\n\n---\n\n## Notes\nNever on a Friday.\n"
    )
    assert workflow.description == "Ship it safely."
    assert [(stage.id, stage.goal, stage.instructions) for stage in workflow.stages] == [
        ("test", "Test:", "```sh\nmake \\\n  test\n```"),
        ("test-2", "Test", "```\nmake lint\n```"),
    ]
    assert workflow.body.startswith("# Ship\n\nShip it safely.\n\n(The steps are this workflow's stages: test, test-2")
    assert workflow.body.endswith("---\n\n## Notes\nNever on a Friday.")


SHAPES = [
    *("## Step {n}: {w}", "### Phase {n} {w} ##", "## {n}. {w}", "**Step {n}** {w}", "# {w}", "## Steps", "### {w}"),
    *("{n}. {w}", "{n}) {w}", "{n}.\t{w}", "{n}.", "{n}. # {w}", "- {w}", "   - {w}", "   {w}", "    {w}", "\t{w}"),
    *("{w}", "{w}  ", "", "", "---", "===", "```", "   ```{w}", "> {w}", "<!-- {w} -->", "[{w}]: /x", "| {w} |"),
]
ODD = st.text("a:#'\"\\*&{[`-|é步😀\x1b\x7f\ufeff", max_size=4) | st.sampled_from(["\x85a", "\u2028a", ": a", " #a"])
LINES = st.lists(st.tuples(st.sampled_from(SHAPES), ODD), max_size=5)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([*SHAPES[:4], *SHAPES[7:10]]), st.lists(LINES, min_size=1, max_size=4))
def test_no_text_is_lost_or_doubled(convert, marker, sections):
    words, lines = [], ["Opening.", ""]
    for number, section in enumerate(sections, 1):
        for shape, odd in [("", ""), (marker, ""), *section]:
            word = f"w{len(words)}w{odd}w"
            words += [word] * ("{w}" in shape)
            lines.append(shape.format(n=number, w=word))
    workflow = convert("\n".join(lines))
    parts = [f"{stage.goal}\n{stage.instructions}" for stage in workflow.stages]
    body = re.sub(r"\(The steps are this workflow's stages: .*\)", "", workflow.body)
    assert [word for word in words if "\n".join([body, *parts]).count(word) != 1] == []
    in_stages = [int(number) for number in re.findall(r"w(\d+)w", "\n".join(parts))]
    assert in_stages == sorted(in_stages)


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000"])
@pytest.mark.parametrize("text", ["1._Build_it\n___-_Use_make\n2. Ship", "##_1._Build_it\n-_Use_make\n##_2._Ship"])
def test_pasted_spaces_hide_no_step_and_stay_in_the_text(convert, text, space):
    first, second = convert(text.replace("_", space)).stages
    assert (first.id, second.id) == ("build-it", "ship")
    assert first.goal.endswith(f"Build{space}it") and "#" not in first.goal
    assert first.instructions == f"-{space}Use{space}make"


@pytest.mark.parametrize("text", ["One  \ntwo", "```make\nall:\n\tcc a.c\n```", "One\n \n\t\ntwo"])
def test_tabs_and_trailing_spaces_leave_the_file_fit_to_edit(write, text):
    draft = read(write("job.md", text))
    assert draft.load().require().stages[0].instructions == text
    assert "instructions: |-\n" + "".join(f"      {line}\n" for line in text.split("\n")) in draft.text
