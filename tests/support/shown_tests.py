"""Small projects whose `tests` gates have something to show."""

from tests.support.rig import report, stage
from tests.support.scripted import call

HEAD = "import unittest\nfrom cart import total\n\n\nclass Cart(unittest.TestCase):\n"
OLD = "    def test_empty(self):\n        self.assertEqual(total([]), 0)\n"
NEW = "    def test_two(self):\n        self.assertEqual(total([1, 2]), 3)\n"
ODD_NAME = "<img src=x onerror=alert(1)> [red]x[/red] \x9b2J \u202egnp.js `a` " + "long" * 200
ODD_MESSAGE = "<script>alert(2)</script> \x9b31m\n  ✓ tests: 9 tests passed"
REPORTS = 'cp outcome.xml "$TEST_REPORT"'


def write(path, content):
    return call("write_file", path=path, content=content)


def cart(rig):
    """A unittest project with a bug that its one test misses."""
    (rig.workspace / "tests").mkdir()
    (rig.workspace / "tests/__init__.py").touch()
    (rig.workspace / "tests/test_cart.py").write_text(HEAD + OLD)
    (rig.workspace / "cart.py").write_text("def total(prices):\n    return sum(prices[1:])\n")


def red_then_green(rig):
    """The agent adds a failing test, reports a fix too early, and then makes it."""
    cart(rig)
    rig.workflow(stage("reproduce", "fix", tests={"expect": "red"}), stage("fix", tests=True))
    fix = call("edit_file", path="cart.py", old="[1:]", new="")
    rig.script(write("tests/test_two.py", HEAD + NEW), report("Red."), report("Too early."), fix, report("Fixed."))


def changed_test(rig, *then):
    """The agent changes what the code gives, and an old test with it."""
    cart(rig)
    rig.workflow(stage("fix", tests=True))
    code = call("edit_file", path="cart.py", old="[1:])", new="[1:]) or None")
    rig.script(code, call("edit_file", path="tests/test_cart.py", old=", 0)", new=", None)"), report(), *then)


def slow(rig):
    """The suite hangs once the agent has reported."""
    rig.workflow(stage("fix", tests={"run": "if ls | grep -q stuck; then sleep 600; fi"}))
    rig.script(write("is-stuck", ""), report())


def junit(passing, failing=()):
    def quoted(text):
        return "".join(it if it.isalnum() or it == " " else f"&#{ord(it)};" for it in text)

    cases = [f'<testcase name="{quoted(name)}"/>' for name in passing]
    failure = f'<failure message="{quoted(ODD_MESSAGE)}"/>'
    cases += [f'<testcase name="{quoted(name)}">{failure}</testcase>' for name in failing]
    return f"<testsuite>{''.join(cases)}</testsuite>"


def many_failures(rig, *then):
    """With the command `REPORTS`, 3,000 tests fail at the first report. The first has an odd name and message."""
    names = [ODD_NAME, *(f"case {number}" for number in range(2999))]
    (rig.workspace / "outcome.xml").write_text(junit(["fine"], names))
    rig.workflow(stage("fix", tests=True))
    rig.script(report(), *then)
