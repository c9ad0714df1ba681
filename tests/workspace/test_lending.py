"""Lending what git ignores to a second copy of a project."""

import os
import subprocess
import sys
import time
import venv

import pytest

from handrail.workspace import lending
from handrail.workspace.lending import lend, lendable, redirected
from tests.support.repositories import write

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
FINDER = """import sys
from importlib.util import spec_from_file_location
MAPPING = {{'shop': '{source}/shop'}}
class Finder:
    def find_spec(name, *_):
        return spec_from_file_location(name, MAPPING[name] + '/__init__.py') if name in MAPPING else None
sys.meta_path.append(Finder)
"""


def output(*line, env=None):
    return subprocess.run(line, env=env, cwd="/", check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def checkout(tmp_path):
    write(tmp_path / "shop", {"src/shop/__init__.py": "WHERE = 'checkout'"})
    return tmp_path / "shop"


@pytest.fixture
def target(tmp_path):
    write(tmp_path / "Application Support", {"src/shop/__init__.py": "WHERE = 'target'"})
    return tmp_path / "Application Support"


def install(environment, checkout, kind):
    venv.create(environment, symlinks=True)
    finder = {"shop.pth": "import __editable___shop", "__editable___shop.py": FINDER.format(source=checkout / "src")}
    write(environment / SITE, finder if kind == "finder" else {"shop.pth": f"{checkout}/src\n"})
    write(environment, {"bin/where": f"#!{environment}/bin/python\nimport shop\nprint(shop.WHERE)\n"})
    (environment / "bin/where").chmod(0o755)
    assert output(environment / "bin/where", env={}) == "checkout"


@pytest.mark.parametrize("kind", ["path", "finder"])
def test_an_editable_install_leads_to_the_targets_code(checkout, target, kind):
    install(checkout / ".venv", checkout, kind)
    lend(checkout, target, [".venv"])
    assert output(target / ".venv/bin/where") == "target"
    assert output("bash", "-c", '. "$0/.venv/bin/activate" && where', target) == "target"
    activated = {"PATH": f"{checkout}/.venv/bin:/usr/bin:/bin", "GIT_DIR": f"{checkout}/.git"}
    assert redirected(activated, checkout, target) == {"PATH": f"{target}/.venv/bin:/usr/bin:/bin"}
    assert output(checkout / ".venv/bin/where") == "checkout"


@pytest.mark.parametrize("kind", ["path", "finder"])
def test_an_environment_outside_the_checkout_imports_the_targets_code(checkout, target, tmp_path, kind):
    install(tmp_path / "outside", checkout, kind)
    assert output("where", env=redirected({"PATH": f"{tmp_path}/outside/bin"}, checkout, target)) == "target"


def test_links_lead_to_the_copy_of_what_they_led_to_and_are_never_followed(checkout, target, tmp_path):
    write(tmp_path, {"shop-two/secret": "outside"})
    write(checkout, {"node_modules/.cache/big": "", "node_modules/a.pth": f"{checkout}-two\n{checkout}\n"})
    links = {"relative": "../src/shop", "absolute": checkout / "src/shop", "sibling": "../../shop-two"}
    for name, leads_to in links.items():
        (checkout / "node_modules" / name).symlink_to(leads_to)
    lend(checkout, target / "deep", ["node_modules"])
    lent = target / "deep/node_modules"
    assert {it.name: it.resolve() for it in lent.iterdir() if it.is_symlink()} == {
        "relative": target / "deep/src/shop",
        "absolute": target / "deep/src/shop",
        "sibling": tmp_path / "shop-two",
    }
    assert (lent / "a.pth").read_text() == f"{checkout}-two\n{target}/deep\n"
    assert not (lent / ".cache").exists()


def test_lending_again_mends_only_what_differs_and_spares_the_originals(checkout, target):
    write(checkout / "node_modules", dict.fromkeys(["same", "forged", "updated", "gone", "folder/file"], "old"))
    time.sleep(0.02)  # Past a tick of the clock that files' times come from.
    since, lent = lend(checkout, target, ["node_modules"]), target / "node_modules"
    same, forged = (lent / "same").stat(), (lent / "forged").stat()
    write(lent, {"forged": "bad", "planted/file": ""})
    os.utime(lent / "forged", ns=(forged.st_atime_ns, forged.st_mtime_ns))
    (lent / "folder").rename(target / "elsewhere")
    (lent / "folder").symlink_to(target / "src")
    write(checkout / "node_modules", {"updated": "new"})
    (checkout / "node_modules/gone").unlink()
    lend(checkout, target, ["node_modules"], since)
    found = {str(it.relative_to(lent)): it.read_text() for it in lent.rglob("*") if it.is_file()}
    assert found == {"same": "old", "forged": "old", "updated": "new", "folder/file": "old"}
    assert (lent / "same").stat().st_ctime_ns == same.st_ctime_ns
    assert os.listdir(target / "src") == ["shop"]


def test_environments_and_small_files_are_lent_and_caches_are_not(checkout, monkeypatch):
    monkeypatch.setattr(lending, "MAX_BYTES", 10)
    big = dict.fromkeys(["env/pyvenv.cfg", "env/CACHEDIR.TAG", "web/node_modules/a", "data/a"], "x" * 11)
    write(checkout, big | dict.fromkeys(["src/_version.py", "target/CACHEDIR.TAG", "src/__pycache__/a"], ""))
    ignored = ["env/", "web/node_modules/", "data/", "src/_version.py", "target/", "src/__pycache__/"]
    assert lendable(checkout, ignored) == (["env", "src/_version.py", "web/node_modules"], ["data"])
