"""Lists the commits of the release. With --check, passes only if the notes account for each, and cite no other."""

import os
import re
import subprocess
import sys
from pathlib import Path


def git(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace")


def text_of(name: str) -> str:
    path = Path(os.environ["RUN_DIR"], name)
    return path.read_text("utf-8-sig") if path.is_file() else ""


since = os.environ.get("INPUT_SINCE") or git("describe", "--tags", "--abbrev=0", "HEAD^").stdout.strip()
log = git("log", "--no-merges", "--format=%H %s", "--end-of-options", f"{since}..HEAD" if since else "HEAD", "--")
if log.returncode or not log.stdout:
    sys.exit(log.stderr.strip() or f"There are no commits since {since}.")
commits = {line[: line.index(" ")]: line.partition(" ")[2] for line in log.stdout.split("\n") if line}

if "--check" not in sys.argv:
    print(f"{len(commits)} commits since {since or 'the beginning'}:")
    print("\n".join(f"{name[:10]} {subject}" for name, subject in commits.items()))
    sys.exit()

notes = text_of("RELEASE_NOTES.md")
if not notes.strip():
    sys.exit("There is no $RUN_DIR/RELEASE_NOTES.md.")
HASH = r"\b[0-9a-f]{7,64}\b"
cited = {name for group in re.findall(r"\(([0-9a-f`, ]+)\)", notes) for name in re.findall(HASH, group)}
known = tuple(cited | set(re.findall(HASH, text_of("left-out.txt"))))
problems = [
    f"Not accounted for: {name[:10]} {subject}" for name, subject in commits.items() if not name.startswith(known)
]
problems += [f"Not in this release: {name}" for name in sorted(cited) if not any(c.startswith(name) for c in commits)]
sys.exit("\n".join(problems) or 0)
