"""Handrail as a user installs it: from a wheel, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.rig import passes, report
from tests.support.scripted import call
from tests.support.served import client_of, server_process

ROOT = Path(__file__).parents[1]
ASSETS = ("prompts", "workflows", "sample", "web/dist")
SHIPPED = {"modules": "", "server": ""} | {folder: f"handrail/_assets/{folder}/" for folder in ASSETS}


def run(*command, **env):
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.fixture
def source(tmp_path):
    """As git would give it, with no built client."""
    copy = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "node_modules", "dist"))
    shutil.copy(ROOT / ".gitignore", copy)
    return copy


def install(source, place, **env):
    """Returns the installed command. The wheel is built from the source distribution, so that is tried too."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", place / "dist", source, **env)
    wanted = {
        f"{inside}{file.relative_to(source / folder)}"
        for folder, inside in SHIPPED.items()
        for file in (source / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    shutil.rmtree(source)
    [wheel] = (place / "dist").glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert wanted - set(names) == set() and any(name.endswith("/LICENSE") for name in names)
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {"handrail", "handrail_server"}
    assert not [name for name in names if "__pycache__" in name or "node_modules" in name]

    # The dependencies are borrowed through a .pth file, which does not bring the editable checkout along.
    venv.create(place, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", place / "bin/python", "install", "--no-deps", "--no-index", wheel)
    (next(place.glob("lib/*/site-packages")) / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    return [place / "bin/handrail"]


async def test_a_wheel_runs_a_built_in_workflow_and_serves_the_client(rig, source, tmp_path):
    packages = ROOT / "web/node_modules"
    need(shutil.which("npm") and packages.is_dir(), "npm and the web client's packages")
    (source / "web/node_modules").symlink_to(packages)
    command = install(source, tmp_path / "venv")

    (rig.workspace / "notes.txt").write_text("The greenhouse heater failed on Monday.")
    write = call("write_file", path="hello.md", content="A heater in the greenhouse is broken.")
    rig.script(call("read_file", path="notes.txt"), report(), write, report(), reviewer=[passes()])
    assert rig.json("run", "hello", command=command)["status"] == "done"
    assert str(tmp_path / "venv") in rig.cli("validate", "hello", command=command).stdout
    rig.cli("sample", "shop", command=command)
    assert (rig.workspace / "shop/sales.csv").is_file()

    with server_process(rig, command=command) as server:
        async with client_of(server.url, None) as client:
            [script] = re.findall(r'<script[^>]* src="\.?(/assets/[^"]+)"', (await client.get("/")).body)
            served = await client.get(script)
    assert served.status == 200 and "Workflow progress" in served.body


async def test_without_node_it_installs_and_the_server_says_what_is_missing(rig, source, tmp_path):
    command = install(source, tmp_path / "venv", PATH=str(tmp_path / "no-programs"))
    with server_process(rig, command=command) as server:
        async with client_of(server.url, server.token) as client:
            page = await client.get("/")
            assert page.status == 503 and "Install Node.js" in page.body
            assert "hello" in [workflow["name"] for workflow in (await client.get("/api/workflows"))["workflows"]]
