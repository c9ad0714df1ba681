import pytest

from handrail.base.errors import UsageError
from handrail.base.settings import load_reviewer_settings, load_settings


def test_a_flag_wins_over_a_variable_which_wins_over_the_file(home, monkeypatch):
    (home / "config.toml").write_bytes(b'\xef\xbb\xbfmodel = "local:file"\r\ncontext_tokens = 9000\r\n')
    monkeypatch.setenv("HANDRAIL_MODEL", "")
    assert load_settings().model == "local:file"
    monkeypatch.setenv("HANDRAIL_MODEL", "local:variable")
    assert load_settings(model=None).model == "local:variable"
    assert (load_settings(model="local:flag").model, load_settings().context_tokens) == ("local:flag", 9000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'modle = "x"', "modle is not a setting. Did you mean model"),
        (b"model = x", "line 1"),
        (b"context_tokens = 5", "context_tokens"),
        (b"\xff", "utf-8"),
    ],
)
def test_a_wrong_file_is_named_with_its_cause(home, content, cause):
    (home / "config.toml").write_bytes(content)
    with pytest.raises(UsageError, match=rf"config\.toml.*{cause}"):
        load_settings()


def test_a_wrong_variable_is_named(monkeypatch):
    monkeypatch.setenv("HANDRAIL_SANDBOX", "zz")
    with pytest.raises(UsageError, match=r"^HANDRAIL_SANDBOX should be 'auto'"):
        load_settings()


def test_a_workspace_cannot_supply_settings(workspace, monkeypatch):
    for name in ("config.toml", ".env"):
        (workspace / name).write_text('HANDRAIL_MODEL = "local:x"\nmodel = "local:x"')
    monkeypatch.chdir(workspace)
    assert load_settings().model is None


def test_the_reviewers_variable_wins_over_its_file(home, monkeypatch):
    (home / "workflow_review.json").write_text('{"model": "local:file", "max_rounds": 4}')
    monkeypatch.setenv("HANDRAIL_REVIEW_MODEL", "local:variable")
    own = load_reviewer_settings(load_settings())
    assert (own.model, own.max_rounds) == ("local:variable", 4)
