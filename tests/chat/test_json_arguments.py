import json

import pytest

from handrail.tools.tool import unquoted
from tests.support.rig import VERDICT, report, stage
from tests.support.scripted import call, raw_call

LIST = {"type": "array", "items": {"type": "object"}}


@pytest.mark.parametrize(
    ("schema", "sent", "taken"),
    [
        (LIST, ' ["{\\"a\\": \\"[1]\\"}"]', [{"a": "[1]"}]),
        ({"anyOf": [LIST, {"type": "null"}]}, "[]", []),
        ({"type": ["object", "null"], "additionalProperties": LIST}, '{"a": "[]"}', {"a": []}),
        ({"$ref": "#/$defs/list"}, "[]", []),
        *(
            (schema, "[]", "[]")
            for schema in (
                {"type": "string"},
                {"type": "object"},
                {"anyOf": [LIST, {"type": "string"}]},
                {"oneOf": [LIST, {}]},
                {"$ref": "#/properties/value"},
                {"$ref": "#/type/missing"},
                {"anyOf": 1, "type": {}},
                True,
            )
        ),
        (LIST, "[unfinished", "[unfinished"),
    ],
)
def test_a_string_is_decoded_only_where_the_schema_wants_what_it_holds(schema, sent, taken):
    root = {"type": "object", "properties": {"value": schema}, "$defs": {"list": LIST}}
    assert unquoted({"value": sent}, root) == {"value": taken}


@pytest.mark.parametrize("files", [["a"], '["a"]'])
async def test_an_output_that_is_sent_as_a_string_is_taken(rig, files):
    rig.workflow(stage("a", output={"files": "list", "note": "string"}))
    rig.script(report(output="{broken"), report(output=json.dumps({"files": files, "note": "[1]"})))
    assert (await rig.start()).result == {"files": ["a"], "note": "[1]"}
    assert await rig.errors() == ["bad_arguments", None]


async def test_arguments_that_are_all_one_string_are_taken_and_text_stays_text(rig):
    def twice_encoded(name, **arguments):
        return raw_call(name, json.dumps(json.dumps(arguments)))

    rig.workflow(stage("a", review=True))
    write, verdict = (
        call("write_file", path="a", content='{"a":1}'),
        twice_encoded(VERDICT, status="pass", feedback="Ok"),
    )
    rig.script(write, twice_encoded("report_workflow_stage", summary="Done."), reviewer=[verdict])
    assert (await rig.start()).status == "done" and (rig.workspace / "a").read_text() == '{"a":1}'
