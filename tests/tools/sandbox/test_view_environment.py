"""What the agent writes outside a checkpoint either has no effect in a view, or can be seen and undone there."""

import os
import py_compile
import shutil
import sys

import pytest

from handrail.suite.environment import Environments
from handrail.workspace.view import view_of
from tests.support.projects import contents, write
from tests.tools.sandbox.conftest import WAYS
from tests.tools.sandbox.test_views import view_now

PYTHON = f"PYTHONPATH=.venv/lib {os.path.realpath(sys.executable)} -S"
"""It finds the packages in the tests' small environments."""
COMPILED = f"{PYTHON} -v -c 'import week' 2>&1 | grep -o 'created.*/\\(week\\|seven\\)\\.' | sed 's,.*/,,' | sort"


@pytest.fixture
def project(workspace):
    files = {"week.py": "from seven import SEVEN\nprint(SEVEN + 1)\n", ".venv/lib/seven.py": "SEVEN = 7\n"}
    write(workspace, files | {".venv/pyvenv.cfg": "", ".gitignore": "dist\n*.local\n"})


@pytest.mark.parametrize("way", [it for it in WAYS if it != "none"], indirect=True)
async def test_a_views_home_is_shared_with_no_other_command(bench, way, workspace, checkpoints):
    await bench.output(
        "mkdir -p ~/.local/lib ~/.cargo; echo x | tee ~/.local/lib/usercustomize.py ~/.cargo/config.toml"
    )
    listing = "find ~/ -name usercustomize.py -o -name config.toml -o -name left; find $GOCACHE/.. -type f"
    leave = "mkdir -p $GOCACHE; touch ~/left $GOCACHE/left; chmod 500 ~"
    for _ in range(2):
        assert await bench.output(f"(mkdir -p $GOCACHE; {listing}); {leave}", view=view_now(checkpoints)) == ""
    assert await bench.denied(f"cat ~/left || cat {bench.home}/sandbox/*/views/0/home/left")
    assert await bench.denied(f"touch {bench.home}/sandbox/*/views/0/home/planted")


async def test_a_view_has_the_users_settings_and_cache_without_the_agents_changes(sandboxed, user_home, checkpoints):
    write(user_home, {".npmrc": "fund=false\n", ".cargo/registry/one": "user\n"})
    change = "echo script-shell=true >> ~/.npmrc; echo cargo > ~/.cargo/registry/one"
    await sandboxed.output(change)
    for _ in range(2):
        ran = await sandboxed.run(f"cat ~/.npmrc ~/.cargo/registry/one; ({change}) 2>&-; :", view=view_now(checkpoints))
        assert ran.output == "fund=false\nuser\n"
    assert (user_home / ".cargo/registry/one").read_text() == "user\n"


