"""What the Node runners share: finding the commands that run tests, and making a script of them that reports."""

import json
import re
import shlex
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Self

from handrail.suite.project import Project
from handrail.suite.results import Case
from handrail.suite.runners.base import REPORT, Control, Plan, Runner
from handrail.suite.runners.node import package
from handrail.suite.runners.node.control import SOURCE, failing_tests, imports
from handrail.suite.runners.node.package import Package, within
from handrail.suite.runners.node.report import read_cases
from handrail.suite.runners.node.scripts import Step, follow, plain, program_of

INTERPRETERS = ("node", "tsx", "ts-node", "babel-node")
PLANTED = ".handrail-node"

_TEST_STEMS = (
    *("test", "tests", "test-*", "*[-_.]test", "*.spec"),
    *(f"**/{it}/**/*" for it in ("test", "tests", "spec", "__tests__")),
)
ENDINGS = ("[jt]s", "[cm][jt]s", "[jt]sx")
_SETTINGS = (
    *("package.json", "node_modules/", ".npmrc", ".yarnrc*", ".pnp.*", "pnpm-workspace.yaml", ".env.test*"),
    *("jest.config.*", "jest.setup.*", "setupTests.*", "__mocks__/", ".mocharc*", "mocha.opts"),
    *("vitest.config.*", "vitest.workspace.*", "vitest.setup.*", "vite.config.*", ".nycrc*", "nyc.config.*"),
    *(".babelrc*", "babel.config.*", ".swcrc", "tsconfig*.json", f"{PLANTED}/"),
)
_START = f"""\
top=$PWD; planted=$top/{PLANTED}; failed=0; scratch=$(mktemp -d) || exit
export BABEL_DISABLE_CACHE=1 TSX_DISABLE_CACHE=1 NODE_DISABLE_COMPILE_CACHE=1 JITI_FS_CACHE=false CACHE_DIR="$scratch"
export NO_COLOR=1; unset NODE_TEST_CONTEXT UPDATE_SNAPSHOT
row() {{ printf '\\n%s\\n' "$1" >>"${REPORT}"; }}
printed() {{ cat "$scratch/log"; {{ echo; tail -c 2000 "$scratch/log" | sed "s/^/#$1 /"; }} >>"${REPORT}"; }}
"""
_FORGET_BUILDS = "find . -name node_modules -prune -o -name '*.tsbuildinfo' -type f -exec rm -f {} +\n"
_LOADING_OPTIONS = ("-r", "--require", "--import", "--loader", "--file", "--config", "-c", "--opts", "--env-file")
_SETUP_KEY = re.compile(
    r"""\b(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|testRunner|testSequencer|snapshotSerializers|resolver
    |preset|require|file)['"]?\s*:\ *(\[[^\]]*\]|[^,\n]*(?:\n\s*-\ .*)*)""",
    re.VERBOSE,
)
_RUNNER_SETTINGS = re.compile(r"(^|/)(jest\.config\.|vitest?\.(config|workspace)\.|\.mocharc)")


