"""A disk that is really full: a small tmpfs, mounted where only the test's own processes see it."""

import shlex
import subprocess

import pytest

from tests.support.rig import COMMAND, report, stage
from tests.support.scripted import call
from tests.undo.trees import copy_tree, differences, read_tree, shell

PRIVATE = ["unshare", "--map-root-user", "--mount"]


async def test_an_undo_with_no_room_changes_nothing_and_works_once_there_is_room(rig, tmp_path):
    if subprocess.run(f"{shlex.join(PRIVATE)} true", shell=True, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    rig.workflow(stage("a"))
    shell("seq 20000 > a-long; seq 30000 > z-long; echo old > short; mkdir folder; echo x > folder/x", rig.workspace)
    start = read_tree(rig.workspace)
    rig.script(call("run_command", command="rm -r folder z-long; echo 1 > a-long; echo new | tee short made"), report())
    await rig.start()
    end = copy_tree(rig.workspace, tmp_path / "end")
    # There is room for some of the files, so the undo gets part of the way.
    script = f"""
        mount -t tmpfs -o size=1m small workspace; cp -a end/. workspace
        cat /dev/zero > workspace/filler; truncate -s -140K workspace/filler
        {shlex.join(COMMAND)} undo c1 2> refusal; echo $? > status
        rm workspace/filler; cp -a workspace refused
        {shlex.join(COMMAND)} undo c1 && cp -a workspace undone
    """
    ran = subprocess.run([*PRIVATE, "bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert (tmp_path / "status").read_text() == "1\n" and "No space left" in (tmp_path / "refusal").read_text()
    assert not differences(read_tree(tmp_path / "refused"), read_tree(end))
    assert not differences(read_tree(tmp_path / "undone"), start)
