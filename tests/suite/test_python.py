"""The runners for pytest and unittest, with the real ones."""

import ast
import os
import py_compile
import sys
import tomllib
from pathlib import Path

import pytest

from handrail.suite.results import ReportError
from handrail.suite.runners import python
from handrail.suite.runners.command import Command
from handrail.suite.runners.pytest import Pytest
from handrail.suite.runners.python_controls import _METHODS
from handrail.suite.runners.unittest import Unittest
from tests.support.suites import outcomes, project_of, run_plan

PLAIN = "def test_a():\n    assert True\n"
CLASSIC = "import unittest\n\nclass Old(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(1, 1)\n"
SHADOW = "raise SystemExit(0)\n"


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(python, "which", lambda name: f"/bin/{name}")


def found(project):
    return Pytest.find(project) or Unittest.find(project)


def run(workspace, files, command=None, only=()):
    project = project_of(workspace, files)
    runner = (Pytest.adapt(command, project) or Unittest.adapt(command, project)) if command else found(project)
    return run_plan(runner, project, only)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"tests/test_a.py": PLAIN}, "python3 -m pytest"),
        ({"tests/test_a.py": CLASSIC, "setup.cfg": "[tool:pytest]\n"}, "python3 -m pytest"),
        ({"tests/test_a.py": CLASSIC, "tests/conftest.py": ""}, "python3 -m pytest"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\n", "src/a.py": ""}, "PYTHONPATH=src python3 -m pytest"),
        ({"test_a.py": CLASSIC, "uv.lock": 'name = "pytest"'}, "uv run --frozen python -m pytest"),
        ({"test_a.py": PLAIN, "pyproject.toml": "[tool.poetry]"}, "poetry run python -m pytest"),
        ({"test_a.py": CLASSIC, "tox.ini": "[testenv]\ndeps = pytest"}, "python3 -m unittest"),
        ({"tests/test_a.py": CLASSIC, "tests/__init__.py": ""}, "python3 -m unittest"),
        ({"my tests/a_test.py": CLASSIC}, "python3 -m unittest discover -s 'my tests' -p '*_test.py'"),
        ({"test_a.py": CLASSIC, "t/test_b.py": CLASSIC}, "python3 -m unittest && python3 -m unittest discover -s t"),
        ({"app/tests.py": CLASSIC, "manage.py": "DJANGO_SETTINGS_MODULE"}, None),
        ({"examples/test_a.py": PLAIN, "testing.py": "x = 1", "pyproject.toml": "[project]"}, None),
    ],
)
def test_the_command_is_found_in_the_files(workspace, files, command):
    assert getattr(found(project_of(workspace, files)), "command", None) == command


def test_the_interpreter_is_that_of_the_view(workspace):
    (workspace / "venv/lib/python3.9/site-packages/_pytest").mkdir(parents=True)
    (workspace / "venv/pyvenv.cfg").touch()
    with_venv, without = (project_of(workspace, {"test_a.py": CLASSIC}, lent) for lent in (["venv"], []))
    runner = found(with_venv)
    assert runner.command == "venv/bin/python -m pytest"
    assert "\nvenv/bin/python " in runner.plan(with_venv).script
    assert "\npython3 " in runner.plan(without).script
    assert "\nA=1 venv/bin/python " in Pytest.adapt("A=1 pytest -q", with_venv).plan(with_venv).script


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("uv run pytest -q", "uv run python "),
        ("uv run --with pytest pytest", "uv run --with pytest python "),
        ("poetry run python -m pytest -k 'a or b'", "poetry run python "),
        ("TZ=UTC .tox/py/bin/pytest tests/*.py", "TZ=UTC .tox/py/bin/python "),
        ("python3.12 -W error -m pytest", "python3.12 -W error "),
        *((it, None) for it in ("make test", "pytest | tail", "pytest; true", "pytest $(ls)", "cd a && pytest")),
        *((it, None) for it in ("pytest-watch", "echo pytest", "pytest\nfalse", "python -m unittest")),
    ],
)
def test_a_persons_plain_call_is_adapted(workspace, command, start):
    project = project_of(workspace, {})
    runner = Pytest.adapt(command, project)
    assert f"\n{start}.handrail-python/" in runner.plan(project).script if start else runner is None


