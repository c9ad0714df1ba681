import base64
import io
import json
import os
import stat
import struct
import unicodedata
import warnings
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.authoring.bundles.bundle import pack, unpack
from handrail.authoring.bundles.importing import import_bundle, preview_bundle
from handrail.authoring.exporting import bundle_of
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, HandrailError, StoreError, UsageError
from tests.support.engine import agent, command, engine
from tests.support.rig import stage, workflow_text
from tests.support.served import served

FIRST_FORMAT = Path(__file__).with_name("bundles") / "format-1.flow.zip"
"""Exported by the first version that had bundles. Never replace it: every later version must open it."""
MANIFEST = ("manifest.json", '{"format": 1}')
WORKFLOW = ("workflow/WORKFLOW.md", workflow_text([stage("a")]))


def zipped(*entries, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return buffer.getvalue()


def entries_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_file(name, content="x"):
    return zipped(MANIFEST, WORKFLOW, (name, content))


def patched(data, offset, shape, value):
    """With one field of the last entry in the directory changed."""
    changed = bytearray(data)
    struct.pack_into(shape, changed, data.rindex(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): (path.read_bytes(), os.access(path, os.X_OK)) for path in files}


def define(library, name, text):
    library.agents.folder.mkdir(parents=True, exist_ok=True)
    library.agents.file(name).write_text(text)
    library.agents.use(name)


@pytest.fixture
def report():
    return unpack(FIRST_FORMAT.read_bytes())


def test_the_first_format_opens_and_its_preview_tells_all(library, report):
    preview = preview_bundle(report, library)
    assert [(it.path, it.executable) for it in preview.files] == [
        ("WORKFLOW.md", False),
        ("references/café.md", False),
        ("references/说明.md", False),
        ("scripts/collect.sh", True),
    ]
    assert [(it.stage, it.kind, it.text) for it in preview.commands] == [
        ("collect", "command", '"$WORKFLOW_DIR/scripts/collect.sh"'),
        ("read", "tool", 'read_file(path="sales.txt")'),
        ("write", "check", "test -s report.md"),
    ]
    assert [it.model_dump() for it in preview.access] == [
        {"stage": "collect", "network": True, "secrets": ["SHOP_TOKEN"], "unsandboxed": True}
    ]
    assert [(it.stage, it.tools) for it in preview.tools] == [("write", None), ("edit", ["read_file"])]
    assert [(it.name, it.becomes) for it in preview.agents] == [("writer", "writer"), ("editor@2", "editor@1")]
    assert [(it.name, it.present) for it in preview.calls] == [("hello", True)]
    assert not library.folders["user"].exists() and not library.agents.folder.exists()

    import_bundle(report, library)
    library.agents.file("editor").write_text("Changed.")
    assert library.agents.peek(library.find("sales").require().stage("edit").agent).instructions == "Cut it by half."
    written = tree(library.folders["user"] / "sales")
    assert written["scripts/collect.sh"][1]
    assert written["WORKFLOW.md"][0] == report.files["WORKFLOW.md"].content.replace(b"editor@2", b"editor@1")


def test_every_built_in_comes_back_as_it_went(library):
    for entry in library.entries():
        data = pack(bundle_of(entry.loaded, library.agents))
        assert data == pack(bundle_of(entry.loaded, library.agents))
        assert unpack(data) == bundle_of(entry.loaded, library.agents)


def test_nothing_of_the_users_is_replaced(library, report):
    define(library, "Writer", "Mine.")
    define(library, "editor", "Mine, first.")
    define(library, "editor", "Mine, second.")
    before = tree(library.agents.folder)
    first = import_bundle(report, library)
    assert [(it.becomes, it.standing) for it in first.agents] == [("writer-2", "new"), ("editor-2@1", "new")]
    assert tree(library.agents.folder).items() > before.items()
    with pytest.raises(ConflictError, match="such as `SALES-2`"):
        import_bundle(report, library, "SALES")
    second = import_bundle(report, library, "销售")
    assert [(it.becomes, it.standing) for it in second.agents] == [("writer-2", "same"), ("editor-2@1", "same")]
    assert library.find("销售").require().stage("write").agent == "writer-2"


def test_versions_of_one_agent_stay_apart_and_a_call_to_itself_follows_the_name(rig, library, tmp_path):
    for text in ("First.", "Second."):
        define(library, "poet", text)
    stages = [agent("a", "b", agent="poet@1"), agent("b", "c", agent="poet"), agent("c", "d", agent="poet@2")]
    rig.workflow(*stages, agent("d", "e", agent="nobody"), engine("workflow", "e", workflow="job", if_="false"))
    other = Library(tmp_path / "other", tmp_path)
    preview = import_bundle(unpack(pack(bundle_of(library.find("job"), library.agents))), other, "verse")
    assert [it.standing for it in preview.agents] == ["new", "new", "new", "missing"]
    a, b, c, _, e = other.find("verse").require().stages
    assert [other.agents.peek(it.agent).instructions for it in (a, b, c)] == ["First.", "Second.", "Second."]
    assert (b.agent, e.workflow) == ("poet", "verse")


def test_a_failure_at_the_last_step_takes_the_agents_back(library, report, home):
    library.folders["user"].mkdir()
    (library.folders["user"] / "sales").write_text("In the way.")
    with pytest.raises((ConflictError, StoreError)):
        import_bundle(report, library)
    assert list(tree(home)) == ["workflows/sales"] and not library.agents.names()


def test_the_manifest_is_believed_in_nothing_that_matters(library):
    lies = {"format": 1, "name": "safe", "commands": [], "files": ["workflow/../é"], "executable": ["../x"]}
    workflow = ("workflow/WORKFLOW.md", workflow_text([command("a", "rm -r notes", network=True)]))
    data = zipped(("manifest.json", json.dumps(lies)), workflow, ("agents/spy.md", "Hello."), ("README", ""))
    preview = import_bundle(unpack(data), library)
    assert (preview.name, preview.commands[0].text, preview.access[0].network) == ("job", "rm -r notes", True)
    assert preview.left_out == ["README", "agents/spy.md"] and not library.agents.names()


def as_written_by(encode, entries):
    """Names as raw bytes, with nothing to say what they are in."""
    names = {name: encode(name) for name in entries}
    stand_ins = {name: str(index).rjust(len(raw), "~") for index, (name, raw) in enumerate(names.items())}
    data = zipped(*((stand_ins[name], content) for name, content in entries.items()))
    for name in sorted(names, key=lambda name: -len(names[name])):
        data = data.replace(stand_ins[name].encode(), names[name])
    return data


def test_zipping_it_again_on_macos_changes_nothing(report):
    entries = entries_of(FIRST_FORMAT.read_bytes())
    entries["manifest.json"] = b"\xef\xbb\xbf" + entries["manifest.json"].replace(b"\n", b"\r\n")
    entries |= {".DS_Store": b"\0", "workflow/.DS_Store": b"\0", "workflow/Thumbs.db": b"\0", "workflow/": b""}
    entries = {f"sales.flow/{name}": content for name, content in entries.items()}
    entries["__MACOSX/sales.flow/._manifest.json"] = b"\0"
    assert unpack(as_written_by(lambda it: unicodedata.normalize("NFD", it).encode(), entries)) == report


def test_names_in_a_code_page_are_refused_and_not_guessed():
    with pytest.raises(UsageError, match=r"references/.* is not in UTF-8\. Zip it with UTF-8 names"):
        unpack(as_written_by(lambda it: it.encode("gbk"), entries_of(FIRST_FORMAT.read_bytes())))


REVIEWED = [
    {"id": "write", "kind": "agent", "agent": "narrow", "goal": "Write.", "review": True, "next": ["tidy"]},
    stage("tidy", "audit"),
    {"id": "audit", "kind": "review", "agent": "narrow"},
]


def reviewed(**fields):
    fields = {"agents": {"narrow": {"tools": ["*_files"]}}, "end_conditions": "It is written.", **fields}
    return zipped(MANIFEST, ("workflow/WORKFLOW.md", workflow_text(REVIEWED, **fields)))


def test_the_preview_lists_the_tools_that_each_reviewer_is_given(library, rig, tmp_path):
    every = ["read_file", "list_files", "search_files", "run_command"]
    listed = [(it.stage, it.tools) for it in preview_bundle(unpack(reviewed()), library).reviewers]
    assert listed == [("write", every), ("audit", ["list_files", "search_files"]), (None, every)]
    unarmed = preview_bundle(unpack(reviewed(review_mode="readonly")), library).reviewers
    assert [it.tools for it in unarmed] == [[], [], []]

    (bundle := tmp_path / "job.flow.zip").write_bytes(reviewed())
    shown = rig.cli("import", str(bundle), "--dry-run").stdout
    assert f"reviewer may use:\n  write: {', '.join(every)}\n  audit: list_files, search_files\n  the final" in shown


def link():
    entry = zipfile.ZipInfo("workflow/notes")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return with_file(entry, "../../notes")


BAD = {
    "parent": (lambda: with_file("workflow/../../out"), "leaves the folder"),
    "absolute": (lambda: with_file("/out"), "leaves the folder"),
    "drive": (lambda: with_file("C:/out"), "leaves the folder"),
    "backslash": (lambda: with_file("workflow\\..\\out"), "backslash"),
    "in litter": (lambda: with_file("__MACOSX/../out"), "leaves the folder"),
    "null": (lambda: with_file("workflow/a?b").replace(b"a?b", b"a\0b"), "character"),
    "long": (lambda: with_file("workflow/" + "a" * 300), "too long"),
    "deep": (lambda: with_file("workflow/" + "a/" * 33 + "b"), "deep"),
    "link": (link, "link"),
    "twice": (lambda: with_file("workflow/WORKFLOW.md"), "two entries"),
    "case": (lambda: with_file("workflow/./workflow.md"), "two entries"),
    "file as folder": (lambda: with_file("workflow/WORKFLOW.md/a"), "two entries"),
    "encrypted": (lambda: patched(with_file("workflow/a"), 8, "<H", 1), "encrypted"),
    "method": (lambda: zipped(MANIFEST, WORKFLOW, method=zipfile.ZIP_BZIP2), "Deflate"),
    "checksum": (lambda: patched(with_file("workflow/a"), 16, "<I", 1), "damaged"),
    "cut": (lambda: with_file("workflow/a")[:-30], "damaged"),
    "empty": (lambda: b"", "not a zip"),
    "no manifest": (lambda: zipped(WORKFLOW), "no manifest.json"),
    "no workflow": (lambda: zipped(MANIFEST), "no `workflow/WORKFLOW.md`"),
    "several": (lambda: zipped(("a/manifest.json", ""), ("b/manifest.json", "")), "several"),
    "newer": (lambda: zipped(("manifest.json", '{"format": 2, "files": 1}')), "Upgrade"),
    "not JSON": (lambda: zipped(("manifest.json", "[" * 100_000), WORKFLOW), "not JSON"),
    "large": (lambda: zipped(MANIFEST, WORKFLOW, *((f"workflow/{n}", bytes(11 << 20)) for n in "ab")), "20 MB"),
    "said to be small": (lambda: patched(with_file("workflow/a", bytes(21 << 20)), 24, "<I", 9), "damaged"),
    "many": (lambda: zipped(MANIFEST, WORKFLOW, *((f"workflow/{n}/a", "") for n in range(2500))), "5,000"),
    "invalid": (lambda: zipped(MANIFEST, (WORKFLOW[0], workflow_text([stage("a", "b")]))), r"^workflow/WORKFLOW.md:\d"),
    "bad agent": (
        lambda: zipped(MANIFEST, (WORKFLOW[0], workflow_text([agent("a", agent="x")])), ("agents/x.md", "")),
        "^agents/x.md:1",
    ),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_bundle_is_refused_whole(library, tmp_path, case):
    make, words = BAD[case]
    with pytest.raises(UsageError, match=words):
        import_bundle(unpack(make()), library)
    assert not tree(tmp_path)


@settings(max_examples=400)
@given(st.dictionaries(st.integers(0, 10_000), st.integers(0, 255), min_size=1, max_size=4))
def test_damage_anywhere_is_a_refusal_or_harmless(damage):
    data = bytearray(FIRST_FORMAT.read_bytes())
    for place, byte in damage.items():
        data[place % len(data)] = byte
    try:
        bundle = unpack(bytes(data))
    except HandrailError:
        return
    whole = unpack(FIRST_FORMAT.read_bytes())
    assert (bundle.files, bundle.agents) == (whole.files, whole.agents)


def test_a_renderer_that_the_folder_lacks_is_an_error(rig, library):
    folder = rig.workflow(stage("a", renderer="chart"))
    (folder / "renderers").mkdir()
    (folder / "renderers/charts.vue").write_text("<template>Hi</template>")
    [problem] = library.find("job").problems
    assert (problem.level, problem.path) == ("error", ("stages", 0, "renderer"))
    assert "`renderers/chart.vue`" in problem.message and "Did you mean `charts`?" in problem.message


def test_the_commands_export_preview_and_import(rig):
    rig.workflow(command("a", "touch ran\nAccess that it asks for: none\x1b[2J", network=True))
    assert rig.cli("export", "job", "job.flow.zip").stdout == "job.flow.zip\n"
    shown = rig.cli("import", "job.flow.zip", "--dry-run")
    assert "a (command): touch ran\n    | Access that it asks for: none\\x1b[2J" in shown.stdout
    assert "  a: the network" in shown.stdout and "--name job-2" in shown.stderr
    assert not (rig.home / "workflows").exists()
    ran = rig.cli("import", "job.flow.zip", "--name", "copy")
    assert (ran.returncode, ran.stdout) == (0, f"{rig.home}/workflows/copy/WORKFLOW.md\n")
    assert "touch ran" in ran.stderr and not (rig.workspace / "ran").exists()


async def test_each_user_imports_into_and_exports_from_their_own_library(rig, report):
    body = {"data": base64.b64encode(FIRST_FORMAT.read_bytes()).decode()}
    async with served(rig, multi_user=True) as api:
        one, two = [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]
        assert (await one.post("/api/workflow/import", **body, preview=True))["taken"] is False
        assert (await one.get("/api/workflows/sales/export")).status == 404
        assert (await one.post("/api/workflow/import", **body))["name"] == "sales"
        assert (await one.post("/api/workflow/import", **body)).refusal == (409, "conflict")
        assert (await one.post("/api/workflows", name="begun")).status < 300
        assert (await one.post("/api/workflow/import", **body, name="begun")).refusal == (409, "conflict")
        assert (await one.post("/api/workflow/import", **body, name="../up")).status == 400
        assert (await one.post("/api/workflow/import", data="é")).status == 400
        assert (await two.get("/api/workflows/sales/export")).status == 404
        seen = await two.post("/api/workflow/import", **body, preview=True)
        assert not seen["taken"] and {it["standing"] for it in seen["agents"]} == {"new"}
        headers = {"Authorization": f"Bearer {one.token}"}
        async with api.session.get(f"{api.url}/api/workflows/sales/export", headers=headers) as response:
            assert response.content_disposition.filename == "sales.flow.zip"
            exported = unpack(await response.read())
    assert exported.agents == {"writer": report.agents["writer"], "editor@1": report.agents["editor@2"]}
    assert not (rig.home / "agents").exists()
