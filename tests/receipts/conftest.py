import pytest


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """A home folder with no git settings."""
    (folder := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return folder