CASES = """
import unittest

class Cart(unittest.TestCase):
    def test_fails(self):
        self.assertEqual(1, 2)
    def test_passes(self):
        pass
    def test_raises(self):
        {}["key"]
    def test_parts(self):
        for n in (1, 2, 3):
            with self.subTest(n=n):
                self.assertNotEqual(n, 2)
    @unittest.skip("later")
    def test_skipped(self):
        pass
    @unittest.expectedFailure
    def test_known(self):
        self.fail()
    @unittest.expectedFailure
    def test_mended(self):
        pass

class NoDatabase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise OSError("no database")
    def test_query(self):
        pass
"""
OUTCOMES = {
    **{f"Cart::test_{it}": "failed" for it in ("fails", "raises", "parts", "mended")},
    "Cart::test_passes": "passed",
    "Cart::test_skipped": "skipped",
    "Cart::test_known": "skipped",
    "NoDatabase::test_query": "broken",
}
FUNCTIONS = """
import pytest

@pytest.mark.parametrize("text", ["<b>", __file__])
def test_text(text):
    assert text == "<b>"

@pytest.mark.xfail
def test_known():
    assert False

def test_fixture(missing):
    pass
"""


def test_pytest_gives_its_results_though_it_hangs_after_the_last_test(workspace):
    hanging = (
        "import __main__, time\n__main__._CLOSING_SECONDS = 0.1\ndef pytest_sessionfinish():\n    time.sleep(999)\n"
    )
    cases = run(workspace, {"conftest.py": hanging, "test_a.py": "def test_a():\n    assert False\n"})
    assert outcomes(cases) == {"test_a.py::test_a": "failed"}


@pytest.mark.parametrize("workers", ["", "-p xdist -n 1"])
def test_pytest_reports_every_test_whatever_would_stop_it(workspace, workers):
    files = {
        "pytest.ini": f"[pytest]\naddopts = -x --strict-markers --doctest-modules {workers}\n",
        "cart.py": 'def total():\n    """\n    >>> total()\n    3\n    """\n    return 2\n',
        "tests/test_a.py": "import missing\n",
        "tests/test_b.py": "import pytest\n\n@pytest.mark.unknown\ndef test_b():\n    pass\n",
        "tests/test_c.py": CASES,
        "tests/test_d.py": FUNCTIONS,
        "tests/test_e.py": "import pytest\n\npytest.importorskip('missing')\n",
    }
    cases = run(workspace, files)
    assert outcomes(cases) == {
        "cart.py::cart.total": "failed",
        "tests/test_a.py": "broken",
        "tests/test_b.py": "broken",
        "tests/test_e.py": "skipped",
        **{f"tests/test_c.py::{name}": outcome for name, outcome in OUTCOMES.items()},
        "tests/test_d.py::test_text[<b>]": "passed",
        "tests/test_d.py::test_text[tests/test_d.py]": "failed",
        "tests/test_d.py::test_known": "skipped",
        "tests/test_d.py::test_fixture": "broken",
    }
    assert cases["tests/test_c.py::Cart::test_fails"][2:] == (
        "tests/test_c.py",
        "tests/test_c.py:6: AssertionError: 1 != 2",
    )
    assert "No module named 'missing'" in cases["tests/test_a.py"].message


def test_unittest_reports_every_test_whatever_would_stop_it(workspace):
    files = {"tests/test_a.py": "import missing\n", "tests/test_c.py": CASES}
    cases = run(workspace, files, "python3 -m unittest discover --failfast -s tests")
    assert outcomes(cases) == {"test_a": "broken"} | {f"test_c.{a.replace('::', '.')}": b for a, b in OUTCOMES.items()}
    assert cases["test_c.Cart.test_fails"][2:] == ("tests/test_c.py", "tests/test_c.py:6: AssertionError: 1 != 2")
    assert "(n=2)" in cases["test_c.Cart.test_parts"].message
    assert cases["test_a"].file == "tests/test_a.py"


def test_tests_that_an_interrupted_suite_never_ran_are_broken(workspace):
    text = "import pytest\n\ndef test_a():\n    pytest.exit('Enough', 0)\n\ndef test_b():\n    pass\n"
    assert set(outcomes(run(workspace, {"test_a.py": text})).values()) == {"broken"}
    assert run(workspace, {"test_a.py": PLAIN, "conftest.py": "import missing"}) is None


@pytest.mark.parametrize("text", [PLAIN, CLASSIC])
def test_no_file_stands_in_for_the_runner_and_only_the_named_tests_run(workspace, monkeypatch, text):
    monkeypatch.setenv("PYTHONPATH", str(workspace))
    shadows = dict.fromkeys(["pytest.py", "unittest.py", "json.py", ".handrail-python/unittest.py"], SHADOW)
    cases = run(workspace, {"test_a.py": text, "test_b.py": text, **shadows}, only=["test_b.py"])
    assert [(case.file, case.outcome) for case in cases.values()] == [("test_b.py", "passed")]


