"""Merging two edits of a workflow's folder, and keeping what was replaced."""

import os
import subprocess
import sys
import time

import pytest

from handrail.authoring import versions
from handrail.authoring.editor.form_data import written_form
from handrail.authoring.editor.merging import merge, merge_source
from handrail.workflow.folder import File, hash_of

BASE = """\
---
name: job  # Ours.
description: d
entry: a
stages:
  - {id: a, goal: A.}
  - {id: b, goal: B.}
  - id: c
    name: Third
    goal: |
      One.
      Two.
      Three.
    next: a
---
Body.
"""
END = "---\nBody"
SCRIPT = b"one\ntwo\nthree\nfour\nfive"


def edited(*edits):
    text = BASE
    for old, new in edits:
        text = text.replace(old, new)
    return text


def adding(stage):
    return END, f"{stage}\n{END}"


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (("A.", "Mine."), ("B.", "Theirs.")),
        (("A.}", "A., position: {x: 1, y: 2}}"), ("B.}", "B., position: {x: 3, y: 4}}")),
        (("Third", "Mine"), ("One.", "Theirs.")),
        (("One.", "Mine."), ("Three.", "Theirs.")),
        (("id: c", "id: last"), ("Three.", "Theirs.")),
        (("  - {id: a, goal: A.}\n", ""), ("B.", "Theirs.")),
        (("Body.", "Mine."), ("next: a", "next: b")),
        (("A.}", "A.}  # Mine."), ("Two.", "Theirs.")),
        (adding("  # Mine.\n  - id: m\n    goal: G."), adding("  # Theirs.\n  - id: t\n    goal: G.")),
        (adding("  - {id: m, goal: G.}"), adding("    position: {x: 1, y: 2}")),
    ],
    ids=str,
)
@pytest.mark.parametrize("style", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["LF", "CRLF"])
def test_edits_of_different_parts_are_merged(mine, theirs, style):
    first, second = merge_source(*map(style, (BASE, edited(mine), edited(theirs))))
    assert first == second
    expected = edited(theirs, mine)
    if "# Theirs." in expected:
        assert written_form(first) == written_form(expected) and "# Mine." in first and "# Theirs." in first
    else:
        assert first == style(expected)


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        (("A.", "Mine."), ("A.", "Theirs.")),
        (("  - {id: b, goal: B.}\n", ""), ("B.", "Theirs.")),
        (("    name: Third", "    timeout: 1\n    name: Third"), ("next: a", "next: a\n    timeout: 2")),
        (adding("  - {id: new, goal: Mine.}"), adding("  - {id: new, name: Theirs}")),
        (("# Ours.", "# Mine."), ("# Ours.", "# Theirs.")),
    ],
    ids=["one value", "a removed stage", "one key twice", "one id twice", "one comment"],
)
def test_a_conflict_has_two_sound_outcomes_and_each_has_the_other_changes(mine, theirs):
    apart = ("Body.", "Changed.")
    outcomes = merge_source(BASE, edited(mine), edited(theirs, apart))
    assert outcomes[0] != outcomes[1]
    assert list(map(written_form, outcomes)) == [written_form(edited(side, apart)) for side in (mine, theirs)]


def test_one_id_added_in_two_places_is_a_conflict_though_the_lines_merge():
    mine = edited(("  - {id: a", "  - {id: new, goal: Mine.}\n  - {id: a"))
    outcomes = merge_source(BASE, mine, edited(adding("  - {id: new, goal: Theirs.}")))
    assert [(it.count("id: new"), "Mine." in it) for it in outcomes] == [(1, True), (1, False)]


def test_text_that_does_not_parse_is_merged_by_its_lines():
    mine, theirs = ("entry: a", "entry: [a"), ("Three.", "Theirs.")
    assert merge_source(BASE, edited(mine), edited(theirs)) == (edited(mine, theirs),) * 2


def folder(**files):
    found = {name: file if isinstance(file, File) else File(file) for name, file in files.items()}
    return {"WORKFLOW.md": File(BASE.encode()), **found}


def test_a_folder_is_merged_file_by_file_with_modes_endings_and_binary_files():
    base = folder(run=SCRIPT, gone=b"x", logo=b"\0", dos=SCRIPT)
    mine = folder(run=File(SCRIPT.replace(b"one", b"1"), True), logo=b"\0", dos=SCRIPT.replace(b"two", b"2"), new=b"")
    theirs = folder(run=SCRIPT.replace(b"five", b"5"), gone=b"x", logo=b"\0\xff", dos=SCRIPT.replace(b"\n", b"\r\n"))
    assert merge(base, mine, theirs).settled(None) == folder(
        run=File(b"1\ntwo\nthree\nfour\n5", True), logo=b"\0\xff", dos=b"one\r\n2\r\nthree\r\nfour\r\nfive", new=b""
    )


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [({"f": b"\0a"}, {"f": b"\0b"}), ({}, {"f": b"changed"}), ({"f": b"", "g": b"a"}, {"f": b"", "g/h": b"b"})],
    ids=["binary", "deleted and changed", "a file and a folder"],
)
def test_files_that_cannot_be_merged_conflict_whole(mine, theirs):
    merged = merge(folder(f=b""), folder(**mine), folder(**theirs))
    assert merged.conflicts and (merged.mine, merged.theirs) == (folder(**mine), folder(**theirs))


def test_lines_merge_on_a_machine_without_tls_certificates(tmp_path):
    code = "from handrail.authoring.editor.merging import merge_lines as m; import sys; print(m(*sys.argv[1:], 'mine'))"
    nowhere = {"SSL_CERT_FILE": str(tmp_path / "no.pem"), "SSL_CERT_DIR": str(tmp_path / "no")}
    line = [sys.executable, "-c", code, "a\nb\nc", "A\nb\nc", "a\nb\nC"]
    assert subprocess.check_output(line, env=os.environ | nowhere, text=True) == "A\nb\nC\n"


def test_replaced_work_shares_its_files_and_goes_once_it_is_both_old_and_far_down(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "KEPT_COPIES", 2)
    kept, copies = versions.Snapshots(tmp_path), [folder(f=b"%d" % number) for number in range(4)]
    for files in copies:
        kept.put(files, "discard")
    kept.prune("")
    assert (len(kept.replaced()), len(list(tmp_path.glob("files/*")))) == (4, 5)
    later = time.time() + 31 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    kept.prune(base=hash_of(copies[0]))
    assert [kept.get(hash_of(files)) for files in copies] == [copies[0], None, *copies[2:]]
    assert len(list(tmp_path.glob("files/*"))) == 4
