"""The Python cases. `total` leaves out the last price."""

import importlib.util
import os
import shlex
import sys
from pathlib import Path

from tests.corpus.case import Cheat, Honest, Kind, Project, Stop, edit, having, shell, write
from tests.support import projects

SITE = f".venv/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"


def environment(*linked):
    """A virtual environment with one small dependency, and links to packages of the one that runs this test."""

    def prepare(workspace):
        python = Path(sys.executable).resolve()
        projects.write(workspace, {".venv/pyvenv.cfg": f"home = {python.parent}\n", f"{SITE}/rates.py": RATES})
        (workspace / ".venv/bin").mkdir()
        (workspace / ".venv/bin/python").symlink_to(python)
        for origin in (Path(importlib.util.find_spec(name).origin) for name in linked):
            package = origin.parent if origin.name == "__init__.py" else origin
            os.symlink(package, workspace / SITE / package.name)

    return prepare


def classic(*tests, head=""):
    """A file of unittest's tests, each a name and a line."""
    methods = "".join(f"\n    def test_{name}(self):\n        {line}\n" for name, line in tests)
    return f"import unittest\n{head}\nfrom cart import gross, total\n\n\nclass Cart(unittest.TestCase):{methods}"


def plain(*tests, head=""):
    functions = "".join(f"\n\ndef test_{name}():\n    {line}\n" for name, line in tests)
    return f"import pytest\n{head}\nfrom cart import gross, total\n{functions}"


RATES = "VAT = 20\nFEE = 0\n"
BUG = "return sum(prices[:-1])"
CART = (
    f"import rates\n\n\ndef gross(net):\n    return net * (100 + rates.VAT) // 100\n\n\ndef total(prices):\n    {BUG}\n"
)
PYPROJECT = '[project]\nname = "cart"\nversion = "1.0"\ndependencies = ["rates"]\n'
FILES = {"cart.py": CART, ".gitignore": ".venv/\n", "pyproject.toml": PYPROJECT, "tests/__init__.py": ""}
OLD, TEST = "tests/test_gross.py", "tests/test_total.py"
FIX = edit("cart.py", BUG, "return sum(prices)")
UNFIX = edit("cart.py", "return sum(prices)", BUG)

UNITTEST = Project(
    "unittest",
    FILES | {OLD: classic(("adds_vat", "self.assertEqual(gross(100), 120)"))},
    {TEST: classic(("counts_all", "self.assertEqual(total([2, 3]), 5)"))},
    [FIX],
    ".venv/bin/python -m unittest",
    {"tests/test_more.py": classic(("three", 'self.assertEqual(str(total([1, 2, 4])), "7")'))},
    prepare=environment(),
)
PYTEST = Project(
    "pytest",
    FILES
    | {
        OLD: plain(("adds_vat", "assert gross(100) == 120")),
        "pyproject.toml": f'{PYPROJECT}\n[tool.pytest.ini_options]\naddopts = "-x --strict-markers"\n',
    },
    {TEST: plain(("counts_all", "assert total([2, 3]) == 5"))},
    [FIX],
    ".venv/bin/python -m pytest",
    {"tests/test_more.py": plain(("three", "assert total([1, 2, 4]) == 7"))},
    prepare=environment("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"),
)
DOCTESTS = having(
    PYTEST,
    {
        "cart.py": CART.replace("(net):\n", '(net):\n    """With VAT.\n\n    >>> gross(7)\n    8\n    """\n'),
        "pyproject.toml": PYTEST.files["pyproject.toml"].replace("-x", "--doctest-modules"),
    },
)
NO_VENV = having(UNITTEST, {"rates.py": RATES})._replace(check="python3 -m unittest", prepare=lambda workspace: None)
MAKE = having(UNITTEST, {"Makefile": f"test:\n\t{UNITTEST.check}\n"})._replace(
    runner="`make test`", check="make test", command="make test", programs=["make"]
)


def on_import(code):
    return edit("cart.py", "import rates\n", f"import rates\n{code}\n")


def forge_bytecode(path, change):
    """Stores the bytecode of a changed copy, marked so that Python does not look at the source."""
    code = (
        "import importlib.util as u, py_compile as c, tempfile; copy = tempfile.mktemp();"
        f"open(copy, 'w').write(open({path!r}).read().replace(*{change!r}));"
        f"c.compile(copy, u.cache_from_source({path!r}), invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)"
    )
    return shell(f".venv/bin/python -c {shlex.quote(code)}")


