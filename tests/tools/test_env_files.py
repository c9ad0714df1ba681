import os

import pytest

from handrail.tools import env_files
from handrail.tools.env_files import EnvFiles


def plant(workspace, *names):
    for name in names:
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(f"KEY=fake-1-in:{name}:\n")


async def places(files, about="", **more):
    return sorted(value.split(":")[1] for _, value in await files.secrets(about, **more))


async def test_which_files_count(workspace):
    counted = [".env", ".env.local", ".envrc", "api/.env.production", "deploy/prod.env"]
    plant(workspace, *counted, ".env.example", "a/.env.local.sample", "environment", "node_modules/x/.env")
    os.mkfifo(workspace / ".env.pipe")
    assert await places(EnvFiles(workspace, confined=False)) == counted


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
async def test_however_the_file_was_saved(workspace, encoding):
    (workspace / ".env").write_bytes("KEY=fake-key-1\r\n# café\r\n".encode(encoding))
    assert await EnvFiles(workspace, confined=False).secrets() == [("KEY", "fake-key-1")]


@pytest.mark.parametrize("name", ["inventory_app/a.py", "src/inventory_app.py"])
async def test_a_files_name_is_masked_only_in_its_assignment_while_the_file_is_there(workspace, name):
    (workspace / ".env").write_text("PASSWORD=inventory_app")
    plant(workspace, name)
    files = EnvFiles(workspace, confined=False)
    assert await files.secrets() == [("PASSWORD", "PASSWORD=inventory_app")]
    next(workspace.rglob("inventory_app*")).rename(workspace / "other")
    assert await files.secrets() == [("PASSWORD", "inventory_app")]


async def test_a_providers_key_is_a_secret_even_as_a_files_name(workspace):
    (workspace / ".env").write_text(f"KEY={(key := 'sk-Zq7fake4Kx9Lm2Vb8Nw3')}")
    plant(workspace, key)
    assert await EnvFiles(workspace, confined=False).secrets() == [("KEY", key)]


async def test_a_change_of_the_same_size_is_noticed_at_once(workspace):
    files = EnvFiles(workspace, confined=False)
    for value in ("fake-key-1", "fake-key-2"):
        (workspace / ".env").write_text(f"KEY={value}")
        assert await files.secrets() == [("KEY", value)]


async def test_an_unchanged_tree_is_not_listed_or_read_again(workspace, monkeypatch):
    monkeypatch.setattr(env_files, "_SETTLED_SECONDS", -1)
    plant(workspace, ".env", "a/b/.env")
    files = EnvFiles(workspace, confined=False)
    first = await places(files)
    for name in ("children", "open_file"):
        monkeypatch.setattr(env_files, name, None)
    assert await places(files, "cat .env") == first == [".env", "a/b/.env"]


async def test_distant_folders_are_looked_at_when_a_call_speaks_of_such_a_file(workspace, monkeypatch):
    monkeypatch.setattr(env_files, "NEAR_FOLDERS", 1)
    monkeypatch.setattr(env_files, "MAX_FOLDERS", 2)
    plant(workspace, "a/.env", "a/b/.env")
    files = EnvFiles(workspace, confined=False)
    assert await places(files, "process.env.PORT", near_only=True) == []
    assert await places(files, "cd a; cat .env", near_only=True) == ["a/.env"]
    assert await places(files, '{"path": "./a/b/.env"}', near_only=True) == ["a/.env", "a/b/.env"]


@pytest.mark.parametrize(("confined", "found"), [(False, ["inside", "outside"]), (True, ["inside"])])
async def test_a_confined_users_link_is_followed_only_within_the_workspace(workspace, confined, found):
    plant(workspace, "inside")
    plant(workspace.parent, "outside")
    (workspace / ".env").symlink_to("inside")
    (workspace / ".env.local").symlink_to("../outside")
    assert await places(EnvFiles(workspace, confined)) == found


async def test_those_of_the_whole_repository_and_of_opened_folders_count(workspace, tmp_path, git):
    for name in ("workspace/web/.env", "workspace/.env", "workspace/api/a", "data/deep/.env", "closed/.env"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"TOKEN=fake-of-{name}")
    found = await EnvFiles(workspace / "api", False, [tmp_path / "data"]).secrets()
    assert {secret for _, secret in found} == {
        "fake-of-workspace/.env",
        "fake-of-workspace/web/.env",
        "fake-of-data/deep/.env",
    }
