"""Git repositories to work on, made and read with the real git."""

import os
import subprocess

IDENTITY = ("-c", "user.name=Ada", "-c", "user.email=ada@example.com")


def git(folder, *words):
    env = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "GIT_OPTIONAL_LOCKS": "0"}
    line = ["git", *IDENTITY, "-c", "protocol.file.allow=always", *words]
    ran = subprocess.run(line, cwd=folder, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder, files):
    """Makes the repository too, if there is none."""
    write(folder, files)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")


def users_files(checkout):
    """All of a checkout and its `.git`, but for objects and what belongs to Handrail's branches."""
    paths = (it for it in checkout.rglob("*") if it.is_file() and not it.is_symlink())
    named = {str(it.relative_to(checkout)): it for it in paths}
    own = (".git/objects/", ".git/worktrees/", ".git/refs/heads/handrail/", ".git/logs/refs/heads/handrail/")
    return {name: it.read_bytes() for name, it in named.items() if not name.startswith(own)}
