"""Following a command such as `npm test` through a project's scripts, to the programs that it starts.

The scripts are then run without a package manager, which would also read settings from a home that the agent can write.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from handrail.suite.project import Project
from handrail.suite.runners.node.package import Package, within

_TOKEN = re.compile(
    r"""&&|\|\||[|;\n]|(?:[<>]&|&>|\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|`[^`]*`|[^\s|;&()'"`\\])+|\S""", re.DOTALL
)
_NOT_FOLLOWED = frozenset({"if", "for", "while", "until", "case", "{", "(", "&", "'", '"', "`", "\\"})
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_MANAGERS = ("npm", "pnpm", "yarn")
_FOLDER_OPTIONS = ("--prefix", "--dir", "-C", "--cwd")
_MEMBER_OPTIONS = ("--workspace", "-w", "--filter", "-F")
_ALL_MEMBERS = frozenset({"--workspaces", "-ws", "--ws", "--recursive", "-r"})
_SCRIPT_LISTS = ("run-s", "run-p", "npm-run-all", "npm-run-all2")
_WRAPPERS = ("nyc", "c8", "dotenv", "env-cmd", "xvfb-run")
_WRAPPED = frozenset(
    {*_MANAGERS, *_SCRIPT_LISTS, *_WRAPPERS, "npx", "cross-env", "node", "tsx", "ts-node", "babel-node"}
    | {"jest", "vitest", "mocha", "_mocha", "ts-mocha", "tape"}
)
_CHECK_SCRIPT = re.compile(r"\b(lint|eslint|prettier|format|fmt|audit|typecheck|spellcheck)\b")
_CHECKS = frozenset(
    {"eslint", "tslint", "jshint", "jscs", "standard", "semistandard", "ts-standard", "xo", "biome", "oxlint"}
    | {
        "prettier",
        "stylelint",
        "markdownlint",
        "eclint",
        "evalmd",
        "cspell",
        "knip",
        "publint",
        "attw",
        "tsd",
        "tstyche",
    }
    | {"aud", "audit", "nsp", "snyk", "codecov", "coveralls", "nyc", "c8", "size-limit"}
)
_MAX_STEPS = 500


@dataclass(frozen=True)
class Step:
    """One command. Its words are as the shell reads them, quotes and all."""

    words: tuple[str, ...]
    folder: str = "."
    setup: tuple[str, ...] = ()
    """Commands that set its variables."""
    wrapper: tuple[str, ...] = ()
    tail: tuple[str, ...] = ()
    """From the first `|` or `||` on."""
    scripts: tuple[str, ...] = ()
    """Those that led to it, each after its folder and a space."""
    origin: int = 0
    """Which of the commands that were typed led to it."""

    @property
    def program(self) -> str:
        return program_of(self.words[0])

    @property
    def is_check(self) -> bool:
        """Whether it only judges the files, as a linter does, so that no test needs it."""
        values = [plain(it) for it in self.words]
        return (
            self.program in _CHECKS
            or (self.program in _MANAGERS and not {"audit", "install", "ci", "outdated"}.isdisjoint(values))
            or (self.program.endswith("tsc") and "--noEmit" in values)
            or any(_CHECK_SCRIPT.search(it.rpartition(" ")[2]) for it in self.scripts)
        )


def plain(word: str) -> str:
    """A word without its quotes."""
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def program_of(word: str) -> str:
    """`mocha`, from a word such as `./node_modules/mocha/bin/mocha.js` or `mocha@10`."""
    path = plain(word)
    name = posixpath.basename(path).partition("@")[0]
    return re.sub(r"\.[cm]?js$", "", name) if "node_modules/" in path else name


def follow(command: str, project: Project) -> list[Step]:
    return [*_Follower(project).text(command, Step(()))]


class _Follower:
    def __init__(self, project: Project) -> None:
        self._project, self._scripts_left = project, _MAX_STEPS

    def text(self, text: str, at: Step) -> Iterator[Step]:
        tokens = _TOKEN.findall(text.replace("\\\n", ""))
        if not _NOT_FOLLOWED.isdisjoint(tokens):
            yield replace(at, words=("sh", "-c", shlex.quote(text)))
            return
        commands: list[list[str]] = [[]]
        is_comment = False
        for token in tokens:
            is_comment = token != "\n" and (is_comment or token.startswith("#"))
            if not is_comment:
                commands.append([]) if token in ("&&", ";", "\n") else commands[-1].append(token)
        for number, words in enumerate(filter(None, commands)):
            at = at if at.scripts else replace(at, origin=number)
            end = next((index for index, it in enumerate(words) if it in ("|", "||")), len(words))
            if words[0] == "cd" and end == 2:
                at = replace(at, folder=within(at.folder, plain(words[1])))
            elif words[0] in ("export", "unset", ".", "source") or all(map(_ASSIGNMENT.match, words)):
                at = replace(at, setup=(*at.setup, " ".join(words)))
            else:
                yield from self._command(replace(at, words=tuple(words[:end]), tail=tuple(words[end:])))

    def _command(self, step: Step) -> Iterator[Step]:
        if not step.words:
            return
        first, *rest = step.words
        if _ASSIGNMENT.match(first):
            yield from self._command(replace(step, words=tuple(rest), setup=(*step.setup, f"export {first}")))
        elif step.program in ("cross-env", "env", "npx", "exec") and not {"-u", "-p", "-c", "-i"} & {*rest[:1]}:
            yield from self._command(replace(step, words=_after_options(rest)))
        elif step.program in _WRAPPERS and (at := _wrapped_at(step.words)):
            wrapper = (*step.wrapper, *self._needed_of(step, step.words[:at]))
            yield from self._command(replace(step, words=step.words[at:], wrapper=wrapper))
        elif step.program in _SCRIPT_LISTS:
            package = Package(self._project, step.folder)
            for glob in (plain(it) for it in rest if not it.startswith("-")):
                for name in package.scripts:
                    if fnmatchcase(name, glob) and ("**" in glob or name.count(":") == glob.count(":")):
                        yield from self._script(package, name, (), step)
        elif step.program in _MANAGERS or (step.program == "node" and rest[:1] == ["--run"]):
            yield from self._manager(step)
        else:
            yield step

    def _needed_of(self, step: Step, wrapper: Sequence[str]) -> Sequence[str]:
        """Coverage is not measured. But nyc stays if it may be what loads a compiler."""
        if step.program != "nyc":
            return () if step.program == "c8" else wrapper
        start = within(step.folder, ".nycrc"), within(step.folder, "nyc.config.")
        settings = [self._project.text(it) for it in self._project.paths if it.startswith(start)]
        settings += [*wrapper, str(Package(self._project, step.folder).fields.get("nyc"))]
        is_needed = "-i" in wrapper or re.search(r"\b(require|extends)\b", " ".join(settings))
        return (wrapper[0], "--cache=false", "--silent", *wrapper[1:]) if is_needed else ()

    def _manager(self, step: Step) -> Iterator[Step]:
        words, folder = list(step.words[1:]), step.folder
        names: list[str] = []
        members: list[str] = []
        # npm takes its own options from anywhere before `--`. The others pass on all that follows the script's name.
        while words and words[0] != "--" and (step.program == "npm" or names in ([], ["run"], ["exec"])):
            option, equals, value = plain(word := words.pop(0)).partition("=")
            if option in _ALL_MEMBERS:
                members.append("*")
            elif option in (*_FOLDER_OPTIONS, *_MEMBER_OPTIONS) and (equals or words):
                value = value if equals else plain(words.pop(0))
                if option in _FOLDER_OPTIONS:
                    folder = within(folder, value)
                else:
                    members.append(value.removeprefix("./"))
            elif not option.startswith("-"):
                names.append(word)
        verb = names.pop(0) if names[:1] in (["run"], ["run-script"], ["exec"]) else ""
        name, *arguments = [*names, *(words[1:] if words[:1] == ["--"] else words)] or [""]
        script = "test" if name in ("t", "tst") and not verb else plain(name)
        top = Package(self._project, folder)
        packages = [top]
        if members:
            packages = [
                it
                for it in top.workspaces()
                if any(
                    fnmatchcase(label, glob) for glob in members for label in (it.folder, str(it.fields.get("name")))
                )
            ]
        is_script = verb != "exec" and (verb or script == "test" or step.program != "npm")
        if is_script and (having := [it for it in packages if script in it.scripts]):
            for package in having:
                yield from self._script(package, script, arguments, step)
        elif verb == "exec" or (step.program != "npm" and script in _WRAPPED | _CHECKS | {"tsc"}):
            for package in packages:
                yield from self._command(replace(step, words=(name, *arguments), folder=package.folder))
        elif "--if-present" not in step.words:
            yield step

    def _script(self, package: Package, name: str, arguments: Sequence[str], at: Step) -> Iterator[Step]:
        for it in (f"pre{name}", name, f"post{name}"):
            place = f"{package.folder} {it}"
            self._scripts_left -= 1
            if it in package.scripts and place not in at.scripts and self._scripts_left > 0:
                told = " ".join(f"{key}={shlex.quote(value)}" for key, value in package.variables(it).items())
                setup = (*at.setup, f"export {told}")
                inside = replace(at, folder=package.folder, setup=setup, scripts=(*at.scripts, place))
                for step in self.text(" ".join([package.scripts[it], *(arguments if it == name else ())]), inside):
                    yield replace(step, tail=step.tail or at.tail) if at.tail[:1] == ("||",) else step


def _after_options(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(words[next((index for index, it in enumerate(words) if not it.startswith("-")), len(words)) :])


def _wrapped_at(words: Sequence[str]) -> int:
    """Where the command that a wrapper starts begins, or 0. Which of the wrapper's options take a value is unknown."""
    return next((index for index, it in enumerate(words) if index and program_of(it) in _WRAPPED), 0)
