"""What sets each Node runner apart. Each has a reporter of its name in `reporters/`."""

import re
import shlex
from collections.abc import Sequence

from handrail.suite.project import Project
from handrail.suite.runners.node.control import SOURCE, imports
from handrail.suite.runners.node.package import Package, within
from handrail.suite.runners.node.runner import ENDINGS, INTERPRETERS, NodeRunner
from handrail.suite.runners.node.scripts import Step, plain

_ANY = r"[^-].*"
_SWITCH = r"true|false"
_INLINE_TESTS = re.compile(rb"^if \(import\.meta\.vitest\b.*?(?:^\};?\r?\n|\Z)", re.MULTILINE | re.DOTALL)


def _runs_file_with(module: str, step: Step, project: Project) -> bool:
    """Whether the step is such as `node test/index.js`, and that file or one beside it imports the module."""
    if step.program not in INTERPRETERS or "test" not in (path := within(step.folder, plain(step.words[-1]))):
        return False
    folder = path if f"{path}/index.js" in project.paths else path.rpartition("/")[0]
    beside = [it for it in project.paths if folder and it.startswith(f"{folder}/") and SOURCE.search(it)]
    is_index = folder == path or path.rpartition("/")[2].startswith("index.")
    return any(imports(project.text(it), module) for it in (beside if is_index else [path, f"{path}.js"]))


class Vitest(NodeRunner):
    name = module = "vitest"
    usual = "npx vitest run"
    programs = ("vitest",)
    mixed = (
        *(f"*.{it}" for it in ENDINGS),
        *(f"!**/{it}**" if it.endswith("/") else f"!{it}" for it in NodeRunner.settings),
        *NodeRunner.mixed,
    )
    refused = dict.fromkeys(["--run", "--watch", "-w", "--ui", "--coverage", "--coverage.enabled"], _SWITCH)
    refused |= dict.fromkeys(["--allowOnly", "--no-allowOnly", "watch", "dev"], _SWITCH)
    refused |= {"-u": "new|all|none", "--update": "new|all|none", "--bail": r"\d+", "--changed": _ANY}

    def options(self) -> str:
        return '--run --allowOnly --no-coverage.enabled --reporter="$planted/vitest.mjs"'

    def words(self, step: Step, at: int, only: Sequence[str]) -> list[str]:
        return super().words(step, at, [it.removeprefix("./") for it in only if not it.startswith("./-")])

    @classmethod
    def with_old_rig(cls, path: str, old: bytes, new: bytes) -> bytes | None:
        """A source file may hold its own tests, in blocks that start with `if (import.meta.vitest)`."""
        if not SOURCE.search(path):
            return super().with_old_rig(path, old, new)
        before = _INLINE_TESTS.findall(old)
        return new if before == _INLINE_TESTS.findall(new) else _INLINE_TESTS.sub(b"", new) + b"\n" + b"".join(before)


class Jest(NodeRunner):
    name = module = "jest"
    usual = "npx jest"
    programs = ("jest",)
    refused = dict.fromkeys(["-u", "--updateSnapshot", "--update-snapshot", "--watch", "--watchAll", "--ci"], _SWITCH)
    refused |= dict.fromkeys(["-o", "--onlyChanged", "-f", "--onlyFailures", "--lastCommit", "--coverage"], _SWITCH)
    refused |= {"-b": r"\d+", "--bail": r"\d+", "--cacheDirectory": _ANY, "--changedSince": _ANY, "--json": _SWITCH}

    @classmethod
    def starts(cls, step: Step, project: Project) -> int | None:
        is_wrapped = step.program in ("react-scripts", "craco") and step.words[1:2] == ("test",)
        return 1 if is_wrapped else super().starts(step, project)

    def options(self) -> str:
        return (
            "--ci --bail=0 --watchAll=false --watchman=false --coverage=false"
            ' --cacheDirectory="$scratch/jest" --reporters="$planted/jest.cjs"'
        )

    def words(self, step: Step, at: int, only: Sequence[str]) -> list[str]:
        # Jest reads paths as patterns. After an option that takes a list, they would be a part of that list.
        patterns = ["".join(it if it.isalnum() or it == "/" else "." for it in path[1:]) + "$" for path in only]
        if "--runTestsByPath" in step.words:
            patterns = []
        return [*step.words[: at + 1], *map(shlex.quote, patterns), *self.allowed(step.words[at + 1 :]), self.options()]


class Mocha(NodeRunner):
    name = module = "mocha"
    usual = "npx mocha"
    programs = ("mocha", "_mocha", "ts-mocha")
    refused = dict.fromkeys(["-b", "--bail", "-w", "--watch", "--parallel"], _SWITCH)

    def options(self) -> str:
        # Before version 6, which brought `lib/cli`, an unknown option is an error.
        is_old = "[ -d node_modules/mocha ] && [ ! -d node_modules/mocha/lib/cli ]"
        return f'$({is_old} || echo --no-watch --no-parallel) --require "$planted/mocha.cjs"'

    def words(self, step: Step, at: int, only: Sequence[str]) -> list[str]:
        """All files run, since one may set up what another needs."""
        return super().words(step, at, ())


class Tape(NodeRunner):
    name = module = "tape"
    usual = "npx tape 'test/**/*.js'"
    programs = ("tape",)

    @classmethod
    def starts(cls, step: Step, project: Project) -> int | None:
        at = super().starts(step, project)
        return 0 if at is None and "--test" not in step.words and _runs_file_with(cls.module, step, project) else at

    def options(self) -> str:
        return '--require="$planted/tape.cjs"'

    def words(self, step: Step, at: int, only: Sequence[str]) -> list[str]:
        """All files run, since one may set up what another needs."""
        return [*step.words[: at + 1], self.options(), *step.words[at + 1 :]]


class NodeTest(NodeRunner):
    name = usual = "node --test"
    module = "node:test"
    refused = dict.fromkeys(["--test", "--watch", "--test-update-snapshots", "--experimental-test-coverage"], _SWITCH)
    refused |= dict.fromkeys(["--test-reporter", "--test-reporter-destination", "--test-rerun-failures"], _ANY)

    @classmethod
    def starts(cls, step: Step, project: Project) -> int | None:
        is_asked = step.program in INTERPRETERS and "--test" in step.words
        return 0 if is_asked or _runs_file_with(cls.module, step, project) else None

    @classmethod
    def is_used(cls, top: Package) -> bool:
        files = (it for it in top.project.paths if "test" in it and it.endswith((".js", ".cjs", ".mjs")))
        return any(imports(top.project.text(it), cls.module) for it in files)

    def options(self) -> str:
        return '--test --test-reporter="$planted/node.cjs" --require="$planted/node.cjs"'

    def words(self, step: Step, at: int, only: Sequence[str]) -> list[str]:
        program, *rest = self.allowed(step.words)
        names_files = not all(it.startswith("-") for it in rest)
        return [program, self.options(), *rest, *(() if names_files else map(shlex.quote, only))]
