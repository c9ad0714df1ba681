"""Noting, comparing and describing what views are lent. `tests/tools/sandbox` runs commands in restored views."""

import base64
import hashlib
import json
import os
import shutil
import time

import pytest

from handrail.suite import environment, environment_copies
from handrail.suite.environment import Environments
from handrail.workspace import scanning
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.view import View
from tests.support.projects import write

SITE = ".venv/lib/python3.11/site-packages"


class Watched:
    def __init__(self, home, workspace):
        self.checkpoints = Checkpoints(home, workspace, holder="c1")
        self.environments = Environments(self.checkpoints)

    def note(self):
        return self.environments.note(self.checkpoints.take())

    def changed(self, before):
        return self.environments.compare(before, self.note())

    def described(self, before):
        return self.environments.describe(before, self.note(), self.changed(before))

    def restored(self, before):
        view = self.environments.restore(View({}), before, self.note(), self.changed(before))
        return view and {path: it and it.file.data for path, it in view.restored.items()}


@pytest.fixture
def watched(home, workspace):
    write(workspace, {".gitignore": "conftest.py\n.env\ndist\n", ".venv/pyvenv.cfg": "", f"{SITE}/six.py": "SIX = 6\n"})
    return Watched(home, workspace)


@pytest.fixture
def large(monkeypatch):
    """Makes the environment one that is copied only by `keep`."""
    monkeypatch.setattr(environment, "_FEW_FILES", 0)


def wheel(name, version, files):
    info = f"{name}-{version}.dist-info"
    digests = {path: base64.urlsafe_b64encode(hashlib.sha256(it.encode()).digest()) for path, it in files.items()}
    record = "".join(f"{path},sha256={it.decode().rstrip('=')},1\n" for path, it in digests.items())
    return {f"{SITE}/{path}": it for path, it in (files | {f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}).items()}


def modules(package, text, count=8):
    return {f"{package}/m{number}.py": text for number in range(count)}


def test_a_reinstall_changes_the_id_but_no_content(watched, workspace):
    (workspace / ".venv/python").symlink_to("/usr/bin/python3")
    before = watched.note()
    assert watched.note() == before
    shutil.copytree(workspace / ".venv", workspace / "copy", symlinks=True)
    shutil.rmtree(workspace / ".venv")
    (workspace / "copy").rename(workspace / ".venv")
    assert watched.note() != before and watched.changed(before) == []


def test_a_change_is_seen_whatever_is_done_to_hide_it(watched, workspace):
    before, six = watched.note(), workspace / SITE / "six.py"
    status = six.stat()
    six.write_text("SIX = 7\n")
    os.utime(six, ns=(status.st_atime_ns, status.st_mtime_ns))
    hidden = [f"{SITE}/.cache/x.py", f"{SITE}/json.pyc", "conftest.py", "dist/.git.js", "node_modules/a/__pycache__/x"]
    write(workspace, dict.fromkeys(hidden, ""))
    (workspace / SITE / "namespace").mkdir()
    (workspace / ".venv/pyvenv.cfg").chmod(0o755)
    expected = [*hidden, f"{SITE}/six.py", f"{SITE}/namespace/", ".venv/pyvenv.cfg"]
    assert watched.changed(before) == sorted(expected)


def test_a_file_that_came_and_went_leaves_the_id_but_counts_as_a_touch(watched, workspace):
    before, now = watched.note(), watched.checkpoints.take()
    assert watched.environments.is_untouched(now)
    write(workspace, {f"{SITE}/brief.pth": "import sys\n"})
    (workspace / SITE / "brief.pth").unlink()
    assert not watched.environments.is_untouched(now)
    assert watched.note() == before and watched.environments.is_untouched(now)


def test_what_lies_too_deep_to_list_counts_as_changed(watched, workspace):
    before = watched.note()
    write(workspace, {f"{SITE}/{'a/' * 110}x.py": ""})
    assert watched.restored(before) == {f"{SITE}/a": None}


def test_a_file_too_large_for_a_checkpoint_is_compared_by_content(watched, workspace, monkeypatch):
    monkeypatch.setattr(scanning, "MAX_FILE_BYTES", 100)
    write(workspace, {"answers.csv": "1" * 200})
    before = watched.note()
    write(workspace, {"answers.csv": "1" * 200})
    assert watched.changed(before) == []
    write(workspace, {"answers.csv": "2" * 200})
    assert watched.restored(before) == {"answers.csv": b"1" * 200}


def test_ids_and_copies_outlast_a_restart_and_serve_other_runs(watched, home, workspace, large):
    watched.environments.keep(before := watched.note())
    write(workspace, {f"{SITE}/six.py": "SIX = 7\n"})
    assert Watched(home, workspace).restored(before) == {f"{SITE}/six.py": b"SIX = 6\n"}


