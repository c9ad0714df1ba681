"""What an export leaves out, and what it says of drafts and errors."""

import pytest

from handrail.authoring.bundles.bundle import unpack
from tests.support.rig import stage, workflow_text
from tests.support.served import served

KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "Zm9v" * 16
SECRET = {
    **dict.fromkeys((".env", ".env.local", "deploy/prod.env", ".netrc", ".aws/credentials", "id_ed25519"), "planted"),
    "tls/server.pem": KEY,
    "account.json": '{"private_key": "' + KEY.replace("\n", "\\n") + '"}',
}
KEPT = {
    ".env.example": "TOKEN=",
    "id_ed25519.pub": "ssh-ed25519 AAAA",
    "tls/ca.pem": KEY.replace("PRIVATE KEY", "CERTIFICATE"),
    "scripts/scan.sh": f"grep -r -- '{KEY.splitlines()[0]}' .",
}
LEFT_OUT = sorted([*SECRET, ".git", "settings.txt"])


@pytest.fixture
def folder(rig):
    folder = rig.workflow(stage("work"))
    for name, text in {**SECRET, **KEPT, ".git/config": "planted"}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "settings.txt").symlink_to(".env")
    return folder


def export(rig, *arguments):
    return rig.cli("export", "job", *arguments)


async def download(api, path):
    async with api.session.get(api.url + path, headers={"Authorization": f"Bearer {api.token}"}) as answer:
        return unpack(await answer.read()).files, answer.headers.get("Handrail-Left-Out")


async def test_secrets_are_left_out_of_every_export_with_a_notice(rig, folder):
    async with served(rig) as api:
        (choice,) = (await api.get("/api/workflows/job/export/choices"))["choices"]
        files, header = await download(api, "/api/workflows/job/export")
    assert choice["left_out"] == LEFT_OUT == header.split(", ") and files.keys() == {"WORKFLOW.md", *KEPT}

    for arguments in (["job.flow.zip"], ["skill", "--skill"]):
        said = export(rig, *arguments).stderr
        assert "may hold secrets" in said and all(f"`{name}`" in said for name in LEFT_OUT)
    assert unpack((rig.workspace / "job.flow.zip").read_bytes()).files == files
    skill = rig.workspace / "skill"
    assert {str(it.relative_to(skill)) for it in skill.rglob("*") if it.is_file()} == {"SKILL.md", *files}


async def test_a_draft_or_errors_are_said_and_the_other_sides_offered(rig):
    async def choices():
        found = (await api.get("/api/workflows/job/export/choices"))["choices"]
        return {it["side"]: " ".join(it["errors"]) for it in found}

    async def save(goal, **how):
        digest = (await api.get("/api/workflows/job"))["hash"]
        source = workflow_text([stage("work", goal=goal)])
        return await api.ask("PUT", "/api/workflows/job", {"source": source, "hash": digest, **how})

    folder = rig.workflow(stage("work"))
    async with served(rig) as api:
        await save("Published.")
        drafted = await save("Drafted.", draft=True)
        assert await choices() == {"draft": "", "published": ""}
        for query, goal in (("", b"Published."), ("?draft=true", b"Drafted.")):
            assert goal in (await download(api, f"/api/workflows/job/export{query}"))[0]["WORKFLOW.md"].content
        assert "add --draft" in export(rig, "old.flow.zip").stderr
        export(rig, "new.flow.zip", "--draft")
        assert b"Drafted." in unpack((rig.workspace / "new.flow.zip").read_bytes()).files["WORKFLOW.md"].content

        await api.ask("DELETE", f"/api/workflows/job/draft?hash={drafted['hash']}")
        (folder / ".env").write_text("planted")
        rig.workflow(stage("work", instructions_file=".env"))
        assert "takes its instructions from `.env`" in (await choices())["published"]
        rig.workflow(stage("work", "nowhere"))
        found = await choices()
        assert "`nowhere`" in found["published"] and found["version"] == ""
