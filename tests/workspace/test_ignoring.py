"""A checkpoint holds the files that git would not ignore, and git itself is the judge of that."""

import os
import random
import subprocess
import time

import pytest

from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.patches import each_patch
from tests.support.projects import contents, write

NAMES = [
    "a",
    "b",
    "ab",
    "a.py",
    "b.log",
    "A.LOG",
    "build",
    "1",
    "a b",
    "a ",
    " a",
    "#a",
    "!a",
    "[a]",
    "é",
    "a\\b",
    "a\nb",
]
PARTS = [
    *("a", "b", "ab", "build", "a.py", "a b", " a", "a ", "a\\ ", "\\#a", "#a", "\\!a", "\\[a]", "é", "a\\\\b", "a\\"),
    *("*", "*", "**", "**", "***", "?", "??", "a*", "*b", "**b", "*.py", "*.log", "*.*", "a?b", "*a*b*"),
    *(
        "[ab]",
        "[!a]",
        "[^a]*",
        "[a-c]*",
        "[c-a]",
        "[]a]",
        "[a-]",
        "[a",
        "[[:digit:]]",
        "[[:upper:]]*",
        "a[/]b",
        "[\\a]",
    ),
]


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)


def git(folder, *arguments):
    line = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *map(str, arguments)]
    return os.fsdecode(subprocess.run(line, cwd=folder, check=True, capture_output=True).stdout)


def by_git(folder):
    return set(git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1])


def by_handrail(home, folder):
    checkpoints = Checkpoints(home, folder, holder="c1")
    return {path for path, entry in checkpoints.files(checkpoints.take().id) if not entry.is_folder}


def random_rules(dice):
    def line():
        body = "/".join(dice.choices(PARTS, k=dice.choice([1, 1, 1, 2, 2, 3])))
        return "!" * (dice.random() < 0.4) + "/" * (dice.random() < 0.2) + body + "/" * (dice.random() < 0.25)

    return "\n".join(line() for _ in range(dice.randint(1, 6))) + "\n"


def grow(dice, folder, depth=0):
    folder.mkdir()
    if depth == 0 or dice.random() < 0.3:
        (folder / ".gitignore").write_text(random_rules(dice))
    for name in dice.sample(NAMES, 5):
        if depth < 3 and dice.random() < 0.35:
            grow(dice, folder / name, depth + 1)
        else:
            (folder / name).touch()