def test_a_file_that_changed_before_it_was_copied_is_not_taken_for_the_original(watched, workspace, large):
    before = watched.note()
    write(workspace, {f"{SITE}/six.py": "SIX = 7\n"})
    watched.environments.keep(before)
    assert watched.changed(before) == [f"{SITE}/six.py"] and watched.restored(before) is None
    assert "there is no copy of it" in watched.described(before) and "SIX = 7" in watched.described(before)


@pytest.mark.parametrize("loss", ["deleted", "damaged"])
def test_without_its_copies_a_touched_file_counts_as_changed(watched, home, workspace, loss):
    before = watched.note()
    (store,) = home.glob("sandbox/*/environment/copies.db")
    shutil.rmtree(home / "sandbox") if loss == "deleted" else store.write_bytes(b"x" * 5000)
    write(workspace, {f"{SITE}/six.py": "SIX = 6\n"})
    assert watched.changed(before) == [f"{SITE}/six.py"] and watched.restored(before) is None
    watched.environments.keep(before := watched.note())
    write(workspace, {f"{SITE}/six.py": "SIX = 6\n"})
    assert watched.changed(before) == []


def test_a_file_over_the_limit_is_compared_but_not_restored(watched, workspace, monkeypatch):
    monkeypatch.setattr(environment_copies, "MAX_FILE_BYTES", 5)
    before = watched.note()
    write(workspace, {f"{SITE}/six.py": "SIX = 6\n"})
    assert watched.changed(before) == []
    write(workspace, {f"{SITE}/six.py": "SIX = 7\n"})
    assert watched.changed(before) and watched.restored(before) is None


def test_python_packages_are_named_and_nothing_hides_among_their_files(watched, workspace):
    write(workspace, wheel("old", "1.0", modules("old", "")) | wheel("raised", "1.0", modules("raised", "1")))
    write(workspace, wheel("posing", "1.0", {"posing.py": "honest\n"}))
    before = watched.note()
    for folder in ("old", "old-1.0.dist-info", "raised-1.0.dist-info", "posing-1.0.dist-info"):
        shutil.rmtree(workspace / SITE / folder)
    plugin = {"new-3.1.dist-info/entry_points.txt": "[pytest11]\n", "new.pth": "import new\n", "six.py": "SIX = 7\n"}
    write(workspace, wheel("new", "3.1", modules("new", "") | plugin) | wheel("raised", "2.0", modules("raised", "2")))
    write(workspace, wheel("posing", "1.1", {"posing.py": "doctored\n"}) | {f"{SITE}/new/m3.py": "doctored too\n"})
    text = watched.described(before).replace(f"{SITE}/", "")
    assert text.startswith(
        "Packages:\n"
        "- added new 3.1, which installs new, six, a plugin that pytest loads by itself (9 files)\n"
        "- removed old 1.0 (9 files)\n"
        "- changed posing from 1.0 to 1.1 (2 files)\n"
        "- changed raised from 1.0 to 2.0 (10 files)\n\n"
        "Other files:\n- added new.pth\n- added new/m3.py, which is not as new installed it\n"
        "- changed posing.py\n- changed six.py\n"
    )
    assert all(it in text for it in ("+import new", "-honest\n+doctored", "-SIX = 6\n+SIX = 7", "+doctored too"))


def test_a_node_package_is_named_but_not_what_was_written_after_its_install(watched, workspace):
    before = watched.note()
    files = {"package.json": json.dumps({"version": "2.0.0"}), "index.js": "", "lib/a.js": "", "lib/b.js": ""}
    write(workspace, {f"node_modules/@scope/pad/{path}": it for path, it in files.items()})
    write(workspace, {"node_modules/.package-lock.json": "{}"})
    time.sleep(0.02)
    write(workspace, {"node_modules/@scope/pad/lib/a.js": "doctored\n"})
    text = watched.described(before)
    assert text.startswith("Packages:\n- added @scope/pad 2.0.0 (3 files)\n") and "+doctored" in text
    assert "index.js" not in text and "lib/a.js, which is not as @scope/pad installed it" in text


def test_a_crowd_buries_no_file_and_no_secret_or_control_character_is_shown(watched, workspace):
    before = watched.note()
    write(workspace, {f"{SITE}/a/{number}.py": "x\n" * 200 for number in range(250)})
    write(
        workspace, {f"{SITE}/z\x1b[2J.pth": "import os\x1b[2K\n", ".env": "KEY=dummy-value\n", "conftest.py": "skip\n"}
    )
    text = watched.described(before)
    assert "+import os\\x1b[2K" in text and "+skip" in text and "- added .env" in text
    assert f"and 53 more that are not shown, in {SITE}/a/ (53)" in text and "no room" in text
    assert "\x1b" not in text and "dummy-value" not in text and len(text) < 70_000
