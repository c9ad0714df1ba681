"""Real toolchains in a view: they have the downloads that a lock file names, and build on a trusted run."""

import zipfile
from dataclasses import replace

import pytest

from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.view import view_of
from tests.support.projects import PROJECTS, as_user, lay_out, users_machine, write
from tests.support.registry import running_registry

CARGO_TEST = "#[test]\nfn days() { assert_eq!(week(), 8) }\n"
GO_TEST = 'package week\n\nimport "testing"\n\nfunc TestDays(t *testing.T) { if Week != 8 { t.Fail() } }\n'


@pytest.fixture
def user_home(monkeypatch):
    with users_machine(monkeypatch) as folder:
        yield folder


@pytest.fixture
def workspace(user_home):
    (folder := user_home / "code/week").mkdir(parents=True)
    write(folder, {".gitignore": "target\n"})
    return folder


@pytest.fixture
def view_now(home, workspace):
    checkpoints = Checkpoints(home, workspace, holder="c1")
    return lambda: view_of(checkpoints, (now := checkpoints.take()).id, now)


@pytest.mark.parametrize("has_cache", [False, True])
@pytest.mark.parametrize("name", ["cargo", "go"])
async def test_the_agents_download_is_taken_only_as_locked(
    confined, home, user_home, workspace, view_now, name, has_cache
):
    for cache in (".cargo/registry", "go/pkg/mod") * has_cache:
        (user_home / cache).mkdir(parents=True)
    with running_registry() as url:
        project = lay_out(PROJECTS[name], user_home, workspace, url)
        await confined.output(project.install, network=True)
    with (workspace / "src/lib.rs" if name == "cargo" else workspace / "week_test.go").open("a") as file:
        file.write(CARGO_TEST if name == "cargo" else GO_TEST)
    unpacked = "$(find ~/.cargo/registry ~/go/pkg/mod -name lib.rs -o -name seven.go 2>/dev/null)"
    await confined.output(f'file={unpacked}; test -n "$file" && chmod u+w $file && echo broken > $file')
    await confined.output(project.test, view=view_now())

    (archive,) = [it for it in home.rglob("*.crate" if name == "cargo" else "*.zip") if "views" not in it.parts]
    if name == "cargo":
        archive.write_bytes(archive.read_bytes() + b"\0" * 512)
    else:
        with zipfile.ZipFile(archive, "a") as file:
            file.writestr(file.namelist()[0].rpartition("/")[0] + "/more.go", "package seven\n")
    refused = await confined.run(project.test, view=view_now())
    assert refused.exit_code and ("failed to download" if name == "cargo" else "checksum mismatch") in refused.output


async def test_cargo_starts_from_the_trusted_build_and_never_takes_it_for_other_code(
    confined, user_home, workspace, view_now
):
    with running_registry() as url:
        as_user(lay_out(PROJECTS["cargo"], user_home, workspace, url).install, workspace)
    source = (workspace / "src/lib.rs").read_text() + CARGO_TEST
    write(workspace, {"src/lib.rs": source.replace("+ 1", "+ 0")})
    other = view_now()
    write(workspace, {"src/lib.rs": source})
    first = view_now()
    assert "Compiling seven" in await confined.output("cargo test", view=replace(first, is_trusted=lambda: True))
    changed = await confined.run("cargo test; echo > $CARGO_TARGET_DIR/debug/deps/libseven*.rlib", view=other)
    assert "1 failed" in changed.output and "Compiling seven" not in changed.output
    again = await confined.output("cargo test", view=first)
    assert "1 passed" in again and "Compiling" not in again
