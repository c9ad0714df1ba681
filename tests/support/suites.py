"""Running a test runner's plan on a folder of files, with no sandbox and no gate."""

import os
import stat
import subprocess

from handrail.suite.project import Project
from handrail.workspace.mirror import Given
from handrail.workspace.view import View


def project_of(workspace, files, lent=()):
    """`files` has each one's text or bytes. Nothing is written."""
    contents = {path: it if isinstance(it, bytes) else it.encode() for path, it in files.items()}
    return Project(View({path: Given(stat.S_IFREG | 0o644, it) for path, it in contents.items()}, lent=lent), workspace)


def run_plan(runner, project, only=()):
    """Writes the project's files and runs its suite. Gives the cases by name, or None if there is no report."""
    plan, report = runner.plan(project, only), project.workspace.with_name("report")
    report.unlink(missing_ok=True)
    for path, content in ({path: project.read(path) for path in project.paths} | dict(plan.files)).items():
        (project.workspace / path).parent.mkdir(parents=True, exist_ok=True)
        (project.workspace / path).write_bytes(content)
    variables = os.environ | {"TEST_REPORT": str(report)}
    subprocess.run(["bash", "-c", plan.script], cwd=project.workspace, env=variables, timeout=120)
    return {case.name: case for case in runner.read(report.read_bytes(), project)} if report.exists() else None


def outcomes(cases):
    return {name: case.outcome for name, case in cases.items()}
