"""`handrail receipt`, `key` and `verify`."""

import base64
import json
import os
import subprocess
import sys
import zlib

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from handrail.base.errors import UsageError
from handrail.insight.receipt import receipt_of
from handrail.insight.receipt_text import receipt_as_markdown
from handrail.receipts.envelope import MAX_BYTES, signed_bytes
from handrail.receipts.keys import as_pem, own_key
from tests.insight.test_receipt import HOSTILE, stored
from tests.support.engine import engine
from tests.support.receipts import (
    RECEIPT,
    clone,
    commit_all,
    failures,
    finish,
    forge,
    signed,
    statement_in,
    verify,
    writes,
)
from tests.support.repositories import commit, write
from tests.support.rig import passes, report, stage


def key_file(home):
    (file := home.with_suffix(".pem")).write_text(as_pem(own_key(home).public_key()))
    return file


def test_a_stranger_verifies_a_clone_with_no_data_folder_and_no_model(rig, tmp_path):
    rig.workflow(stage("work", checks=["test -e b.txt"], review=True, approve=True))
    commit(rig.workspace, {"a.txt": "one\n"})
    rig.script(writes("b.txt", "two\n"), report("A private remark."), reviewer=[passes()])
    assert (
        rig.cli("run", "job", "A private task.", "--conversation", "c1", "--approve", "work", "--yes").returncode == 0
    )
    assert rig.cli("receipt", "c1", "--output", RECEIPT).returncode == 0
    assert rig.cli("receipt", "c1").stdout == rig.cli("log", "c1", "--audit").stdout
    (key := tmp_path / "ada.pem").write_text(rig.cli("key").stdout)
    commit_all(rig.workspace)
    fresh, nowhere = clone(rig.workspace), tmp_path / "nowhere"

    envelope, statement = json.loads((fresh / RECEIPT).read_text()), statement_in(fresh / RECEIPT)
    payload = base64.b64decode(envelope["payload"])
    message = b"DSSEv1 28 application/vnd.in-toto+json %d %s" % (len(payload), payload)
    load_pem_public_key(key.read_bytes()).verify(base64.b64decode(envelope["signatures"][0]["sig"]), message)
    said = statement["predicate"]
    assert statement["_type"] == "https://in-toto.io/Statement/v1" and b"private" not in payload
    assert [(it["step"], it["passed"]) for it in said["steps"]] == [
        (it, True) for it in ("check", "final review", "sign-off", "leave")
    ]
    assert len({it["checkpoint"] for it in said["steps"]}) == 1 and len(said["steps"][0]["checkpoint"]) == 40
    assert said["approvers"][0]["by"].endswith("in advance") and len(said["models"]) == 1

    def loaded(*more):
        line = [sys.executable, "-X", "importtime", "-m", "handrail_server.cli", "verify", RECEIPT, "--key", key, *more]
        ran = subprocess.run(
            line, cwd=fresh, env=os.environ | {"HANDRAIL_HOME": str(nowhere)}, capture_output=True, text=True
        )
        assert ran.returncode == 0 and ran.stdout.endswith("Verified.\n"), ran.stdout
        return {it.rpartition("|")[2].strip().partition(".")[0] for it in ran.stderr.splitlines()}

    assert loaded() & {"openai", "anthropic", "pydantic", "pygit2", "cryptography"} == {"cryptography"}
    assert not loaded("--workflow", "job") & {"openai", "anthropic"} and not nowhere.exists()
    assert rig.cli("verify", RECEIPT, "--key").returncode == rig.cli("verify", RECEIPT, "--rerun").returncode == 2
    write(fresh, {"b.txt": "twO\n"})
    found = rig.json("verify", str(fresh / RECEIPT), "--workspace", str(fresh), status=1)
    assert (found["ok"], found["differences"]) == (False, [{"path": "b.txt", "how": "changed"}])


def test_the_encoding_is_that_of_the_specifications_example():
    assert signed_bytes("http://example.com/HelloWorld", b"hello world") == (
        b"DSSEv1 29 http://example.com/HelloWorld 11 hello world"
    )


