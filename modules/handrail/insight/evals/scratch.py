"""The folders of one trial: a data folder with only what the workflow needs, and the case's workspace."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from handrail.authoring.library import Library
from handrail.authoring.versions import Versions
from handrail.base.errors import UsageError
from handrail.base.text import one_line
from handrail.insight.evals.suite import Suite
from handrail.tools.tool import Access
from handrail.workflow.folder import File, Files, write_files

_CARRIED = ("agents", "prompts", "workflow_review.json")
_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Handrail" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "eval@handrail.invalid" for role in ("AUTHOR", "COMMITTER")},
}


def lay_out_home(home: Path, real_home: Path, suite: Suite) -> Path:
    """Make the trial's data folder, and return the workflow's folder in it. Its library has no cases."""
    home.mkdir()
    for original in (real_home / name for name in _CARRIED):
        if original.is_dir():
            shutil.copytree(original, home / original.name, ignore_dangling_symlinks=True)
        elif original.is_file():
            shutil.copy(original, home)
    library = Library(home, home)
    for reference, member in suite.called.items():
        name, _, number = reference.partition("@")
        if number:
            Versions(library.history(name, "user")).put(int(number), member.without_cases)
        if not (number and name in suite.called) and name != suite.own.workflow.name:
            shutil.rmtree(library.folders["user"] / name, ignore_errors=True)
            write_files(library.folders["user"] / name, member.without_cases)
    write_files(folder := library.folders["user"] / suite.own.workflow.name, suite.own.without_cases)
    return folder


def lay_out_workspace(workspace: Path, suite: Suite, name: str) -> None:
    case = suite.cases[name]
    workspace.mkdir()
    write_files(workspace, suite.workspace_files(name))
    if case.commits:
        _git(workspace, name, "init", "--quiet", "--initial-branch=main")
    for commit in case.commits:
        write_files(workspace, _as_files(commit.files))
        _git(workspace, name, "add", "--all")
        _git(workspace, name, "commit", "--quiet", "--allow-empty", f"--message={commit.message}")
        if commit.tag:
            _git(workspace, name, "tag", commit.tag)
    write_files(workspace, _as_files(case.files))


def lay_out_judge(home: Path, suite: Suite, access: Access) -> Access:
    """What the case's checks may touch. Only now, with the agent gone, is there a copy with the cases in it."""
    write_files(whole := home / "judge", suite.own.files)
    library = shutil.copytree(Library(home, home).folders["user"], whole / ".library", dirs_exist_ok=True)
    variables = {**access.variables, "LIBRARY_DIR": str(library)}
    return replace(access, workflow_dir=whole, network=False, variables=variables, secrets={}, hidden=())


def _as_files(texts: dict[str, str]) -> Files:
    return {name: File(text.encode(), text.startswith("#!")) for name, text in texts.items()}


def _git(workspace: Path, case: str, *arguments: str) -> None:
    """Run git with none of the user's settings or hooks, nor a GIT_DIR that would lead to their repository."""
    environment = {"PATH": os.pathsep.join(os.get_exec_path()), **_GIT}
    try:
        subprocess.run(["git", *arguments], cwd=workspace, env=environment, capture_output=True, check=True)
    except FileNotFoundError:
        raise UsageError(f"The case {case} has `commits`, which need git. Install it.") from None
    except subprocess.CalledProcessError as error:
        why = one_line(error.stderr.decode(errors="replace"), 200)
        raise UsageError(f"The `commits` of the case {case} can't be made: {why}") from None
