from tests.support.rig import report, stages_of
from tests.support.scripted import call, say

JOB = "---\ndescription: '1.10'\n---\nBe brief.\n\n1. Build: write out.txt.\n2. Tell the user.\n"


def propose(**gate):
    return call("propose_gates", gates=[gate])


async def test_an_import_needs_no_model_runs_and_exports(rig, write):
    ran = rig.cli("import", str(write("job.md", JOB)))
    assert (ran.returncode, ran.stdout) == (0, f"{rig.home}/workflows/job/WORKFLOW.md\n")
    assert rig.model.requests == []
    rig.script(report(), report())
    assert stages_of(await rig.start()) == ["build", "tell-the-user"]
    assert "Be brief." in rig.model.requests[0].text and "write out.txt" in rig.model.requests[0].text
    assert rig.cli("export", "job", "skills/job", "--skill").returncode == 0
    assert "## Step 2: Tell the user" in (rig.workspace / "skills/job/SKILL.md").read_text()


def test_refine_adds_only_gates_and_shows_them(rig, write, library, convert, tmp_path):
    check = f"touch {tmp_path}/ran && test -s out.txt"
    rig.script(
        propose(stage="nowhere", checks=["make"]),
        propose(stage="build", checks=['sh "$WORKFLOW_DIR/gone.sh"']),
        propose(stage="build", checks=[check], review_prompt="Is it whole?"),
    )
    ran = rig.cli("import", str(write("job.md", JOB)), "--refine")
    assert f"build: check: {check}\n  build: review: Is it whole?" in ran.stderr
    assert "gone.sh`, which the folder lacks" in rig.model.requests[-1].text
    expected = convert(JOB).model_dump()
    expected["stages"][0].update(
        checks=({"run": check, "timeout": 600, "keep": False},), review=True, review_prompt="Is it whole?"
    )
    assert library.find("job").require().model_dump() == expected
    assert not (tmp_path / "ran").exists()


def test_nothing_is_imported_without_a_valid_proposal(rig, write):
    rig.script(*(propose(stage="build", checks=[check]) for check in ("make || true", "test 'a", "")), say("No."))
    ran = rig.cli("import", str(write("job.md", JOB)), "--refine")
    assert ran.returncode == 1 and "Nothing was imported" in ran.stderr
    assert all(words in rig.model.requests[-1].text for words in ("can't fail", "not valid shell", "is empty"))
    assert not (rig.home / "workflows").exists()
