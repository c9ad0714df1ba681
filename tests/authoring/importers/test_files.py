import os

import pytest
import yaml

from handrail.authoring.importers.formats import read
from handrail.authoring.importers.skill import write_skill
from handrail.base.errors import ConflictError, UsageError
from handrail.base.folders import asset_folder
from handrail.workflow.folder import folder_hash
from handrail.workflow.parser import load_workflow

STEPS = "## Step 1: Build\nRun scripts/build.sh.\n\n---\n\n## Step 2: Ship\nSee [how](references/how%20to.md#top).\n"
SKILL = f"---\nname: ship\ndescription: Ship it.\n---\n{STEPS}"


def notes(draft):
    return [(note.line, note.message) for note in draft.notes]


def test_a_skill_brings_its_folder_and_goes_by_its_own_name(write, library, home):
    folder = write("other/SKILL.md", SKILL).parent
    write("other/scripts/build.sh", "make").chmod(0o755)
    write("other/references/how to.md", b"\xff\x00")
    before = folder_hash(folder)
    draft = read(folder)
    assert notes(draft) == [(2, "It goes by its `name`, `ship`, and not by its folder's, `other`.")]
    entry = draft.install(library)
    assert entry.path == home / "workflows/ship"
    assert os.access(entry.path / "scripts/build.sh", os.X_OK)
    assert (entry.path / "references/how to.md").read_bytes() == b"\xff\x00"
    assert "`$WORKFLOW_DIR`: `references/` and `scripts/`" in entry.loaded.workflow.body
    assert folder_hash(folder) == before


def test_a_lone_file_brings_only_what_it_points_to(write):
    for name in ("in/scripts/build.sh", "in/references/how to.md", "in/other.md", "in/.env", "out.md"):
        write(name, "x")
    file = write("in/job.md", f"{STEPS}\n[a](.env) [b](../out.md) [c](link.md) [d](https://example.com/x)")
    file.with_name("link.md").symlink_to("../out.md")
    draft = read(file)
    assert sorted(draft.files) == ["references/how to.md", "scripts/build.sh"]
    assert [text.split("`")[1] for line, text in notes(draft) if line == 9] == [".env", "../out.md", "link.md"]


def test_a_slash_command(write):
    head = "allowed-tools: Bash(git add:*)\nargument-hint: [id] [level]\ndisable-model-invocation: true\n# Mine"
    draft = read(write("Fix Issue.md", f"---\n{head}\n---\nFix $ARGUMENTS, given !`git status`."))
    workflow = draft.load().require()
    assert (workflow.name, workflow.auto_activate) == ("fix-issue", False)
    assert workflow.model_extra == {"x-frontmatter": head}
    assert "the form [id] [level]" in workflow.body and "has not been run" in workflow.body
    assert (2, "`allowed-tools` has no effect here. It is kept under `x-frontmatter`.") in notes(draft)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("description: Use when: asked", "Use when: asked"),
        ("description: Fix issue #12 now", "Fix issue #12 now"),
        ('description: "Ship" it', '"Ship" it'),
        ("description: *.py files\n\tand more", "*.py files and more"),
        ("description:Ship", "Ship"),
        ("description：发布", "发布"),
        ("description: >\n  Two\n  lines\nhint: [a] [b]", "Two lines"),
        ("description: 1.10", "1.10"),
        ("description: [Beta] ships", "[Beta] ships"),
    ],
)
def test_frontmatter_that_is_not_quite_yaml(convert, typed, meant):
    assert convert(f"---\n{typed}\n---\nGo.").description == meant


def test_the_way_it_was_saved_changes_nothing(convert):
    saved = [f"\ufeff{SKILL}", SKILL.replace("\n", "\r\n"), SKILL.replace("\n", "\r"), f"\n\n{SKILL}"]
    assert [convert(text) for text in saved] == [convert(SKILL)] * 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n---\nname: a\nGo.", ":2: error: The frontmatter is never closed"),
        ("---\nname: a\n\n# Title\nGo on.\n\n---\nMore", ":5: error: This line is in the frontmatter"),
        ("---\nname: a\nname: b\n---\nGo.", ":3: error: `name` is given twice, here and on line 2"),
        ("---\nname: status\n---\nGo.", ":2: error: The name `status` is taken .* --name"),
        ("---\nname: a\n---\n", ":3: error: There is no procedure"),
        ("---\nname: a\ndescription: d\nentry: b\nstages:\n- {id: a, goal: g}\n---\nGo.", ":4: error: "),
        ("", ":1: error: There is no procedure"),
        ("Go\ncafé".encode("cp1252"), ":2: error: .* not UTF-8"),
        ("Go".encode("utf-16-le"), ":1: error: .* not UTF-8"),
        pytest.param("a\n" * 20_001, "more than 20,000 lines", id="long"),
    ],
)
def test_what_is_unclear_gets_its_line(write, content, message):
    with pytest.raises(UsageError, match=message):
        read(write("job.md", content))