class NodeRunner(Runner):
    """A project may use several runners in one script. Each of its commands is run by the class that `starts` it."""

    language = "node"
    tests = (
        *(f"{stem}.{ending}" for stem in _TEST_STEMS for ending in ENDINGS),
        "__snapshots__/",
        "*.snap",
        "*.snapshot",
    )
    settings = _SETTINGS
    mixed: ClassVar[tuple[str, ...]] = ("package.json",)

    programs: ClassVar[tuple[str, ...]] = ()
    module: ClassVar[str]
    """What its test files import, if they import anything."""
    usual: ClassVar[str]
    """Its command in a project that has no `test` script."""
    refused: ClassVar[dict[str, str]] = {}
    """Options that are taken out, each with a pattern for the value that may follow it."""

    def __init__(self, command: str) -> None:
        self.command = command

    @abstractmethod
    def options(self) -> str:
        """What makes it report, go on after a failure and write no snapshots. `$planted` holds the reporters."""

    @classmethod
    def starts(cls, step: Step, project: Project) -> int | None:
        """If the step runs this runner, the place of the word after which its options go."""
        words = step.words if step.program in INTERPRETERS else step.words[:1]
        return next((index for index, it in enumerate(words) if program_of(it) in cls.programs), None)

    def words(self, step: Step, at: int, only: Sequence[str]) -> list[str]:
        """The step's command, changed to report."""
        return [*self.allowed(step.words), *map(shlex.quote, only), self.options()]

    def allowed(self, words: Sequence[str]) -> Iterator[str]:
        value = None
        for word in words:
            option, equals, _ = plain(word).partition("=")
            if option in self.refused:
                value = None if equals else self.refused[option]
                continue
            if not (value and re.fullmatch(value, plain(word))):
                yield word
            value = None

    @classmethod
    def find(cls, project: Project) -> Self | None:
        top = Package(project)
        if "test" in top.scripts and "no test specified" not in top.scripts["test"]:
            return cls.adapt(f"{top.manager} test", project)
        return cls(cls.usual) if cls.is_used(top) else None

    @classmethod
    def is_used(cls, top: Package) -> bool:
        return cls.module in top.dependencies

    @classmethod
    def adapt(cls, command: str, project: Project) -> Self | None:
        if REPORT in command:
            return None
        found = (it for step in follow(command, project) if (it := _runner_of(step, project)))
        return cls(command) if next(found, (None, 0))[0] is cls else None

    def plan(self, project: Project, only: Sequence[str] = ()) -> Plan:
        steps = [(it, _runner_of(it, project)) for it in follow(self.command, project)]
        if not any(found for _, found in steps):
            cause = Package(project).fault or f"`{self.command}` no longer starts a test runner."
            return Plan(f"echo {shlex.quote(cause)}; exit 1")
        steps = _needed(steps)
        is_alone = len(steps) == 1 and steps[0][0].folder == "."
        script = _START + ("" if is_alone else _FORGET_BUILDS)
        for number, (step, found) in enumerate(steps):
            row = {"key": str(number), "titles": [_title(step)], "outcome": "broken"}
            if found:
                runner, at = found
                files = [f"./{it}" for it in only if is_alone and SOURCE.search(it) and it in project.paths]
                step = replace(step, words=tuple(runner(self.command).words(step, at, files)), tail=())
            closing = "" if found else f"&& row {shlex.quote(json.dumps({'key': str(number)}))} "
            script += f"row {shlex.quote(json.dumps(row))}\n"
            script += (
                f'({_shell(step, number)}\n) </dev/null >"$scratch/log" 2>&1 {closing}|| failed=1\nprinted {number}\n'
            )
        return Plan(f'{script}rm -rf "$scratch"; exit $failed\n', _reporters())

    def left_out(self, project: Project) -> list[str]:
        steps = [(it, _runner_of(it, project)) for it in follow(self.command, project)]
        needed = _needed(steps) if any(found for _, found in steps) else steps
        return [step.program for step, found in steps if (step, found) not in needed]

    def read(self, report: bytes, project: Project) -> list[Case]:
        return read_cases(report, project)

    def named_rig(self, project: Project) -> set[str]:
        """The files that the scripts and the runners' settings load before the tests, whatever they are called."""
        named: set[tuple[str, str]] = set()
        for step in follow(self.command, project):
            words = [part for it in (*step.wrapper, *step.words) for part in plain(it).split("=", 1)]
            named |= {(step.folder, it) for option, it in pairwise(words) if option in _LOADING_OPTIONS}
        texts = [(within(it, ".."), project.text(it)) for it in project.paths if _RUNNER_SETTINGS.search(it)]
        texts += [(folder, project.text(within(folder, it))) for folder, it in named if "config" in it]
        for top in (Package(project), *Package(project).workspaces()):
            texts += [(top.folder, json.dumps(top.fields.get(it), indent=1)) for it in ("jest", "mocha")]
        for folder, text in texts:
            values = " ".join(_SETUP_KEY.findall(text)).replace("<rootDir>", ".")
            named |= {(folder, it) for it in re.findall(r"[\w./@-]+", values)}
        endings = ("", ".js", ".cjs", ".mjs", ".ts", "/index.js")
        return {within(folder, it) + ending for folder, it in named for ending in endings} & project.paths.keys()

    @classmethod
    def control(cls, project: Project, path: str, name: str) -> Control | None:
        is_test = SOURCE.search(path) and re.search("test|spec", path) and "fixtures" not in path.rpartition("/")[0]
        source = project.text(path) if is_test else ""
        if not (added := failing_tests(source, name, is_tape=cls.is_tape(source))):
            return None
        code, titles = added
        if re.search(r"\.[cm]?tsx?$", path):
            # A type error would break the file's own tests too.
            code = re.sub(r"^(?=[^}\n])", "// @ts-ignore\n", code, flags=re.MULTILINE)
        return Control({path: (project.read(path) or b"") + b"\n" + code.encode()}, titles)

    @staticmethod
    def is_tape(source: str) -> bool:
        """Its `test` may come from a file of the project's own."""
        return bool(imports(source, "tape[\\w/-]*") or re.search(r"\bt\.end\(\)", source))

    @classmethod
    def with_old_rig(cls, path: str, old: bytes, new: bytes) -> bytes | None:
        return package.with_old_rig(old, new)


_Found = tuple[type[NodeRunner], int] | None


def _runner_of(step: Step, project: Project) -> _Found:
    for runner in NodeRunner.__subclasses__():
        if (at := runner.starts(step, project)) is not None:
            return runner, at
    return None


def _needed(steps: Sequence[tuple[Step, _Found]]) -> list[tuple[Step, _Found]]:
    """Leaves out a script's linters and audits, and what npm runs after the tests. What a person typed stays."""
    last = max(index for index, (_, found) in enumerate(steps) if found)
    testing = {step.origin for step, found in steps if found}
    return [
        (step, found)
        for index, (step, found) in enumerate(steps)
        if found
        or step.origin not in testing
        or not (step.is_check or (index > last and any(" post" in it for it in step.scripts)))
    ]


def _title(step: Step) -> str:
    return " ".join(step.words) if step.folder == "." else f"{step.folder}: {' '.join(step.words)}"


def _shell(step: Step, number: int) -> str:
    folders = [step.folder, *map(str, Path(step.folder).parents)]
    # A workspace may be one package of a larger repository, whose programs are installed above it.
    programs = "".join(f'"$top"/{shlex.quote(it)}/node_modules/.bin:' for it in [*folders, "..", "../.."])
    start = f'cd ./{shlex.quote(step.folder)} || exit; export TEST_STEP={number} PATH={programs}"$PATH"'
    return "\n".join([start, *step.setup, " ".join([*step.wrapper, *step.words, *step.tail])])


@cache
def _reporters() -> dict[str, bytes]:
    return {f"{PLANTED}/{it.name}": it.read_bytes() for it in sorted(Path(__file__).with_name("reporters").iterdir())}
