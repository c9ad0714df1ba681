"""Two tabs and the disk change a workflow at random, and no edit is lost. web/tests/live/two-tabs.ts plays them.

For more seeds: TWO_TABS_SEEDS=300 pytest tests/http/test_two_tabs.py -s
"""

import json
import os
import subprocess
from pathlib import Path

from tests.support.needs import need
from tests.support.served import server_process

WEB = Path(__file__).parents[2] / "web"
SEEDS = os.environ.get("TWO_TABS_SEEDS", "10")


def test_every_edit_is_in_the_result_or_can_be_had_back(rig):
    runner = WEB / "node_modules/.bin/vite-node"
    need(runner.is_file(), "the web client's development packages")
    with server_process(rig, HANDRAIL_RATE_LIMIT="100000") as server:
        command = [runner, "tests/live/two-tabs.ts", server.url, server.token, rig.home / "workflows", "1", SEEDS]
        done = subprocess.run(command, cwd=WEB, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    assert json.loads(done.stdout).keys() >= {"conflict", "refused", "publish", "restore", "discard"}