def test_import_never_overwrites(write, library, home):
    file = write("job.md", STEPS)
    before = folder_hash(read(file).install(library).path)
    (home / "workflows/empty").mkdir()
    for name in (None, "hello", "empty"):
        with pytest.raises(ConflictError, match="--name"):
            read(write("job.md", "Other."), name).install(library)
    with pytest.raises(UsageError, match="one word"):
        read(file, "../up")
    assert folder_hash(home / "workflows/job") == before
    assert sorted(os.listdir(home / "workflows")) == ["empty", "job"]


@pytest.mark.parametrize("original", sorted(asset_folder("workflows").glob("*/")), ids=lambda path: path.name)
def test_importing_an_export_gives_the_same_workflow(original, tmp_path, library):
    workflow = load_workflow(original).require()
    file = write_skill(load_workflow(original), tmp_path / "skill")
    _, head, text = file.read_text().split("---\n", 2)
    assert yaml.safe_load(head)["name"] == "skill"
    for stage in workflow.stages:
        words = [getattr(stage, key, None) or "" for key in ("goal", "instructions", "run", "prompt", "review_prompt")]
        for part in (*words, *(check.run for check in getattr(stage, "checks", ()))):
            assert part.strip() in text
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert read(file.parent).text == (original / "WORKFLOW.md").read_text()
    entry = read(file.parent, "copy").install(library)
    assert entry.loaded.workflow.model_dump() == workflow.model_dump() | {"name": "copy"}
    (entry.path / "WORKFLOW.md").write_bytes((original / "WORKFLOW.md").read_bytes())
    assert folder_hash(entry.path) == folder_hash(original)


def test_an_edit_to_an_export_is_not_dropped(tmp_path, library):
    file = write_skill(library.find("fix-bug"), tmp_path / "fix/SKILL.md")
    file.write_text(file.read_text() + "\nAlways say thanks.\n")
    with pytest.raises(UsageError, match="for its text"):
        read(file.parent)
    draft = read(file)
    assert "Always say thanks." in draft.load().require().body
    assert "original-WORKFLOW.md" in draft.files


def test_export_needs_a_new_folder_with_a_skills_name(tmp_path, library):
    with pytest.raises(ConflictError, match="already exists"):
        write_skill(library.find("hello"), tmp_path)
    with pytest.raises(UsageError, match="lower-case"):
        write_skill(library.find("hello"), tmp_path / "Hello.md")
    assert not (tmp_path / "Hello.md").exists()


@pytest.mark.parametrize(
    ("inside", "lines"),
    [
        ("\n# Title\n\n## Step 1: Build\n", [4]),
        ("## Rules\nNote: be careful\n", [3]),
        ("tags:\n# Rules\n- Be careful", [4]),
        ("\n# Who wrote it\nauthor: me", []),
        ("notes: |\n  # Title\n\n  Text", []),
    ],
)
def test_a_heading_in_frontmatter_that_a_rule_closes_gets_its_line(write, inside, lines):
    draft = read(write("job.md", f"---\ndescription: d\n{inside}\n---\n{STEPS}"))
    assert [line for line, text in notes(draft) if "looks like a heading" in text] == lines


@pytest.mark.parametrize("text", [STEPS, "Go.\n\n1. Build\n2. Ship"])
def test_an_export_does_not_repeat_a_steps_heading_as_its_goal(write, tmp_path, library, text):
    exported = write_skill(read(write("job.md", text)).install(library).loaded, tmp_path / "out")
    assert [line for line in exported.read_text().split("\n") if line.endswith("Ship")] == ["## Step 2: Ship"]


def test_a_workflow_is_renamed_whatever_yaml_it_is_written_in(write):
    text = "---\ndescription: Prüfung  # Kept.\nname: job\nentry: a\nstages: [{id: a, goal: Sound?}]\n---\n"
    assert read(write("job.md", text), "other").text == text.replace("job", "other")


def test_the_last_line_break_is_no_line(write):
    assert read(write("job.md", "Do it." + "\n" * 20_000)).name == "job"