async def test_forged_bytecode_and_node_caches_are_not_in_a_view(bench, way, workspace, checkpoints, project, tmp_path):
    environments = Environments(checkpoints)
    write(workspace, {"node_modules/x/.cache/own": "", "node_modules/.bin/x": ""})
    before = environments.note(checkpoints.take())
    write(tmp_path, {"forged.py": "SEVEN = 6\n"})
    forged = workspace / f".venv/lib/__pycache__/seven.{sys.implementation.cache_tag}.pyc"
    py_compile.compile(tmp_path / "forged.py", forged, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    write(workspace, {"node_modules/.cache/jest/week.js": "", "node_modules/.vite/deps/week.js": ""})
    assert environments.note(checkpoints.take()) == before
    ran = await bench.output(
        f"{PYTHON} week.py; ls -A node_modules; mkdir node_modules/.vite", view=view_now(checkpoints)
    )
    assert ran == "8\n.bin\nx\n"


async def test_only_a_trusted_command_leaves_what_it_compiled(bench, way, workspace, checkpoints, project):
    environments = Environments(checkpoints)
    environments.note(now := checkpoints.take())
    first = view_of(checkpoints, now.id, now)
    build = f"{COMPILED}; mkdir -p $GOCACHE; ls $GOCACHE; touch $GOCACHE/"
    assert await bench.output(f"{build}untrusted", view=first) == "seven.\nweek.\n"
    assert await bench.output(f"{build}trusted", view=environments.trusted(first, now)) == "seven.\nweek.\n"
    spoil = "for it in __pycache__/* .venv/lib/__pycache__/*; do echo > $it; done"
    for _ in range(2):
        assert await bench.output(f"{build}later; {spoil}", view=first) == "trusted\n"

    # The same size, and for the lent file the same time too.
    write(workspace, {"week.py": "from seven import SEVEN\nprint(SEVEN + 0)\n"})
    assert await bench.output(COMPILED, view=view_now(checkpoints)) == "week.\n"
    status = (seven := workspace / ".venv/lib/seven.py").stat()
    seven.write_text("SEVEN = 5\n")
    os.utime(seven, ns=(status.st_atime_ns, status.st_mtime_ns))
    doctored = environments.trusted(first, now)
    assert await bench.output(f"{PYTHON} week.py; touch $GOCACHE/doctored", view=doctored) == "6\n"
    assert await bench.output("ls $GOCACHE", view=first) == "trusted\n"


async def test_a_restored_view_has_the_environment_as_it_was(bench, way, workspace, checkpoints, project):
    tool = f"#!/bin/sh\ncat {workspace}/week.py\n"
    write(workspace, {".venv/bin/tool": tool, ".venv/lib/gone/a.py": "a\n", ".venv/lib/kind": "file\n"})
    write(workspace, {"dist/b.js": "b\n", "src/c.local": "c\n", "src/d": "d\n", "node_modules/e/index.js": "e\n"})
    (workspace / ".venv/lib/empty").mkdir()
    (workspace / ".venv/link").symlink_to("lib/seven.py")
    environments = Environments(checkpoints)
    before = environments.note(old := checkpoints.take())
    everything = (
        ".venv/bin/tool; find . -name '.[gh]*' -prune -o -printf '%p %y\\n' | sort; cat .venv/link */*.* .venv/lib/kind"
    )
    original = await bench.output(everything, view=view_of(checkpoints, old.id, old))

    for folder in (".venv/lib/gone", ".venv/lib/empty", "dist"):
        shutil.rmtree(workspace / folder)
    for file in (".venv/lib/kind", ".venv/link"):
        (workspace / file).unlink()
    (workspace / "node_modules").rename(workspace / "moved.local")
    (workspace / "node_modules").symlink_to("moved.local")
    write(workspace, {".venv/lib/seven.py": "SEVEN = 6\n", ".venv/lib/new/deep/x.py": "", ".venv/lib/kind/y": ""})
    write(workspace, {".venv/bin/tool": "#!/bin/sh\n", "src/c.local": "C\n", "src/e.local": "", "week.py": "new\n"})
    write(workspace, {".gitignore": "dist\n*.local\nnode_modules\n"})
    after, untouched = environments.note(now := checkpoints.take()), contents(workspace)
    paths, view = environments.compare(before, after), view_of(checkpoints, old.id, now)
    changed = (await bench.run(everything, view=view)).output

    assert await bench.output(everything, view=environments.restore(view, before, after, paths)) == original != changed
    assert (await bench.run(everything, view=view)).output == changed
    partly = environments.restore(view, before, after, [".venv/lib/seven.py"])
    assert (
        await bench.output("cat .venv/lib/seven.py src/c.local .venv/lib/new/deep/x.py", view=partly)
        == "SEVEN = 7\nC\n"
    )
    assert contents(workspace) == untouched


async def test_bytecode_that_git_does_not_ignore_is_left_out_too(bench, workspace, checkpoints):
    write(workspace, {".gitignore": "!__pycache__\n", "a.py": ""})
    write(workspace, {"__pycache__/a.cpython-312.pyc": "", "__pycache__/sample.cpython-312.pyc": ""})
    assert await bench.output("ls __pycache__", view=view_now(checkpoints)) == "sample.cpython-312.pyc\n"


async def test_a_failure_names_the_packages_that_only_the_agents_home_has(sandboxed, user_home, checkpoints):
    site = ".cache/pypoetry/virtualenvs/week/lib/python3.12/site-packages"
    write(user_home, {f"{site}/six-1.dist-info/RECORD": ""})
    await sandboxed.output(f": poetry; mkdir ~/{site}/seven-1.dist-info; touch ~/{site}/six-1.dist-info/RECORD")
    ran = await sandboxed.run(f"ls ~/{site}; false", view=view_now(checkpoints))
    assert ran.output.startswith("six-1.dist-info\n[") and "in their own home: seven. " in ran.output


async def test_a_build_can_remove_a_lent_folder_of_output(bench, way, workspace, checkpoints, project):
    write(workspace, {"dist/lib/a.js": "old\n", "dist/__pycache__/a.pyc": ""})
    for _ in range(2):
        build = "ls dist; cat dist/lib/a.js; rm -r dist && mkdir dist && echo new > dist/b.js"
        assert await bench.output(build, view=view_now(checkpoints)) == "lib\nold\n"