@pytest.mark.parametrize("seed", range(int(os.environ.get("ARBITRARY_RUNS", "100")) // 25))
def test_random_trees_and_rules(home, workspace, seed):
    dice = random.Random(seed)
    git(workspace, "init")
    for number in range(25):
        grow(dice, workspace / f"tree{number}")
    assert by_handrail(home, workspace) == by_git(workspace)
    files = sorted(str(it.relative_to(workspace)) for it in workspace.glob("tree*/**/*") if it.is_file())
    git(workspace, "--literal-pathspecs", "add", "--force", *dice.sample(files, 30))
    for file in dice.sample(sorted(workspace.glob("**/.gitignore")), 10):
        file.write_text(random_rules(dice))
    assert by_handrail(home, workspace) == by_git(workspace)


@pytest.mark.parametrize(
    "text",
    [
        b"*.log\r\nbuild/\r\n",
        b"\xef\xbb\xbf*.log\nbuild",
        b"*.log\rbuild\r",
        b"*.log  \nbuild\t\n",
        b"  *.log\nbuild # output\n",
        b"# caf\xe9\n*.log\ncaf\xe9\n",
        "# one\u2028build\n# two\x85*.log\n# three\fkeep.py\n".encode(),
        "*.log\r\nbuild\r\n".encode("utf-16"),
        b"./build\nbuild\\out\n\n\n!\n/\n",
        b"*\n!*/\n!*.py\n",
        b"/*\n!/build\n/build/*\n!/build/out\n",
        b"build/**\n!build/out\n",
        b"*k*e*e*p*.*p*y*\n",
    ],
)
def test_a_gitignore_as_people_save_it(home, workspace, text):
    git(workspace, "init")
    write(workspace, dict.fromkeys(["a.log", "keep.py", "build/out", "build/b.log", "build/c.py", "caf\udce9"], ""))
    (workspace / ".gitignore").write_bytes(text)
    assert by_handrail(home, workspace) == by_git(workspace)


def test_a_pattern_with_many_wildcards_is_obeyed_and_does_not_hang(home, workspace):
    deep = "/".join("a" * 40)
    write(workspace, {"a" * 250: "", "a" * 20 + "b": "", f"{deep}/c": "", f"{deep}/b": ""})
    write(workspace, {".gitignore": f"{'*a' * 20}*b\n{'**/a/' * 20}**/b\n"})
    assert by_handrail(home, workspace) == {".gitignore", "a" * 250, f"{deep}/c"}


def test_the_repositorys_and_the_users_own_lists_count(home, workspace, tmp_path):
    git(workspace, "init")
    write(workspace, {".git/info/exclude": "a\n!b\n", ".gitignore": "!d\n"} | dict.fromkeys("abcde", ""))
    write(tmp_path / "user", {".config/git/ignore": "b\nc\nd\n", "named": "e\n"})
    assert by_handrail(home, workspace) == by_git(workspace) == {".gitignore", "b", "d", "e"}
    write(tmp_path / "user", {".gitconfig": "[include]\npath = more\n", "more": "[core]\nexcludesFile = ~/named\n"})
    assert by_handrail(home, workspace) == by_git(workspace) == {".gitignore", "b", "c", "d"}


@pytest.mark.parametrize("form", ["--index-version=2", "--index-version=4", "--split-index"])
def test_tracked_files_stay_in_a_subfolder_and_in_a_linked_worktree(home, workspace, tmp_path, monkeypatch, form):
    names = ["pkg/a.log", "pkg/caf\udce9.log", "pkg/dist/kept.js", "pkg/node_modules/patched/x", "pkg/src/a.py"]
    write(workspace, {".gitignore": "*.log\n/pkg/dist/\nnode_modules\n"} | dict.fromkeys(names, ""))
    git(workspace, "init")
    git(workspace, "add", "--force", ".")
    git(workspace, "commit", "-m", "First")
    git(workspace, "worktree", "add", linked := tmp_path / "linked")
    write(workspace, {".git/info/exclude": "excluded\n"})
    for top in (workspace, linked):
        git(top, "update-index", form)
        write(top / "pkg", dict.fromkeys(["b.log", "dist/new.js", "node_modules/other/x", "excluded", "new.py"], ""))
        expected = [by_git(top), by_git(top / "pkg")]
        assert len(expected[1]) == len(names) + 1
        with monkeypatch.context() as patch:
            patch.setenv("GIT_DIR", str(tmp_path / "nowhere"))
            assert [by_handrail(home, top), by_handrail(home, top / "pkg")] == expected


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
@pytest.mark.parametrize("version", ["3", "4"])
def test_tracked_files_are_found_in_a_sparse_index(home, workspace, hashes, version):
    long = "kept/" + "长" * 60
    write(workspace, {".gitignore": "*.log\n"} | dict.fromkeys([f"{long}/a.log", "kept/b.log", "left/c", "z.log"], ""))
    git(workspace, "init", f"--object-format={hashes}")
    git(workspace, "config", "index.version", version)
    git(workspace, "add", "--force", ".")
    git(workspace, "commit", "-m", "First")
    git(workspace, "sparse-checkout", "set", "--sparse-index", "kept")
    write(workspace, {"kept/new.log": ""})
    assert by_handrail(home, workspace) == {".gitignore", f"{long}/a.log", "kept/b.log", "z.log"}


def test_an_index_that_is_cut_off_tracks_nothing_and_stops_nothing(home, workspace):
    write(workspace, {".gitignore": "*.log\n", "a.log": ""})
    git(workspace, "init")
    git(workspace, "add", "--force", ".")
    for size in (150, 80, 13, 3, 0):
        os.truncate(workspace / ".git/index", size)
        assert by_handrail(home, workspace) == {".gitignore"}


def test_a_file_comes_and_goes_with_its_place_in_the_index(home, workspace, monkeypatch):
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() + 10**10)  # So that what a scan remembers is trusted.
    write(workspace, {".gitignore": "*.log\ndist\n"} | dict.fromkeys(["a.log", "dist/a", "dist/b", "c"], ""))
    git(workspace, "init")
    for change in ("add c", "add .gitignore", "add -f a.log dist/a", "add -f dist/b", "rm --cached -r a.log dist"):
        git(workspace, *change.split())
        assert by_handrail(home, workspace) == by_git(workspace), change


def test_a_nested_repository_goes_by_its_own_rules(home, workspace):
    write(workspace, {".gitignore": "*.log\n", "inner/.gitignore": "*.tmp\n", "inner/a.log": "", "inner/b.tmp": ""})
    (workspace / "empty").mkdir()
    for folder in (workspace, workspace / "inner", workspace / "empty"):
        git(folder, "init")
    assert by_handrail(home, workspace) == {".gitignore", *(f"inner/{it}" for it in by_git(workspace / "inner"))}


def test_a_folder_that_ignores_itself_is_ignored_as_a_whole(home, workspace):
    write(workspace, {"venv/.gitignore": "*\n", "venv/pyvenv.cfg": "", "venv/lib/x.py": "", "logs/a": ""})
    write(workspace, {"logs/.gitignore": "*\n!.gitignore\n"})
    assert Checkpoints(home, workspace, holder="c1").take().ignored == ("logs/a", "venv/")


def test_no_program_that_a_repository_names_is_run(home, workspace, tmp_path):
    write(workspace, {"a.txt": "one\r\n", "b.log": "", ".gitignore": "*.log\n"})
    git(workspace, "init")
    git(workspace, "add", "--force", ".")
    write(workspace, {".gitattributes": "* filter=x diff=x text\n"})
    for name in ("post-index-change", "reference-transaction", "program"):
        write(workspace / ".git/hooks", {name: f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
        (workspace / ".git/hooks" / name).chmod(0o755)
    for name in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "diff.external"):
        git(workspace, "config", name, workspace / ".git/hooks/program")
    checkpoints = Checkpoints(home, workspace, holder="c1")
    repository, before = contents(workspace / ".git"), checkpoints.take().id
    write(workspace, {"a.txt": "two\r\n"})
    (patch,) = each_patch(checkpoints, checkpoints.compare(before, checkpoints.take().id))
    assert patch.data.endswith(b"-one\r\n+two\r\n")
    assert not (tmp_path / "ran").exists() and contents(workspace / ".git") == repository
    git(workspace, "status")
    assert (tmp_path / "ran").exists()
