"""Runs pytest or unittest, and writes each test's result to `$TEST_REPORT`, as one more line of JSON.

It is planted in a view and run by the project's own Python, which may be as old as 3.7 and has no Handrail:

    python THIS_FILE HOW COUNT [COUNT test files to keep to] [the runner's own arguments]

`HOW` is `pytest`, `-m pytest` or `-m unittest`. The runner is imported before the project's folders are on `sys.path`,
so no file of the project can stand in for it. That is why annotations are quoted: `__future__` is a module too.
"""

import os
import sys

ROOT = os.getcwd()
if __name__ == "__main__":
    _HERE = os.path.dirname(os.path.realpath(__file__))
    _INSTALLED = tuple(os.path.realpath(f"{it}/lib") + "/" for it in (sys.prefix, sys.base_prefix))
    _PATH = {it: os.path.realpath(it) + "/" for it in sys.path if os.path.realpath(it) != _HERE}
    sys.path[:] = [it for it, real in _PATH.items() if real.startswith(_INSTALLED) or not real.startswith(f"{ROOT}/")]

import json  # noqa: E402
import threading  # noqa: E402
import traceback  # noqa: E402
import unittest  # noqa: E402
from typing import Any, Callable  # noqa: E402, UP035

_BEST_FIRST = (None, "passed", "skipped", "broken", "failed")
_MAX_MESSAGE = 1500
_CLOSING_SECONDS = 15
"""What pytest gets after its last test. xdist now and then waits for ever for a worker to exit."""


class Results:
    def __init__(self, path: str) -> None:
        self._path = path
        self._cases: dict[object, list[Any]] = {}
        self.has_begun = self._is_written = False

    def add(self, key: object, name: str, file: "str | None", outcome: "str | None", message: str = "") -> None:
        """A test's worst result counts. None says that it is due to run."""
        if key not in self._cases or _BEST_FIRST.index(outcome) > _BEST_FIRST.index(self._cases[key][1]):
            message = message.replace(f"{ROOT}/", "").strip()
            if len(message) > _MAX_MESSAGE:
                message = f"{message[: _MAX_MESSAGE // 2]}\n…\n{message[-_MAX_MESSAGE // 2 :]}"
            self._cases[key] = [name.replace(f"{ROOT}/", ""), outcome, file, message]

    def write(self) -> None:
        """Writes nothing if the runner could not start: its output then has the cause."""
        if not self.has_begun or self._is_written:
            return
        self._is_written = True
        cases = [
            [name, outcome or "broken", file, message if outcome else "The suite stopped before this test had run."]
            for name, outcome, file, message in self._cases.values()
        ]
        text = json.dumps(cases, ensure_ascii=False)
        with open(self._path, "a", encoding="utf-8", errors="replace") as report:
            report.write(f"{text}\n")


def is_own(path: str) -> bool:
    return os.path.abspath(path).startswith(f"{ROOT}/") and "/site-packages/" not in path and not path.startswith("<")


def place_of(trace: Any) -> str:
    """Where in the project an exception was raised, to begin a message with."""
    frames = [it for it in traceback.extract_tb(trace) if is_own(it.filename)]
    return f"{frames[-1].filename}:{frames[-1].lineno}: " if frames else ""


def with_pytest(results: Results, only: "set[str]") -> "Callable[[list[str]], int]":
    import pytest

    raised_at: dict[str, str] = {}

    class Reporter:
        root = ROOT

        @pytest.hookimpl(tryfirst=True)
        def pytest_cmdline_main(self, config: Any) -> None:
            option, self.root = config.option, str(config.rootdir)
            option.lf = option.stepwise = option.stepwise_skip = option.stepwise_reset = option.usepdb = False
            # xdist's workers would not keep to these files. With `loadgroup`, it is they who name the tests.
            if only and getattr(option, "dist", "loadgroup") != "loadgroup":
                option.numprocesses, option.dist, option.tx = 0, "no", []

        if hasattr(pytest, "version_tuple"):

            @pytest.hookimpl(tryfirst=True)
            def pytest_ignore_collect(self, collection_path: Any) -> "bool | None":
                is_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
                return True if only and is_module and os.path.relpath(collection_path, ROOT) not in only else None

        def pytest_collection_finish(self, session: Any) -> None:
            self.pytest_xdist_node_collection_finished([item.nodeid for item in session.items])

        @pytest.hookimpl(optionalhook=True)
        def pytest_xdist_node_collection_finished(self, ids: "list[str]") -> None:
            results.has_begun = True
            for node in ids:
                self.add(node, None)

        @pytest.hookimpl(tryfirst=True)
        def pytest_sessionfinish(self, exitstatus: int) -> None:
            timer = threading.Timer(_CLOSING_SECONDS, leave, [exitstatus])
            timer.daemon = True
            timer.start()

        def pytest_collectreport(self, report: Any) -> None:
            if not report.passed:
                self.add(report.nodeid, "broken" if report.failed else "skipped", why(report))

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
            raised_at[item.nodeid] = place_of(call.excinfo.tb) if call.excinfo else ""

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.failed:
                self.add(report.nodeid, "broken" if report.when in ("setup", "teardown") else "failed", why(report))
            elif report.skipped:
                self.add(report.nodeid, "skipped", raised_at.get(report.nodeid, "") + why(report))
            elif report.passed and report.when == "call" and not hasattr(report, "context"):  # A subtest has one.
                self.add(report.nodeid, "passed")

        def add(self, node: str, outcome: "str | None", message: str = "") -> None:
            path, mark, rest = node.partition("::")
            file = os.path.relpath(os.path.join(self.root, path), ROOT)
            results.add(node, file + mark + rest, file, outcome, message)

    def why(report: Any) -> str:
        if hasattr(report, "wasxfail"):
            return f"Expected to fail. {report.wasxfail}"
        if isinstance(report.longrepr, (tuple, list)):
            return str(report.longrepr[-1])
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash:
            subtest = f"{report.head_line}\n" if hasattr(report, "context") else ""
            places = [getattr(it, "reprfileloc", None) for it in report.longrepr.reprtraceback.reprentries]
            place = [crash, *(it for it in places if it and is_own(it.path))][-1]
            return f"{subtest}{place.path}:{place.lineno}: {crash.message}"
        return str(report.longreprtext)

    def run(arguments: "list[str]") -> int:
        # As arguments, these come after `addopts`, and reach xdist's workers too.
        end = [*arguments, "--"].index("--")
        arguments[end:end] = ["--maxfail=0", "--continue-on-collection-errors"]
        return as_status(pytest.main(arguments, plugins=[Reporter()]))

    def as_status(status: int) -> int:
        """The report has the failures. A plugin's own verdict, such as too little coverage, is no test's."""
        return 0 if status == pytest.ExitCode.TESTS_FAILED and results.has_begun else status

    def leave(status: int) -> None:
        results.write()
        os._exit(as_status(status))

    return run


