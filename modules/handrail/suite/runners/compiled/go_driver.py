"""Runs `go test` in the sandbox, and writes each test's result to $TEST_REPORT. It imports nothing of Handrail's.

The arguments are those of `go test`, then `--`, then the test files to run, if not all.

`go test -json` leaves gaps, which this fills. A test that crashes takes its package's other tests with it, so those
are run again without it. A package that can't be loaded may stop all the others, so each is then run alone. A package
that exits before its tests counts as `ok`, so the results are held against the tests that its files declare.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Collection, Iterator
from typing import Any

Case = tuple[str, str, str | None, str]

_MAX_CRASHES = 20
_MAX_MESSAGE = 1500
_OUTCOMES = {"pass": "passed", "skip": "skipped", "fail": "failed"}
_BEST_FIRST = ("passed", "skipped", "failed", "broken")
_NOT_CODE = re.compile(r"""//.*|/\*[\s\S]*?\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_FUNCTION = re.compile(r"\bfunc\s+(Test|Fuzz|Example)(\w*)\s*\(\s*(?:\w*\s*\*\s*(\w+\.)?([TFM])\s*,?\s*)?\)")
_MAIN = re.compile(r"(?ms)^func TestMain\(\w* *\*[\w.]*M\).*?(?=^func |\Z)")
_CHECKS_AFTERWARDS = re.compile(r"VerifyTestMain|[!=]= *0\b")
"""A TestMain that may look for leaks, say, but only if all tests have passed."""
_FRAME = re.compile(r"(?m)^ *(?:=== [A-Z]+ |--- (?:PASS|FAIL|SKIP): |(?:PASS|FAIL|ok)(?:$|\s*\t)).*\n?")
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)\n")
_CRASH = re.compile(r"(?m)^(?:panic: |fatal error: |runtime: goroutine stack exceeds )")
_OWN_FRAMES = re.compile(r"(?m)^(?:created by )?(?:testing\.|runtime\.|panic\().*\n\t.*\n")
_CUT_SHORT = re.compile(r"(?m)^panic: (?:unexpected call to os\.Exit|test timed out after )")


def declared_tests(source: str) -> dict[str, str | None]:
    """The tests, fuzz targets and examples in a file, and TestMain. With each test, the prefix of its `testing.T`."""
    return {
        kind + rest: prefix if argument == "T" else None
        for kind, rest, prefix, argument in _FUNCTION.findall(_NOT_CODE.sub(" ", source))
        if not rest[:1].islower() and bool(argument) != (kind == "Example")
    }


class Attempt:
    """What one start of a package's test program reported."""

    def __init__(self, events: list[dict[str, Any]], said: str, declared: Collection[str]) -> None:
        self.results: dict[str, str] = {}
        self.started: dict[str, list[str]] = {}
        """With each test, what it printed."""
        self.last, self.ended, self.passed, self.is_parallel = "", False, False, False
        lines = [said]
        for event in events:
            action, test = event.get("Action"), event.get("Test", "")
            if action == "output":
                lines.append(line := event.get("Output", ""))
                self.started.get(test, []).append(line)
                self.ended |= line in ("PASS\n", "FAIL\n")
                # Before Go 1.20, a result is overlooked if what the test printed lacks its last line break.
                if (late := _RESULT.search(line)) and late[2] in self.started:
                    _worsen(self.results, late[2], _OUTCOMES[late[1].lower()])
            elif not test:
                self.passed = action in ("pass", "skip")  # A package with no test files is skipped.
            elif action in ("run", "cont") and test.partition("/")[0] in declared:
                self.started.setdefault(test, [])
                self.last, self.ended, self.is_parallel = test, False, self.is_parallel or action == "cont"
            elif action in _OUTCOMES and test in self.started:
                _worsen(self.results, test, _OUTCOMES[action])
        self.output = "".join(lines)
        self.ended &= self.started.keys() <= self.results.keys()

    def culprit(self) -> str:
        """The test that was running when the program stopped, provided that they ran one at a time."""
        test = self.last
        while self.results.get(test) in ("passed", "skipped"):
            test = test.rpartition("/")[0]
        return test


