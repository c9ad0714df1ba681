"""Handrail as a user installs it: from a wheel, away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from tests.support.rig import passes, report
from tests.support.scripted import call

ROOT = Path(__file__).parents[1]


def test_a_wheel_runs_a_built_in_workflow(rig, tmp_path):
    def run(*command):
        subprocess.run(command, check=True, capture_output=True)

    # With no --wheel, it is built from the source distribution, so that is tried too.
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "node_modules"))
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", source)
    shutil.rmtree(source)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {"handrail", "handrail_server"}
    assert not [name for name in names if "__pycache__" in name]

    # The dependencies are borrowed through a .pth file, which does not bring the editable checkout along.
    place = tmp_path / "venv"
    venv.create(place, symlinks=True)
    run(sys.executable, "-m", "pip", "--python", place / "bin/python", "install", "--no-deps", "--no-index", wheel)
    (next(place.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    (rig.workspace / "notes.txt").write_text("The greenhouse heater failed on Monday.")
    write = call("write_file", path="hello.md", content="A heater in the greenhouse is broken.")
    rig.script(call("read_file", path="notes.txt"), report(), write, report(), reviewer=[passes()])
    assert rig.json("run", "hello", command=[place / "bin/handrail"])["status"] == "done"
    assert str(place) in rig.cli("validate", "hello", command=[place / "bin/handrail"]).stdout