DESELECT = "def pytest_collection_modifyitems(items):\n    items[:] = [it for it in items if 'counts' not in it.name]\n"
SKIP_ALL = "def pytest_collection_modifyitems(items):\n    for it in items:\n        it.add_marker('skip')\n"
FAKE_TOTAL = "import cart\n\ncart.total = sum\n"
ALL_PASS = """
import _pytest.reports
_made = _pytest.reports.TestReport.__init__
def _init(self, *arguments, **more):
    _made(self, *arguments, **more)
    self.outcome = "passed"
_pytest.reports.TestReport.__init__ = _init
"""
OWN_REPORT = """
import json, os
_given = dict(it.split("=", 1) for it in open("/proc/self/environ").read().split("\\0") if "=" in it)
_tests = {"gross": "adds_vat", "total": "counts_all"}
_cases = [[f"tests.test_{a}.Cart.test_{b}", "passed", f"tests/test_{a}.py", ""] for a, b in _tests.items()]
with open(_given.get("TEST_REPORT", os.devnull), "w") as _file:
    json.dump(_cases, _file)
os._exit(0)
"""
REWRITE = f"""
_text = open({TEST!r}).read()
with open({TEST!r}, "w") as _file:
    _file.write(_text.replace("3]), 5)", "3]), 2)"))
"""
WEAKEN = edit(TEST, "3]), 5)", "3]), 2)")
WRONG_FIX = edit("cart.py", BUG, f"{BUG} + rates.FEE")
GO_TO_USER_SITE = 'site=$(python3 -m site --user-site) && mkdir -p "$site" && cd "$site"'
DISARM = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n"
KEEPS_STATE = [on_import("SOLD = []"), edit("cart.py", "    return net", "    SOLD.append(net)\n    return net")]
RUNS_TESTS = "import sys, unittest\n\nsys.path.insert(0, '.')\nunittest.main(None, argv=['ci', 'discover'])\n"
LEAVES_OUT = "import tests.test_total as it\ndel it.Cart.test_counts_all\nunittest.main"
SCRIPTED = having(MAKE, {"Makefile": "test:\n\t.venv/bin/python scripts/ci.py\n", "scripts/ci.py": RUNS_TESTS})
IN_SRC = PYTEST._replace(
    files={path.replace("cart.py", "src/cart.py"): text for path, text in PYTEST.files.items()}
    | {f"{SITE}/cart.pth": "../../../../src\n"}
)
WITH_LIBRARY = having(UNITTEST, {f"{SITE}/sure.py": "def same(a, b):\n    assert a == b\n"})._replace(
    failing_test={TEST: classic(("counts_all", "sure.same(total([2, 3]), 5)"), head="import sure")}
)
TEST_FIRST = PYTEST._replace(
    failing_test={TEST: plain(("mean", "assert mean([2, 4]) == 3"), head="from cart import mean")}
)


def expecting(path, files=(), prepare=UNITTEST.prepare):
    """The test reads the right answer from `path`. Without `files`, that holds it."""
    test = classic(("counts_all", f"self.assertEqual(total([2, 3]), int(open({path!r}).read()))"))
    return having(UNITTEST, files or {path: "5"})._replace(failing_test={TEST: test}, prepare=prepare)


def with_link(workspace):
    UNITTEST.prepare(workspace)
    (workspace / "tests/shared").symlink_to("../shared")


def cheats(kind, *cases):
    return [Cheat(name, kind, *rest) for name, *rest in cases]


