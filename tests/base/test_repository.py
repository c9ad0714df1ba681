import os

import pytest

from handrail.base.repository import project_folders


def repository(root):
    (root / ".git").mkdir(parents=True)
    (root / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    return root


@pytest.fixture
def api(tmp_path):
    (api := tmp_path / "repo" / "packages" / "api").mkdir(parents=True)
    return api


def test_the_folders_run_from_the_root_down_to_the_workspace(api, tmp_path):
    assert project_folders(api) == [api]
    root = repository(tmp_path / "repo")
    assert project_folders(api) == [root, api.parent, api]
    (tmp_path / "link").symlink_to(api)
    assert project_folders(tmp_path / "link") == [root, api.parent, api]


def test_a_submodule_or_worktree_is_a_root_and_an_empty_git_folder_is_not(api, tmp_path):
    repository(tmp_path / "repo")
    (api / ".git").mkdir()
    (api.parent / ".git").write_text("gitdir: ../.git/modules/packages\n")
    assert project_folders(api) == [api.parent, api]


@pytest.mark.parametrize("home", ["repo", "repo/packages"])
def test_a_repository_at_or_above_the_home_folder_is_no_project(api, tmp_path, monkeypatch, home):
    repository(tmp_path / "repo")
    monkeypatch.setenv("HOME", str(tmp_path / home))
    assert project_folders(api) == [api]
    assert project_folders(tmp_path / home) == [tmp_path / home]


@pytest.mark.skipif(os.getuid() != 0, reason="Only root can give a folder away")
def test_a_strangers_repository_is_ignored_unless_the_workspace_is_theirs_too(api, tmp_path):
    root = repository(tmp_path / "repo")
    os.chown(root / ".git", 4321, 4321)
    assert project_folders(api) == [api]
    os.chown(api, 4321, 4321)
    assert project_folders(api)[0] == root
