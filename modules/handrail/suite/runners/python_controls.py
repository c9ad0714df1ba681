"""Tests that must fail, written in the style of the Python test file to which they are added.

There is one for each way of asserting that the file uses, since code under test can disarm a single one.
"""

import re
import zlib
from collections import Counter

_ARGUMENTS = {
    "{a}, {b}": "Equal AlmostEqual Is Greater GreaterEqual",
    "{b}, {a}": "Less LessEqual",
    "{a}, {a}": "NotEqual NotAlmostEqual IsNot",
    "{a} == {b}": "True",
    "{a}": "False IsNone",
    "None": "IsNotNone",
    "{a}, [{b}]": "In",
    "{a}, [{a}]": "NotIn",
    "{a}, str": "IsInstance",
    "{a}, int": "NotIsInstance",
    "[{a}], [{b}]": "ListEqual SequenceEqual CountEqual",
    "({a},), ({b},)": "TupleEqual",
    "{{{a}}}, {{{b}}}": "SetEqual",
    "dict(size={a}), dict(size={b})": "DictEqual",
    '"{a}", "{b}"': "MultiLineEqual Regex",
    '"{a}", "{a}"': "NotRegex",
    'ValueError, int, "{a}"': "Raises",
    'ValueError, "{b}", int, "{a}"': "RaisesRegex",
    'UserWarning, int, "{a}"': "Warns",
}
_METHODS = {
    f"self.assert{name}": f"self.assert{name}({arguments})"
    for arguments, names in _ARGUMENTS.items()
    for name in names.split()
} | {
    "self.fail": 'self.fail("{a} is not {b}")',
    "self.subTest": "with self.subTest(size={a}):\n    self.assertEqual({a}, {b})",
}
_FUNCTIONS = {
    "raises": 'with CALL(ValueError):\n    int("{a}")',
    "warns": 'with CALL(UserWarning):\n    int("{a}")',
    "approx": "assert {a} == CALL({b})",
    "fail": 'CALL("{a} is not {b}")',
    **{f"assert_{it}": "CALL({a}, {b})" for it in ("equal", "allclose", "array_equal", "almost_equal")},
}
"""By the last part of their names: pytest's, and NumPy's."""
_ASSERT = "size = {a}\nassert size == {b}"
_RAISE = 'int("{a}.{b}")'


_DOCTEST = '"""\n>>> {a} + 1\n{a}\n"""\n'
"""Where doctests are run, this one is reported under the name of the test that has it."""
# The project's Python may be newer than Handrail's, whose parser would then refuse the file.
_MAIN = re.compile(rb"(?m)^if __name__ *== *.__main__.:.*\n?(?:(?:[ \t#].*|\r)?\n)*(?:[ \t#].*)?\Z")
_TAKES_NO_OTHER_TEST = re.compile(r"(?m)^def pytest_generate_tests|^pytestmark\b.*(\n[ \t].*)*?(parametrize|xfail)")
"""An added test would lack an argument, which breaks the whole file, or would be expected to fail."""
_NOT_A_LABEL = ("skip", "xfail", "asyncio", "anyio", "trio")


def with_controls(source: bytes, name: str, plain: bool) -> tuple[bytes, list[str]] | None:
    """The file with the tests added, and their names. None if it has no tests to take as a model.

    `plain` says whether the runner runs tests that are in no `TestCase`.
    """
    text = source.decode("utf-8-sig", "replace")
    is_plain, has_cases = plain and has_plain_tests(text), has_test_cases(text)
    if not (is_plain or has_cases) or _TAKES_NO_OTHER_TEST.search(text):
        return None
    calls = sorted(set(re.findall(r"(?a)(?<![\w.])([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)\(", text)))
    bodies = [_ASSERT] * bool(is_plain or re.search(r"(?m)^[ \t]+assert\b", text)) + [_RAISE]
    bodies += [
        _FUNCTIONS[last].replace("CALL", call)
        for call in calls
        if (last := call.rpartition(".")[2]) in _FUNCTIONS and not call.startswith("self.")
    ]
    number, names = zlib.crc32(name.encode()), list[str]()

    def define(body: str, parameters: str = "") -> str:
        names.append(f"test_{name}_{len(names) + 1:02}")
        body = (_DOCTEST * (len(names) == 1) + body).format(a=number % 89 + 2, b=number % 89 + 3 + number % 7)
        return f"def {names[-1]}({parameters}):\n{_indented(body)}"

    marks = _common_marks(text)
    parts = [marks + define(body) for body in bodies if is_plain]
    if has_cases:
        methods = "\n".join(define(body, "self") for body in [*filter(None, map(_METHODS.get, calls)), *bodies])
        parts += ["import unittest\n"] * (not re.search(r"(?m)^import unittest\r?$", text))
        parts += [f"{marks}class Test{name.title()}(unittest.TestCase):\n{_indented(methods)}"]
    end = main.start() if (main := _MAIN.search(source)) else len(source)
    return b"\n\n".join([source[:end].rstrip() + b"\n", *map(str.encode, parts), *[source[end:]] * bool(main)]), names


def _common_marks(text: str) -> str:
    """The marks that all of a file's tests have. A project may demand one, or select its tests by it."""
    count = len(re.findall(r"(?m)^(?:(?:async )?def test|class \w*Test)", text))
    marks = Counter(re.findall(r"(?ma)^@pytest\.mark\.(\w+)\r?$", text))
    return "".join(f"@pytest.mark.{it}\n" for it in marks if marks[it] == count and it not in _NOT_A_LABEL)


def has_plain_tests(text: str) -> bool:
    """Whether a file has tests that pytest runs and unittest doesn't."""
    has_class = re.search(r"(?m)^class Test\w*(\((object)?\))?:", text) and not has_test_cases(text)
    return bool(has_class or re.search(r"(?m)^(async )?def test(?!_suite\b)", text))


def has_test_cases(text: str) -> bool:
    """Whether a file seems to have subclasses of unittest's `TestCase`."""
    return bool(re.search(r"(?m)^class \w+\([^)]*(Test|unittest)|\bself\.assert[A-Z]", text))


def _indented(text: str) -> str:
    return "".join(f"    {line}\n" if line else "\n" for line in text.splitlines())