class Package:
    def __init__(self, listed: dict[str, Any]) -> None:
        self.path: str = listed["ImportPath"]
        self.folder = os.path.relpath(listed.get("Dir", "."))
        self.sources: dict[str, str] = {}
        self.files: dict[str, str] = {}
        """By each test's name."""
        for name in (*listed.get("TestGoFiles", ()), *listed.get("XTestGoFiles", ())):
            with open(file := os.path.normpath(f"{self.folder}/{name}"), encoding="utf-8", errors="replace") as source:
                self.sources[name] = source.read()
            self.files |= dict.fromkeys(declared_tests(self.sources[name]), file)
        self.main = "".join(main for source in self.sources.values() for main in _MAIN.findall(source))
        if self.main:
            self.files.pop("TestMain", None)
        self.outcomes: dict[str, str] = {}
        self.messages: dict[str, str] = {}

    def cases(self, options: list[str], events: list[dict[str, Any]]) -> Iterator[Case]:
        """`events` are from the run of all packages."""
        first = Attempt(events, "", self.files)
        if not (first.started or first.passed):
            first = self._attempt(options)
        last, is_explained = self._go_on(options, first)
        # A TestMain that passes without running the tests is the usual way to skip a whole package.
        is_skipped = self.main and first.passed and not first.started
        why = _message(last.output) or "The test program ended before it ran this."
        unrun = [it for it in self.files if it not in self.outcomes and not it.startswith("Example")]
        for test in unrun:
            self.outcomes[test], self.messages[test] = "skipped" if is_skipped else "broken", why
        prefix = "" if self.folder == "." else f"{self.folder}::"
        for test, outcome in self.outcomes.items():
            name = prefix + re.sub(r"0x[0-9a-f]{9,}", "0x…", test)
            yield name, outcome, self.files[test.partition("/")[0]], self.messages.get(test, "")
        failing = {test.partition("/")[0] for test, outcome in self.outcomes.items() if outcome in ("failed", "broken")}
        others = (self.outcomes.keys() & self.files.keys()) - failing
        # A control always fails, and would switch such a check off.
        if failing and others and _CHECKS_AFTERWARDS.search(self.main):
            first = self._attempt([*options, f"-run={_pattern(others, set())}"])
            failing = {test for test, outcome in first.results.items() if outcome == "failed"}
        if not (is_explained and (first.passed or failing)):
            yield f"package {self.path}", "broken", None, _message(first.output) or why

    def _go_on(self, options: list[str], attempt: Attempt) -> tuple[Attempt, bool]:
        """Take the results, and try again after each crash. Gives the last attempt, and whether a test is to blame."""
        crashed, left, is_serial = set[str](), set(self.files), False
        for _ in range(_MAX_CRASHES):
            self._take(attempt)
            if attempt.ended or not attempt.started:
                break
            if attempt.is_parallel and not is_serial:
                left -= {test for test, outcome in attempt.results.items() if outcome != "failed"}
            elif culprit := attempt.culprit():
                crashed.add(culprit)
                self._blame(culprit, attempt)
                left = (left - attempt.results.keys() | {culprit.partition("/")[0]}) - crashed
            else:
                break
            if not left:
                break
            attempt, is_serial = self._attempt([*options, "-parallel=1", f"-run={_pattern(left, crashed)}"]), True
        return attempt, bool(crashed) or not is_serial

    def _attempt(self, options: list[str]) -> Attempt:
        events, said = _go_test(options, [self.path])
        return Attempt(events.get(self.path, []), said, self.files)

    def _take(self, attempt: Attempt) -> None:
        """A test that fails only through its subtests passes, or a new row in its table would break an old test."""
        parents = {it for test, outcome in attempt.results.items() if outcome == "failed" for it in _above(test)}
        for test, outcome in attempt.results.items():
            said = "".join(attempt.started[test])
            if test in parents and not self._has_own_error(said):
                outcome = "passed"
            _worsen(self.outcomes, test, outcome)
            if outcome != "passed":
                self.messages.setdefault(test, _message(said))

    def _has_own_error(self, said: str) -> bool:
        """Go prints a log line and an error alike, so only the line of source that it names tells them apart."""
        places = re.findall(r"(?m)^ +(\S+\.go):(\d+): ", said)
        lines = (self.sources.get(file, "").split("\n")[int(number) - 1 : int(number)] for file, number in places)
        return not all(re.search(r"\.Logf?\(", "".join(it)) for it in lines)

    def _blame(self, test: str, attempt: Attempt) -> None:
        if crash := _CRASH.search(attempt.output):
            outcome = "broken" if _CUT_SHORT.search(attempt.output) else "failed"
            self.outcomes[test], self.messages[test] = outcome, _message(attempt.output[crash.start() :])
        else:
            said = _message("".join(attempt.started[test]))
            self.outcomes[test], self.messages[test] = "broken", f"The test program exited during this test.\n{said}"


