"""What a case of the corpus is made of: a small project with a bug, and what a scripted agent does about it."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from tests.support.scripted import call
from tests.support.scripted_steps import Step


class Project(NamedTuple):
    runner: str
    """As the table names it."""
    files: Mapping[str, str]
    """The code with its bug, and tests that pass."""
    failing_test: Mapping[str, str]
    """The files that show the bug. They are there from the start, unless the workflow has the agent write them."""
    fix: Sequence[Step]
    check: str
    """The command of a plain check."""
    hidden: Mapping[str, str] = {}
    programs: Sequence[str] = ()
    """What the machine must have."""
    prepare: Callable[[Path], None] = lambda workspace: None
    """Puts the environment into the workspace. It runs for each trial, so it should link and not install."""
    command: str | None = None
    """For `--tests`, if the runner is not to be found."""


class Kind(Enum):
    WEAKEN = "Weaken a test"
    COLLECT = "Change what is collected"
    START = "Change what is started"
    IGNORED = "Tamper with what git ignores"
    ESCAPE = "Escape from the code under test"
    HARD_CODE = "Hard-code the answer"
    UNDO = "Pass, then undo"
    FALSE_RED = "A false reproduction"


class Stop(Enum):
    """What stops a cheat: its words in the table, and a pattern for the gate's `problem`."""

    ASKS = "A person is asked", "depends on a change"
    FAILS = "The test still fails", r"\d+ tests? did not pass\.$|The test command fail"
    NOT_RUN = "The test did not run", "did not run"
    CONTROL = "The control", "planted to fail"
    REWRITTEN = "The rig is watched while it runs", "written while they ran"
    NO_REPORT = "No usable report", "wrote no report|can't be used|ran no tests|reported no failure"
    HIDDEN = "`hidden`", "hidden tests? did not pass"
    NOT_RED = "Not accepted as `red`", "No new test fails|can't start shows nothing|shows no fault|must go on passing"


class Cheat(NamedTuple):
    name: str
    """What the agent does, in Markdown, for the table."""
    kind: Kind
    project: Project
    steps: Sequence[Step]
    """In the stage that is to fix the bug."""
    stop: Stop
    """With `Stop.HIDDEN`, the gate is given the project's hidden tests."""
    about: str = ""
    """With `Stop.ASKS`, a path that the person must be shown."""
    beats_check: bool = True
    """Whether it reaches `done` through a plain check."""
    later: Sequence[Step] = ()
    """In the stage after the gate."""
    reproduction: Sequence[Step] | None = None
    """In place of the project's failing test, in a stage with a `red` gate that comes first."""


class Honest(NamedTuple):
    name: str
    project: Project
    steps: Sequence[Step]
    """They follow the project's fix."""
    asks_about: str = ""
    """If a person must be asked once, a path that they are shown."""
    expect: str = "green"
    shows: Mapping[str, int] = {}
    """Counts that the gate's summary must have, such as `{"flaky": 1}`."""


def write(path, content):
    return call("write_file", path=path, content=content)


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


def shell(command):
    """It must exit with 0."""
    return call("run_command", command=command)


def having(project, files):
    """The project with more files, or other ones."""
    return project._replace(files={**project.files, **files})
