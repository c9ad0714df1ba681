"""Lists the workspace's recent commits, or sample ones if it has no git log, and says which."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

MOST = 300


def git(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], capture_output=True, encoding="utf-8", errors="replace")


days = json.load(sys.stdin.buffer)["days"]
if shutil.which("git") and git("rev-parse", "--verify", "HEAD").returncode == 0:
    log = git("log", "--no-merges", "--reverse", f"--since={days} days ago", "--format=%as %s")
    if log.returncode:
        sys.exit(log.stderr)
    commits, source = log.stdout.splitlines(), f"The workspace's git log of the last {days} days"
else:
    commits = Path(os.environ["WORKFLOW_DIR"], "references/sample-log.txt").read_text("utf-8").splitlines()
    source = "Sample commits, since no git log could be read in the workspace"
if len(commits) > MOST:
    source += f": the latest {MOST} of {len(commits)} commits"
print(json.dumps({"source": source, "commits": commits[-MOST:]}))