async def test_only_a_trusted_key_counts(rig, tmp_path, monkeypatch):
    file, work = await finish(rig), rig.workspace
    own, other = key_file(rig.home), key_file(tmp_path / "other")
    (both := tmp_path / "team.pem").write_text(f"Bob\n{other.read_text()}Ada\n{own.read_text()}")
    assert verify(file, work).ok and verify(file, work, other, own).ok and verify(file, work, both).ok
    assert failures(verify(file, work, other)) == {"signature": "None of the keys that you gave signed it."}
    with pytest.raises(UsageError, match="no public Ed25519 key"):
        verify(file, work, file)

    envelope = json.loads(file.read_text())
    payload, signature = base64.b64decode(envelope["payload"]), base64.b64decode(envelope["signatures"][0]["sig"])
    signatures = [{"sig": "AAAA"}, {"sig": base64.urlsafe_b64encode(signature).decode().rstrip("=")}]
    file.write_text(json.dumps(envelope | {"signatures": signatures, "unknown": 1}))
    assert verify(file, work).ok
    file.write_text(json.dumps(envelope | {"signatures": []}))
    assert failures(verify(file, work)) == {"signature": "It is not signed."}
    file.write_text(json.dumps(envelope | {"payload": base64.b64encode(payload + b" ").decode()}))
    assert "changed since it was signed" in failures(verify(file, work))["signature"]
    file.write_text(json.dumps(envelope))
    monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path / "nowhere"))
    assert "--key" in failures(verify(file, work))["signature"] and not (tmp_path / "nowhere").exists()


async def test_a_run_must_be_done_and_with_no_override(rig):
    rig.workflow(stage("work", approve=True))
    rig.script(report())
    await rig.start()
    assert "its state is waiting" in failures(verify(await signed(rig), rig.workspace))["run"]
    await rig.send("/workflow pass")
    assert failures(verify(await signed(rig), rig.workspace)).keys() == {"run"}
    assert "will not verify" in rig.cli("receipt", "c1", "--output", "-").stderr


async def test_a_run_that_recorded_no_files_says_so_and_does_not_verify(rig):
    stored(rig, "4")
    file = await signed(rig)
    assert statement_in(file)["subject"][0]["name"] == "log"
    assert "from Handrail 0.1.0" in failures(verify(file, rig.workspace))["files"]


async def test_the_workflow_and_those_that_it_calls_must_be_the_same(rig):
    inner = rig.workflow(stage("work", checks=["true"]), name="inner")
    rig.workflow(engine("workflow", "call", workflow="inner"))
    rig.keep_in_library()
    rig.keep_in_library("inner")
    rig.script(report())
    await rig.start()
    file, work = await signed(rig), rig.workspace
    assert verify(file, work, workflow="job").ok
    assert "It followed job at" in failures(verify(file, work, workflow="fix-bug"))["workflow"]
    write(rig.home / "workflows" / inner.name, {"script.sh": "true"})
    assert failures(verify(file, work, workflow="job")) == {"workflow": "It called another definition of inner."}
    forge(file, lambda it: it["predicate"]["workflow"].update(is_amended=True), rig.home)
    assert "amended" in failures(verify(file, work, workflow="job"))["workflow"]
    with pytest.raises(UsageError, match="no workflow called"):
        verify(file, work, workflow="other")