def with_unittest(results: Results, only: "set[str]") -> "Callable[[list[str]], int]":
    def file_of(module: str) -> "str | None":
        path = getattr(sys.modules.get(module), "__file__", None)
        return os.path.relpath(path, ROOT) if path else None

    def add(test: Any, outcome: "str | None", message: str = "") -> None:
        if hasattr(test, "test_case"):
            test, message = test.test_case, f"{test}\n{message}"
        name, module = test.id(), type(test).__module__
        if module == "unittest.loader":  # A module that could not be imported, or that skipped itself.
            name, outcome = test._testMethodName, "broken" if outcome == "failed" else outcome
            paths = (os.path.join(folder, *name.split(".")) + ".py" for folder in sys.path)
            file = next((os.path.relpath(it, ROOT) for it in paths if os.path.isfile(it)), None)
        else:
            file = file_of(test._dt_test.globs.get("__name__", "") if module == "doctest" else module)
        results.add(id(test), name, file, outcome, message)

    def why(error: Any) -> str:
        return place_of(error[2]) + "".join(traceback.format_exception_only(error[0], error[1]))

    tests: list[Any] = []

    def record(test: Any, outcome: str, message: str = "") -> None:
        if isinstance(test, unittest.TestCase):
            return add(test, outcome, message)
        # It stands for a class's or a module's fixture, as in "setUpClass (tests.test_a.Tests)".
        owner = test.id().partition("(")[2].rstrip(")")
        for it in tests:
            if it.id().startswith(f"{owner}."):
                add(it, "broken" if outcome == "failed" else outcome, message)
        return None

    class Result(unittest.TextTestResult):
        def addSuccess(self, test: Any) -> None:
            record(test, "passed")
            super().addSuccess(test)

        def addFailure(self, test: Any, err: Any) -> None:
            record(test, "broken" if is_from_fixture(err) else "failed", why(err))
            super().addFailure(test, err)

        def addError(self, test: Any, err: Any) -> None:
            record(test, "broken" if is_from_fixture(err) else "failed", why(err))
            super().addError(test, err)

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            if err:
                record(subtest, "failed", why(err))
            super().addSubTest(test, subtest, err)

        def addSkip(self, test: Any, reason: str) -> None:
            record(test, "skipped", place_of(sys.exc_info()[2]) + str(reason))
            super().addSkip(test, reason)

        def addExpectedFailure(self, test: Any, err: Any) -> None:
            record(test, "skipped", "Expected to fail.")
            super().addExpectedFailure(test, err)

        def addUnexpectedSuccess(self, test: Any) -> None:
            record(test, "failed", "It is marked as expected to fail, but it passed.")
            super().addUnexpectedSuccess(test)

    def is_from_fixture(error: Any) -> bool:
        steps = {"setUp", "asyncSetUp", "tearDown", "asyncTearDown"}
        return any(frame.f_code.co_name in steps for frame, _ in traceback.walk_tb(error[2]))

    def leaves(suite: Any) -> "list[Any]":
        return [leaf for it in suite for leaf in leaves(it)] if isinstance(suite, unittest.TestSuite) else [suite]

    def is_wanted(suite: Any) -> bool:
        modules = {type(it).__module__ for it in leaves(suite)}
        return any(it in ("unittest.loader", "doctest") or file_of(it) in only for it in modules)

    class Runner(unittest.TextTestRunner):
        resultclass: Any = Result

        def run(self, test: Any) -> Any:
            self.failfast, results.has_begun = False, True
            suite = unittest.TestSuite(filter(is_wanted, test)) if only else test
            tests[:] = leaves(suite)
            for it in tests:
                add(it, None)
            return super().run(suite)

    def run(arguments: "list[str]") -> int:
        program = unittest.main(None, argv=["python -m unittest", *arguments], testRunner=Runner, exit=False)
        return int(not program.result.wasSuccessful())

    return run


def main(how: str, count: str, *rest: str) -> int:
    results = Results(os.environ.pop("TEST_REPORT"))
    only, arguments = set(rest[: int(count)]), list(rest[int(count) :])
    run = (with_unittest if how == "-m unittest" else with_pytest)(results, only)
    sys.path[:] = [ROOT, *_PATH] if how.startswith("-m") else list(_PATH)
    sys.argv[1:], process = arguments, os.getpid()
    try:
        return run(arguments)
    finally:
        if os.getpid() == process:  # A test may have forked.
            results.write()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
