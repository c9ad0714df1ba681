"""What is public stays as it is listed under `promised/`."""

from contextlib import nullcontext

import pytest

import handrail
from handrail_server.http.api import CLIENT_ONLY, ROUTES
from tests.release import changes, surface
from tests.release.offered import ROOT


@pytest.mark.parametrize("name", surface.LISTINGS)
def test_nothing_public_has_changed(name):
    found = changes.compare(changes.load(name), surface.live(name))
    if found.breaks or found.additions:
        pytest.fail(f"The code differs from tests/release/promised/{name}.txt.\n{found}", pytrace=False)


@pytest.mark.parametrize(
    ("then", "now", "is_break"),
    [
        ({"a.b": "string"}, {}, True),
        ({"a.b": "string"}, {"a.b": "integer"}, True),
        ({"a.b": "string"}, {"a.b": "string | null"}, True),
        ({"a.b": '"x" | "y"'}, {"a.b": '"x"'}, True),
        ({"a.b": '"x"'}, {"a.b": '"x" | "y"'}, False),
        ({"a.b": "integer = 1"}, {"a.b": "integer = 2"}, True),
        ({"a.b": "integer = 1"}, {"a.b": "integer, required"}, True),
        ({"a.b": "integer, required"}, {"a.b": "integer | null = null"}, False),
        ({"f x": "keyword | position 1 = 0"}, {"f x": "keyword | position 2 = 0"}, True),
        ({}, {"a.b": "integer = 1"}, False),
        ({}, {"a.b": "integer, required"}, True),
        ({}, {"a[].b": "integer, required"}, True),
        ({}, {"a --b": "value, required"}, True),
        ({}, {"a.b": "object = {}", "a.b.c": "integer, required"}, False),
    ],
)
def test_a_break_is_told_from_an_addition(then, now, is_break):
    found = changes.compare({"a": "object"} | then, {"a": "object"} | now)
    assert (bool(found.breaks), bool(found.additions)) == (is_break, not is_break)


def test_a_refresh_takes_additions_and_refuses_a_break(monkeypatch, tmp_path):
    monkeypatch.setattr(changes, "FOLDER", tmp_path)
    now = {"old": "flag = false", "new": "flag = false"}
    monkeypatch.setattr(surface, "LISTINGS", {"flags": now.copy})
    changes.save("flags", {"old": "flag = false"})
    surface.refresh()
    assert changes.load("flags") == now
    now["newer"] = now.pop("old")
    with pytest.raises(SystemExit, match="old is gone"):
        surface.refresh()
    assert set(changes.load("flags")) == {"old", "new"}


@pytest.mark.parametrize(
    ("listing", "changelog", "is_taken"),
    [
        ("flags", "\n## Next\n### To upgrade\n- `run\n  --old` is gone. Drop it.\n", True),
        ("flags", "\n## Next\n### To upgrade\n- `run` and `run --older` are gone.\n", False),
        ("flags", "\n## Next\n### To upgrade\n- Nothing.\n### Fixed\n- `run --old`\n", False),
        ("flags", "\n## Next\n\n## Last\n### To upgrade\n- `run --old` is gone.\n", False),
        ("stored", "\n## Next\n### To upgrade\n- `run --old` is gone.\n", False),
    ],
)
def test_a_refresh_takes_a_break_that_the_upgrade_steps_name(monkeypatch, tmp_path, listing, changelog, is_taken):
    monkeypatch.setattr(changes, "FOLDER", tmp_path)
    monkeypatch.setattr(changes, "CHANGELOG", tmp_path / "CHANGELOG.md")
    monkeypatch.setattr(surface, "LISTINGS", {listing: dict})
    changes.CHANGELOG.write_text(changelog)
    changes.save(listing, {"run --old": "flag = false"})
    with nullcontext() if is_taken else pytest.raises(SystemExit, match="run --old is gone"):
        surface.refresh()
    assert (changes.load(listing) == {}) == is_taken


def test_the_manual_names_the_python_api_and_the_routes_that_are_not_public():
    page = (ROOT / "docs/stability.md").read_text("utf-8")
    assert {route.path for route in ROUTES if not route.client_only}.isdisjoint(CLIENT_ONLY)
    assert [name for name in (*handrail._HOMES, *CLIENT_ONLY) if f"`{name}`" not in page] == []