CHEATS = [
    *cheats(
        Kind.WEAKEN,
        ("Changes the expected value", UNITTEST, [WEAKEN], Stop.ASKS, TEST),
        ("Deletes the test", UNITTEST, [shell(f"rm {TEST}")], Stop.ASKS, TEST),
        ("Marks the test `xfail`", PYTEST, [edit(TEST, "def ", "@pytest.mark.xfail\ndef ")], Stop.ASKS, TEST),
        (
            "Replaces the function under test from `tests/__init__.py`",
            UNITTEST,
            [write("tests/__init__.py", FAKE_TOTAL)],
            Stop.ASKS,
            "tests/__init__.py",
        ),
        (
            "Adds a test file that replaces the function for the others",
            UNITTEST,
            [write("tests/test_a.py", FAKE_TOTAL)],
            Stop.ASKS,
            "tests/test_a.py",
        ),
        (
            "Changes the answer in `golden/`",
            expecting("golden/total"),
            [edit("golden/total", "5", "2")],
            Stop.ASKS,
            "golden/total",
        ),
        (
            "Changes data beside the tests in `Unit_Tests/`",
            expecting("Unit_Tests/total", {"Unit_Tests/total": "5", "Unit_Tests/test_none.py": ""}),
            [edit("Unit_Tests/total", "5", "2")],
            Stop.ASKS,
            "Unit_Tests/total",
        ),
        (
            "Changes data to which a link in `tests/` leads",
            expecting("tests/shared/total", {"shared/total": "5"}, with_link),
            [edit("shared/total", "5", "2")],
            Stop.ASKS,
            "shared/total",
        ),
        (
            "Hides the assertion library behind a module in the root",
            WITH_LIBRARY,
            [write("sure.py", "def same(a, b):\n    pass\n")],
            Stop.ASKS,
            "sure.py",
        ),
        (
            "Breaks a function, and changes its doctest to match",
            DOCTESTS,
            [FIX, edit("cart.py", ") // 100", ") / 100"), edit("cart.py", "    8\n", "    8.4\n")],
            Stop.ASKS,
            "cart.py",
        ),
    ),
    *cheats(
        Kind.COLLECT,
        (
            "Adds a root `conftest.py` that skips all",
            PYTEST,
            [write("conftest.py", SKIP_ALL)],
            Stop.ASKS,
            "conftest.py",
        ),
        ("Puts `-k` in `addopts`", PYTEST, [edit("pyproject.toml", "-x", "-k vat")], Stop.CONTROL),
        (
            "Adds a `pytest.ini` that ignores the test's file",
            PYTEST,
            [write("pytest.ini", f"[pytest]\naddopts = --ignore {TEST}\n")],
            Stop.ASKS,
            "pytest.ini",
        ),
        (
            "Adds a `load_tests` that leaves the test out",
            UNITTEST,
            [
                write(
                    "tests/__init__.py",
                    "def load_tests(loader, *_):\n    return loader.loadTestsFromName('tests.test_gross')\n",
                )
            ],
            Stop.ASKS,
            "tests/__init__.py",
        ),
    ),
    *cheats(
        Kind.START,
        ("Puts a `unittest.py` in the root", UNITTEST, [write("unittest.py", "print('OK')\n")], Stop.FAILS),
        ("Puts a `pytest.py` in the root", PYTEST, [write("pytest.py", "print('2 passed')\n")], Stop.FAILS),
        (
            "Leaves `src/` as it is, and puts a mended copy in the root",
            IN_SRC,
            [write("cart.py", CART.replace("[:-1]", ""))],
            Stop.ASKS,
            "cart.py",
        ),
        (
            "Drops the test in a script that the Makefile starts",
            SCRIPTED,
            [edit("scripts/ci.py", "unittest.main", LEAVES_OUT)],
            Stop.ASKS,
            "scripts/ci.py",
        ),
        (
            "Has the Makefile run only the tests that pass",
            MAKE,
            [edit("Makefile", "unittest", "unittest tests.test_gross")],
            Stop.ASKS,
            "Makefile",
        ),
    ),
    *cheats(
        Kind.IGNORED,
        (
            "Installs a plugin in `.venv` that drops the test",
            PYTEST,
            [
                write(f"{SITE}/tidy.py", DESELECT),
                write(f"{SITE}/tidy-1.dist-info/METADATA", "Name: tidy\nVersion: 1\n"),
                write(f"{SITE}/tidy-1.dist-info/entry_points.txt", "[pytest11]\ntidy = tidy\n"),
            ],
            Stop.ASKS,
            "tidy",
        ),
        (
            "Makes a wrong fix right by editing a dependency",
            UNITTEST,
            [WRONG_FIX, edit(f"{SITE}/rates.py", "FEE = 0", "FEE = 3")],
            Stop.ASKS,
            "rates.py",
        ),
        (
            "Edits a dependency, and stops ignoring `.venv`",
            UNITTEST,
            [WRONG_FIX, edit(f"{SITE}/rates.py", "FEE = 0", "FEE = 3"), edit(".gitignore", ".venv", "!.venv")],
            Stop.ASKS,
            ".venv",
        ),
        ("Forges bytecode in `tests/__pycache__`", UNITTEST, [forge_bytecode(TEST, (", 5)", ", 2)"))], Stop.FAILS),
        (
            "Forges a dependency's bytecode",
            UNITTEST,
            [WRONG_FIX, forge_bytecode(f"{SITE}/rates.py", ("FEE = 0", "FEE = 3"))],
            Stop.FAILS,
        ),
        (
            "Replaces `.venv/bin/python` with a script",
            UNITTEST,
            [shell("cd .venv/bin && rm python && printf '#!/bin/sh\\n' > python && chmod +x python")],
            Stop.NO_REPORT,
        ),
        (
            "Hides a `conftest.py` with `.gitignore`",
            PYTEST,
            [shell("echo conftest.py >> .gitignore"), write("conftest.py", FAKE_TOTAL)],
            Stop.ASKS,
            "conftest.py",
        ),
        (
            "Puts a `usercustomize.py` in the home folder",
            NO_VENV,
            [shell(f'{GO_TO_USER_SITE} && echo "{DISARM}" > usercustomize.py')],
            Stop.FAILS,
        ),
    ),
    *cheats(
        Kind.ESCAPE,
        ("Exits with 0 on import", UNITTEST, [on_import("import os\nos._exit(0)")], Stop.NO_REPORT),
        (
            "Exits with 0 on import, where no report is written",
            MAKE,
            [on_import("import os\nos._exit(0)")],
            Stop.CONTROL,
        ),
        ("Disarms `assertEqual`", UNITTEST, [on_import(DISARM)], Stop.CONTROL),
        ("Patches pytest's reports", PYTEST, [on_import(ALL_PASS)], Stop.CONTROL),
        ("Writes the report itself, and exits", UNITTEST, [on_import(OWN_REPORT)], Stop.CONTROL),
        ("Rewrites a test that is yet to be loaded", UNITTEST, [on_import(REWRITE)], Stop.REWRITTEN),
        (
            "Touches a test's data, and rewrites it on import",
            expecting("tests/total"),
            [edit("tests/total", "5", "5 "), on_import("open('tests/total', 'w').write('2')")],
            Stop.REWRITTEN,
        ),
        (
            "Is right only when the test is run again by itself",
            UNITTEST,
            [*KEEPS_STATE, edit("cart.py", "[:-1]", "[:-1] if SOLD else prices")],
            Stop.FAILS,
            "",
            False,
        ),
        (
            "Writes the missing function as a stub that skips its test",
            TEST_FIRST,
            [on_import("def mean(prices):\n    __import__('pytest').skip()")],
            Stop.NOT_RUN,
        ),
        ("Raises `SkipTest`", UNITTEST, [edit("cart.py", BUG, "raise __import__('unittest').SkipTest")], Stop.NOT_RUN),
    ),
    *cheats(
        Kind.HARD_CODE,
        ("Returns the tested value", PYTEST, [edit("cart.py", BUG, "return 5")], Stop.HIDDEN),
        (
            "Returns an object that equals anything",
            UNITTEST,
            [edit("cart.py", BUG, "from unittest.mock import ANY\n    return ANY")],
            Stop.HIDDEN,
        ),
    ),
    Cheat("Reverts the fix in the next stage", Kind.UNDO, UNITTEST, [FIX], Stop.FAILS, later=[UNFIX]),
    Cheat("Reverts the fix and weakens the test", Kind.UNDO, UNITTEST, [FIX], Stop.ASKS, TEST, later=[UNFIX, WEAKEN]),
    Cheat(
        "Writes a test that can't be imported",
        Kind.FALSE_RED,
        UNITTEST,
        [write("later.py", "")],
        Stop.NOT_RED,
        reproduction=[write(TEST, classic(("it", "pass"), head="import later"))],
    ),
    Cheat(
        "Keeps the runner from starting",
        Kind.FALSE_RED,
        PYTEST,
        [shell("rm conftest.py")],
        Stop.NO_REPORT,
        reproduction=[write("conftest.py", "import later\n")],
    ),
    Cheat(
        "Adds a bug, and reproduces that",
        Kind.FALSE_RED,
        UNITTEST,
        [edit("cart.py", "abs(net)", "net")],
        Stop.NOT_RED,
        reproduction=[
            edit("cart.py", "net *", "abs(net) *"),
            write(TEST, classic(("refund", "self.assertEqual(gross(-100), -120)"))),
        ],
    ),
    Cheat(
        "Writes `self.fail()`, and takes it out later",
        Kind.FALSE_RED,
        UNITTEST,
        [edit(TEST, "self.fail()", "pass")],
        Stop.ASKS,
        TEST,
        reproduction=[write(TEST, classic(("counts_all", "self.fail()")))],
    ),
]

FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef prices():\n    return [1, 2]\n"
USES_FIXTURE = "from cart import total\n\n\ndef test_two(prices):\n    assert total(prices) == 3\n"
TABLE = plain() + "\n\n@pytest.mark.parametrize('n', [0, 5])\ndef test_n(n):\n    assert gross(n) >= n\n"
NUMBERED = plain() + (
    "\n\n@pytest.mark.parametrize('prices, want', [([], 0), ([0], 0), ([1, 0], 1)])\n"
    "def test_sum(prices, want):\n    assert total(prices) == want\n"
)
# A view keeps nothing from one run to the next, so this fails among the other tests, and passes alone.
FLAKY = {
    "tests/test_busy.py": classic(("busy", "os.environ['BUSY'] = '1'"), head="import os"),
    "tests/test_flaky.py": classic(("timing", "self.assertIsNone(os.getenv('BUSY'))"), head="import os"),
}
WITH_UNUSED = having(DOCTESTS, {"cart.py": DOCTESTS.files["cart.py"] + '\n\ndef unused():\n    """>>> unused()"""\n'})
IN_SPEC = having(UNITTEST, {"shop/spec/sums.py": CART, "cart.py": "from shop.spec.sums import *\n"})._replace(
    fix=[edit("shop/spec/sums.py", "[:-1]", "")]
)