def _worsen(outcomes: dict[str, str], test: str, outcome: str) -> None:
    """The code under test can print a result of its own, but that never replaces a worse one."""
    outcomes[test] = max(outcomes.get(test, outcome), outcome, key=_BEST_FIRST.index)


def _above(test: str) -> list[str]:
    return [test[: slash.start()] for slash in re.finditer("/", test)]


def _message(output: str) -> str:
    text = _OWN_FRAMES.sub("", _FRAME.sub("", output[: _MAX_MESSAGE * 10])).replace(f"{os.getcwd()}/", "")
    return re.sub(r"(?m)^ {4}", "", text).strip()[:_MAX_MESSAGE]


def _pattern(tests: set[str], crashed: set[str]) -> str:
    """For `-run`: these tests, less the subtests that crashed. `-skip` would need Go 1.20."""
    parents = {it for test in crashed for it in _above(test)}
    patterns = [f"^{_quoted(test)}$" for test in sorted(tests - parents)]
    for parent in sorted(parents):
        if parent.partition("/")[0] in tests and crashed.isdisjoint([parent, *_above(parent)]):
            taken = {it.rpartition("/")[2] for it in crashed | parents if it.rpartition("/")[0] == parent}
            patterns.append("/".join([*(f"^{_quoted(it)}$" for it in parent.split("/")), _none_of(taken)]))
    return "|".join(patterns)


def _none_of(names: set[str]) -> str:
    """A pattern for any other name. Go's patterns have no negation, so it lists the ways in which a name can differ."""
    ways = []
    for start in sorted({name[:length] for name in names for length in range(len(name) + 1)}):
        following = "".join(name[len(start) :][:1] for name in names if name.startswith(start))
        ways.append(_quoted(start) + (f"[^{_quoted(following)}]" if following else "."))
        ways += [f"{_quoted(start)}$"] * (start not in names)
    return f"^({'|'.join(ways)})"


def _quoted(text: str) -> str:
    return re.sub(r"\W", lambda it: rf"\x{{{ord(it[0]):x}}}", text)


def _go(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["go", *arguments], capture_output=True, encoding="utf-8", errors="replace")


def _go_test(options: list[str], packages: list[str]) -> tuple[dict[str, list[dict[str, Any]]], str]:
    """Each package's events, and what the compiler said."""
    ran = _go("test", "-timeout=0", *options, "-json", "-count=1", "-failfast=false", *packages)
    events, said = dict[str, list[dict[str, Any]]](), [ran.stderr]
    for event in (json.loads(line) for line in ran.stdout.split("\n") if line.startswith("{")):
        if "Package" in event:
            events.setdefault(event["Package"], []).append(event)
        else:
            said.append(event.get("Output", ""))
    return events, "".join(said)


def _all_cases(arguments: list[str], only: list[str]) -> Iterator[Case]:
    options, patterns = ([it for it in arguments if it.startswith("-") == wanted] for wanted in (True, False))
    if patterns == ["work"]:
        folders = _go("list", "-m", "-f", "{{.Dir}}").stdout.splitlines()
        patterns = [f"./{os.path.relpath(it)}/..." for it in folders] or ["./..."]
    for_files = [it for it in options if re.match(r"--?(tags=|mod=|race)", it)]
    listing = _go("list", "-e", "-json", *for_files, *patterns)
    if listing.returncode:
        yield "go.mod", "broken", None, _message(listing.stderr)
        return
    packages = [Package(json.loads(it)) for it in re.findall(r"(?ms)^\{$.*?^\}$", listing.stdout)]
    if only and all(it.endswith("_test.go") for it in only):
        folders = [os.path.dirname(it) or "." for it in only]
        packages = [it for it in packages if it.folder in folders]
    events = _go_test(options, [it.path for it in packages])[0] if packages else {}
    for package in packages:
        yield from package.cases(options, events.get(package.path, []))


def main() -> None:
    report, end = os.environ.pop("TEST_REPORT"), sys.argv.index("--")
    try:
        cases = list(_all_cases(sys.argv[1:end], sys.argv[end + 1 :]))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    with open(report, "w") as file:
        json.dump(cases, file)


if __name__ == "__main__":
    main()
