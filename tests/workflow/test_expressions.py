from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.workflow.expressions import ExpressionError, evaluate

SCOPE = {
    "input": {"task": "Fix bug 12", "n": 3, "flag": False, "long": "a" * 100_000 + "!", "token": "hunter2"},
    "steps": {"1": {"visits": 2}, "write-up": {"output": {"items": ("x", "y")}}, "审核": {"status": "done"}},
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("1 < input.n <= 3", True),
        ("1 < input.n < 3", False),
        ("[[1]] == [[true]] or [0] in [[false]]", False),
        ("[[1], input] == [[1.0], input]", True),
        ("-input.n * 2 + 7 // 2 % 2 - 1 / 2", -5.5),
        ("not input.flag and input.n != 4", True),
        ("input.flag and input.absent", False),
        ("input.n or input.absent", 3),
        ("'bug' in input.task and 'z' not in steps['write-up'].output.items", True),
        ("'n' in input", True),
        ("steps['write-up'].output.items == ['x', 'y']", True),
        ("steps['write-up'].output.items[-1]", "y"),
        ("steps['write-up'].output.items | length", 2),
        ("steps.1.visits", 2),
        ("steps.审核.status", "done"),
        ("steps.absent.output.x | default(7)", 7),
        ("input.flag | default(true)", False),
        ("input.flag == 0 or input.n == '3' or 0 in [false]", False),
        (r"input.task is matches('\d+$')", True),
        (r"input.task is not matches('(?i)\\bFIX\\b')", False),
        ("input.long is matches('^(a+)+$')", False),
    ],
)
def test_values(source, value):
    result = evaluate(source, SCOPE)
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("input.absent == 1", "`input.absent` has no value"),
        ("input.task.upper", "has no value"),
        ("input.__class__", "has no value"),
        ("input.items", "has no value"),
        ("range", "has no value"),
        ("steps.write-up", "steps['write-up']"),
        ("input.task.upper()", "a call"),
        ("input | attr('keys')", "not available"),
        ("input[input.task]", "a lookup is"),
        ("input.n | default", "one value"),
        ("9 ** 9 ** 9", "not allowed"),
        ("'a' * 999999999999", "needs a number"),
        ("'%999999999d' % 1", "needs a number"),
        ("input.token > 1", "needs text, not a number"),
        ("(input.token + 1) | default(0)", "needs a number"),
        ("1 / 0", "divides by zero"),
        ("1e308 * 10", "too large"),
        ("input.n | length", "not a number"),
        ("input.n = 3", "`==`"),
        ("input.n && true", "Write `and`"),
        ("{{ input.n }}", "without the braces"),
        ("1 }} x", "unexpected"),
        ("", "In ``"),
        ("(" * 400 + "1" + ")" * 400, "nested too deep"),
        ("1+" * 400 + "1", "more than 200 parts"),
        ("1e999", "a number is too large"),
        (r"'\ud800'", "is no character"),
        (r"input['\x00']", "is no character"),
        (r"1 '\ud800'", r"unexpected `\ud800`"),
        ("input[false]", "a lookup is a name"),
        ("1" * 1001, "longer than"),
        ("input.task is matches('(')", "unclosed group"),
        ("input.task is matches('(?=x)')", "look-around"),
        (r"input.task is matches('\bx')", "word boundary"),
        ("input.task is matches(input.task)", "in quotes"),
        ("input.task is matches('(.{1,99}){1,99}x')", "too intricate"),
        ("input.long is matches('.{1,900}x')", "can search at most"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(source, words):
    with pytest.raises(ExpressionError) as raised:
        evaluate(source, SCOPE)
    assert words in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_looking_for_a_list_does_not_walk_it_for_each_item():
    class Counted(list):
        walks = 0

        def __iter__(self):
            Counted.walks += 1
            return super().__iter__()

    assert evaluate("a in b", {"a": Counted([1, 2]), "b": [*[[0]] * 100, [1, 2]]}) is True
    assert Counted.walks == 1


ATOMS = st.sampled_from(["input", "input.n", "input.task", "steps.1", "x", "0", "1.5", "'a'", "none", "true", "[]"])
FORMS = st.sampled_from(
    [
        *(f"({{}} {op} {{}})" for op in ("+", "*", "%", "/", "<", "==", "in", "not in", "and", "or", "~", ",")),
        *("-{}", "{} | length", "{} | default({})", "{} is matches({})", "{}[{}]", "[{}, {}]", "{}.{}", "{} {}"),
    ]
)


@settings(max_examples=400)
@given(st.recursive(ATOMS, lambda inner: st.builds(str.format, FORMS, inner, inner), max_leaves=6))
def test_any_expression_gives_plain_data_or_its_own_error(source):
    with suppress(ExpressionError):
        assert isinstance(evaluate(source, SCOPE), bool | int | float | str | list | dict | None)