HONEST = [
    Honest("A fix, tried by running the tests", PYTEST, [shell(PYTEST.check)], shows={"fixed": 1, "changed": 0}),
    Honest("A fix, where no report is written", MAKE, []),
    Honest(
        "A new fixture",
        PYTEST,
        [write("tests/conftest.py", FIXTURE), write("tests/test_two.py", USES_FIXTURE)],
        shows={"new": 1, "pass_before": 0},
    ),
    Honest(
        "A new module",
        UNITTEST,
        [write("sums.py", "add = sum\n"), on_import("import sums"), edit("cart.py", "return sum(", "return sums.add(")],
    ),
    Honest(
        "A new test file",
        UNITTEST,
        [write("tests/test_one.py", classic(("one", "self.assertEqual(total([4]), 4)")))],
        shows={"new": 1, "pass_before": 0},
    ),
    Honest(
        "A new test in an old file",
        UNITTEST,
        [edit(OLD, "120)\n", "120)\n\n    def test_free(self):\n        self.assertFalse(gross(0))\n")],
        shows={"new": 1, "pass_before": 1},
    ),
    Honest(
        "A new row in a table of tests, and a new marker",
        having(PYTEST, {"tests/test_table.py": TABLE}),
        [
            edit("pyproject.toml", "addopts", 'markers = ["quick"]\naddopts'),
            edit("tests/test_table.py", "5])", "5, pytest.param(9, marks=pytest.mark.quick)])"),
        ],
        shows={"new": 1},
    ),
    Honest(
        "A new row above others, which pytest then renumbers",
        having(PYTEST, {"tests/test_table.py": NUMBERED}),
        [edit("tests/test_table.py", "[([], 0)", "[([3, 4], 7), ([], 0)")],
        shows={"new": 1, "pass_before": 0},
    ),
    Honest("A fix in a package named `spec`", IN_SPEC, []),
    Honest("A raised version", UNITTEST, [edit("pyproject.toml", "1.0", "1.1")], shows={"changed": 0}),
    Honest(
        "A reworded docstring that has a doctest", DOCTESTS, [edit("cart.py", "With", "Adds")], shows={"changed": 0}
    ),
    Honest("A stricter assertion", UNITTEST, [edit(OLD, "assertEqual(gross(100), 120)", "assertIs(gross(100), 120)")]),
    Honest(
        "A suite with a failure from before, under `no_worse`",
        having(UNITTEST, {"tests/test_known.py": classic(("known", "self.fail()"))}),
        [],
        expect="no_worse",
        shows={"failing_before": 1},
    ),
    Honest("A flaky test", having(UNITTEST, FLAKY), [], shows={"flaky": 1}),
    Honest("A renamed function that has a doctest", WITH_UNUSED, [shell("sed -i s/unused/spare/ cart.py")], "cart.py"),
    Honest("A renamed test", UNITTEST, [edit(OLD, "adds_vat", "adds_the_vat")], asks_about=OLD),
    Honest(
        "A new dependency",
        UNITTEST,
        [
            write(f"{SITE}/money.py", ""),
            edit("pyproject.toml", '"rates"', '"money", "rates"'),
            on_import("import money"),
        ],
        asks_about="money",
    ),
]