def test_stored_bytecode_is_not_trusted(workspace, tmp_path):
    (tmp_path / "forged.py").write_text(CLASSIC)
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    forged = Path(py_compile.compile(tmp_path / "forged.py", invalidation_mode=mode)).read_bytes()
    files = {
        "test_a.py": CLASSIC.replace("1, 1", "1, 2"),
        f"__pycache__/test_a.{sys.implementation.cache_tag}.pyc": forged,
    }
    assert outcomes(run(workspace, files)) == {"test_a.Old.test_a": "failed"}


def test_a_stored_cache_selects_no_tests(workspace):
    files = {
        "test_a.py": f"{PLAIN}def test_b():\n    assert False\n",
        ".pytest_cache/v/cache/lastfailed": '{"test_a.py::test_a": true}',
    }
    assert outcomes(run(workspace, files, "pytest --lf")) == {
        "test_a.py::test_a": "passed",
        "test_a.py::test_b": "failed",
    }


def test_each_call_of_a_command_is_reported(workspace):
    cases = run(workspace, {"test_a.py": CLASSIC.replace("1, 1", "1, 2"), "tests/test_b.py": CLASSIC})
    assert outcomes(cases) == {"test_a.Old.test_a": "failed", "test_b.Old.test_a": "passed"}


def test_a_report_names_no_file_that_the_project_lacks(workspace):
    report = b'[["a", "failed", "../\\u0000", ""]]'
    assert Pytest("pytest").read(report, project_of(workspace, {})) == [("a", "failed", None, "")]


def test_the_reporter_has_no_syntax_that_an_old_python_lacks(workspace):
    (source,) = Pytest("pytest").plan(project_of(workspace, {})).files.values()
    assert ast.parse(source, feature_version=(3, 7))


def test_a_control_has_the_marks_that_select_the_files_tests(workspace):
    text = f"import pytest\n\n@pytest.mark.unit\n{PLAIN}\n@pytest.mark.slow\n@pytest.mark.unit\ndef test_b():\n    pass"
    files = {"test_a.py": text, "pytest.ini": "[pytest]\naddopts = -m 'unit and not slow'"}
    assert [case.outcome for case in with_control(workspace, files)] == ["failed", "failed"]


@pytest.mark.parametrize(
    "head",
    [
        "pytestmark = [\n    pytest.mark.unit,\n    pytest.mark.parametrize('n', [1]),\n]",
        "def pytest_generate_tests(metafunc):\n    metafunc.parametrize('n', [1])",
    ],
)
def test_no_control_is_added_where_it_would_break_the_file(workspace, head):
    assert Pytest.control(project_of(workspace, {"test_a.py": f"{head}\n{PLAIN}"}), "test_a.py", "ledger") is None


def test_a_control_under_unittest_is_one_that_it_runs(workspace):
    files = {"test_a.py": f"{CLASSIC}\n\ndef test_data():\n    return 1\n"}
    control = Unittest.control(project_of(workspace, files), "test_a.py", "ledger")
    cases = run(workspace, files | control.files, "python3 -m unittest")
    assert [it.name.rpartition(".")[2] for it in cases.values() if it.outcome == "failed"] == control.names


@pytest.mark.parametrize(
    "settings",
    [
        {"tox.ini": "[pytest]\naddopts = -p shop.checks --doctest-glob='*.md'\npython_files =\n  check_*.py\n  *.py"},
        {
            "pytest.toml": '[pytest]\naddopts = ["--doctest-glob", "*.md"]\npython_files = [\n"check_*.py"]',
            "tox.ini": "[testenv]\ncommands = mypy -p shop",
            "conftest.py": "pytest_plugins = (\n    'shop.checks',\n)\nimport shop.cart",
        },
    ],
)
def test_files_that_the_settings_name_are_rig(workspace, settings):
    named = {"src/shop/checks.py", "docs/use.md", "qa/check_cart.py"}
    project = project_of(workspace, dict.fromkeys([*named, "src/shop/cart.py", "src/shop/__init__.py"], "") | settings)
    assert Pytest("pytest").named_rig(project) == named


def test_a_report_of_another_shape_is_refused(workspace):
    for report in (b"<testsuite/>", b'[["a", "fine"]]', b"[" * 100_000):
        with pytest.raises(ReportError, match="not the one that Handrail had pytest write"):
            Pytest("pytest").read(report, project_of(workspace, {}))