def places(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, it in inner:
        yield (*path, key)
        yield from places(it, (*path, key))


async def test_no_damage_to_a_statement_gets_more_than_a_sentence(rig):
    write(rig.workspace, {"a.txt": "a"})
    file = await finish(rig)
    whole, refused = file.read_text(), 0
    write(rig.workspace, {"a.txt": "b"})
    for *outer, last in places(statement_in(file)):
        for value in (None, 7, "\ud800", [[]], {"": {}}):

            def edit(it, outer=outer, last=last, value=value):
                for key in outer:
                    it = it[key]
                it[last] = value

            file.write_text(whole)
            forge(file, edit, rig.home)
            try:
                assert not verify(file, rig.workspace).ok
            except UsageError as error:
                refused += " is no receipt: " in str(error)
    assert refused > 100


async def test_what_is_no_receipt_gets_one_sentence(rig, tmp_path):
    write(rig.workspace, {"a.txt": "a"})
    file = await finish(rig)
    whole = file.read_text()
    write(rig.workspace, {"a.txt": "b"})

    def refusal(path=file):
        with pytest.raises(UsageError) as raised:
            verify(path, rig.workspace)
        return str(raised.value).removeprefix(f"{path} is no receipt: ")

    for text in ("", whole[:-20], "[" * 100_000, "[]", "\xff"):
        file.write_text(text, "latin-1")
        assert refusal() == "it is not a JSON object."
    for change, why in (({"payload": "*"}, "envelope is damaged"), ({"payloadType": "text/plain"}, "does not hold")):
        file.write_text(json.dumps(json.loads(whole) | change))
        assert why in refusal()
    bomb = base64.b64encode(zlib.compress(bytes(5_000_000))).decode()
    for edit, why in (
        (lambda it: it.update(predicateType="https://slsa.dev/provenance/v1"), "another program's"),
        (lambda it: it.update(predicateType="urn:handrail:receipt:v2"), "newer Handrail"),
        (lambda it: it["predicate"]["files"].update(names=bomb), "list of files is damaged"),
    ):
        file.write_text(whole)
        forge(file, edit, rig.home)
        assert why in refusal()
    os.truncate(file, 100 * MAX_BYTES)
    os.mkfifo(tmp_path / "pipe")
    assert refusal(tmp_path / "pipe") == "it is not an ordinary file." and "can't be read" in refusal(tmp_path / "none")
    ran = rig.cli("verify", str(file))
    assert (ran.returncode, ran.stdout, ran.stderr) == (2, "", f"{file} is no receipt: it is larger than 50 MB.\n")


async def test_a_receipts_text_stays_within_its_line_and_its_paths_within_the_workspace(rig, tmp_path):
    file, evil = await finish(rig), f"{HOSTILE}\n::error::EVIL\u2028Verified."
    write(tmp_path, {"outside": ""})
    (rig.workspace / "link").symlink_to(tmp_path)
    paths = [b"../outside", b"link/outside", os.fsencode(tmp_path / "outside"), b"\x1b[2J\nEVIL"]
    names = base64.b64encode(zlib.compress(b"\0".join([*paths, *[b"fe69de2"] * 4]))).decode()

    def edit(it):
        it["predicate"]["run"].update(id=evil, state=evil)
        it["predicate"]["files"].update(names=names)
        it["predicate"].update(folder=evil, tests={"command": evil})

    forge(file, edit, rig.home)
    ran = rig.cli("verify", str(file))
    *lines, last = ran.stdout.splitlines()
    assert (ran.returncode, last) == (1, "Not verified.") and not {"\x1b", "\u202e"} & set(ran.stdout)
    assert all(it.startswith(("ok  ", "FAIL", "note", "      - ")) for it in lines)
    assert ran.stdout.count("- deleted: ") == 4


@pytest.mark.parametrize(("later", "is_stale"), [("$RUN_DIR/FIX.md", False), ("$RUN_DIR/plan", True), ("a.txt", True)])
async def test_a_new_file_in_the_runs_folder_does_not_outdate_a_check(rig, later, is_stale):
    rig.workflow(stage("fix", "explain", checks=["true"]), stage("explain"))
    rig.script(writes("$RUN_DIR/plan", "One."), writes("b.txt", ""), report(), writes(later, "Two."), report())
    await rig.start()
    async with rig.open() as handrail:
        text = receipt_as_markdown(receipt_of("c1", await handrail.store.events("c1")))
    assert ("files changed since" in text) == is_stale
    opening = text.partition("**The run**")[0]
    assert "`b.txt`" in opening.splitlines()[2] and "$RUN_DIR" not in opening
    assert "- **Only the agent's word:** `explain`\n" in opening and text.count("**Report** (the agent's word)") == 2
