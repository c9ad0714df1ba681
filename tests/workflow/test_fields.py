import jsonschema
import pytest

from handrail.workflow.fields import FieldError, FieldSpec, check_values, values_schema


def fields(**specs):
    return {name: FieldSpec.model_validate(spec) for name, spec in specs.items()}


@pytest.mark.parametrize(
    ("spec", "text", "value"),
    [
        ("string", " 007 ", " 007 "),
        ("integer", " -12 ", -12),
        ("integer", "１２", 12),
        ("number", "1e3", 1000.0),
        ("boolean", "No", False),
        ("list", "a, b，c,", ["a", "b", "c"]),
        ("list", "", []),
        ("list", '["a,b", 1]', ["a,b", 1]),
        ({"type": "list", "items": "integer"}, "1,2", [1, 2]),
        ("object", '{"a": [1]}', {"a": [1]}),
        ({"type": "integer", "default": 5}, "", 5),
    ],
)
def test_typed_text_is_converted(spec, text, value):
    converted = check_values(fields(x=spec), {"x": text}, typed=True)["x"]
    assert (converted, type(converted)) == (value, type(value))


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        *(("number", text) for text in ("1,200", "nan", "1e999", "1_0", "$5")),
        *(("object", text) for text in ("[1]", '{"a": NaN}', '{"a": "\\ud800"}', '{"a":' * 5000)),
        ("integer", "1.5"),
        ("boolean", "maybe"),
        ("list", "[a, b]"),
        ("string", "a\0b"),
        ("file", " "),
    ],
    ids=lambda value: value[:12],
)
def test_unclear_text_is_refused(spec, text):
    with pytest.raises(FieldError, match="`x` must"):
        check_values(fields(x=spec), {"x": text}, typed=True)


@pytest.mark.parametrize(
    ("spec", "good", "bad"),
    [
        ("string", "1", 1),
        ("integer", 3.0, True),
        ("integer", 3, "3"),
        ("boolean", False, 0),
        ("object", {}, []),
        ({"enum": ["a", "b"]}, "b", "B"),
        ({"type": "integer", "min": 0.5}, 1, 0),
        ({"type": "number", "max": 0}, 0, 0.1),
        ({"max_length": 2}, "审核", "abc"),
        ({"type": "list", "min": 1}, [None], []),
        ({"type": "list", "max": 3, "max_length": 1}, [1], [1, 2]),
        ({"type": "list", "items": {"enum": ["a"]}}, ["a"], ["a", "b"]),
    ],
)
def test_the_check_and_the_schema_agree(spec, good, bad):
    specs = fields(x=spec)
    schema = jsonschema.Draft202012Validator(values_schema(specs))
    assert check_values(specs, {"x": good}) == {"x": good}
    assert schema.is_valid({"x": good})
    assert not schema.is_valid({"x": bad})
    with pytest.raises(FieldError):
        check_values(specs, {"x": bad})


def test_defaults_are_copied_and_optional_fields_left_out():
    specs = fields(a={"type": "list", "default": [1]}, b={"required": False}, c={"type": "boolean", "default": False})
    check_values(specs, {})["a"].append(2)
    assert check_values(specs, {"b": None}) == {"a": [1], "c": False}
    assert values_schema(specs)["required"] == []


def test_names_every_fault_and_no_secret():
    specs = fields(count="integer", title="string", pin={"type": "integer", "secret": True})
    with pytest.raises(FieldError) as raised:
        check_values(specs, {"count": "many", "titel": "x", "pin": "hunter2"})
    assert list(raised.value.problems) == ["count", "title", "pin", "titel"]
    assert "Did you mean `title`" in str(raised.value)
    assert "many" in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_long_limit_is_told_rather_than_put_in_the_grammar():
    schema = values_schema(fields(x={"max_length": 5000}))
    assert schema["properties"]["x"] == {"type": "string", "description": "At most 5000 characters."}


def test_a_missing_choice_names_its_values():
    with pytest.raises(FieldError) as refused:
        check_values(fields(why={"enum": ["late", "broken"], "description": "The cause."}, n="integer"), {})
    assert refused.value.problems == {
        "why": "`why` is missing (`late` or `broken`: The cause).",
        "n": "`n` is missing (integer).",
    }