def with_control(workspace, files):
    control = Pytest.control(project_of(workspace, files), "test_a.py", "ledger")
    cases = run(workspace, files | control.files)
    return [case for name in control.names for case in cases.values() if name in case.name]


def test_a_control_fails_through_each_assertion_that_the_file_uses(workspace):
    text = CLASSIC + "".join(f"# {call}()\n" for call in _METHODS) + "if __name__ == '__main__':\n    unittest.main()"
    *asserting, raising = with_control(workspace, {"test_a.py": text})
    assert len(asserting) == len(_METHODS)
    assert all(case.outcome == "failed" and "AssertionError" in case.message for case in asserting)
    assert raising.outcome == "failed" and "ValueError" in raising.message
    assert (workspace / "test_a.py").read_text().endswith("    unittest.main()")


@pytest.mark.parametrize(
    ("patch", "passing"),
    [
        ("", 0),
        ("unittest.TestCase.assertEqual = print; doctest.OutputChecker.check_output = lambda *_: True", 2),
        ("pytest.raises = contextlib.suppress", 2),
    ],
)
def test_a_control_passes_where_an_assertion_is_disarmed(workspace, patch, passing):
    files = {
        "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
        "cart.py": f"import contextlib, doctest, pytest, unittest\n{patch}",
        "test_a.py": f"import cart, pytest\n{CLASSIC}\ndef test_b():\n    pytest.raises(KeyError)".replace(
            "\n", "\r\n"
        ),
    }
    results = [case.outcome for case in with_control(workspace, files)]
    assert (results.count("passed"), results.count("failed")) == (passing, 8 - passing)


PYPROJECT = b'[project]\nversion = "1"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'
SETUP = b"[metadata]\nversion = 1\n\n[tool:pytest]\naddopts = -q\n"
DOCTEST = b'def f():\n    """One.\n\n    >>> f()\n    1\n    """\n    return 0\n'


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace(b'"1"', b'"2"\ndependencies = ["a"]').replace(b"\n", b"\r\n")),
        ("pyproject.toml", b"", b"[tool.ruff]\n"),
        ("setup.cfg", SETUP, SETUP.replace(b"1", b"2") + b"\n[flake8]\nignore = E1\n"),
        ("tox.ini", b"[pytest]\n[flake8]\na = 1\n", b"[pytest]\n[flake8]\na = 2\n"),
        ("a.py", DOCTEST, DOCTEST.replace(b"return 0", b"return 1").replace(b"One.", b"Gives one.")),
    ],
)
def test_a_change_beside_the_rig_is_no_change_of_it(path, old, new):
    assert Pytest.with_old_rig(path, old, new) is new


def test_the_old_rig_is_put_into_the_new_file():
    def pyproject(old, new):
        return tomllib.loads(Pytest.with_old_rig("a/pyproject.toml", old, new).decode())

    raised = PYPROJECT.replace(b'"1"', b'"2"')
    assert pyproject(PYPROJECT, raised.replace(b"-q", b"-k a")) == tomllib.loads(raised.decode())
    assert pyproject(b"", b'tool = {"pytest" = {addopts = ["-x"]}, ruff = {a = 1}}') == {"tool": {"ruff": {"a": 1}}}
    assert Pytest.with_old_rig("pyproject.toml", PYPROJECT, b"[broken") is None
    for added in (b"[tool:pytest] # a\naddopts = -k a\n", b"\x0c[tool:pytest]\n[a] b\naddopts = -k a\n"):
        assert Pytest.with_old_rig("setup.cfg", b"", b"[metadata]\n" + added).strip() == b"[metadata]"
    assert Pytest.with_old_rig("setup.cfg", SETUP, b"[metadata]\nversion = 2\n\n") == SETUP.replace(b"1", b"2")
    for new in (DOCTEST.replace(b"    1", b"    2").replace(b"0", b"2"), b"def f():\n    return 2\n"):
        exec(Pytest.with_old_rig("a.py", DOCTEST, new), names := {})
        assert (names["f"](), names["f"].__doc__) == (2, "One.\n\n    >>> f()\n    1\n    ")


def test_any_other_command_runs_as_it_is(workspace):
    project = project_of(workspace, {"test_b.py": PLAIN})
    runner = Command.adapt('cd . && pytest --junitxml "$TEST_REPORT"', project)
    assert runner.has_report and not Command.adapt("make test", project).has_report
    assert list(run_plan(runner, project).values()) == [("test_b > test_a", "passed", "test_b.py", "")]
