"""Each public event has exactly the fields, and the types, that the OpenAPI file gives for it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from handrail.run.record import tracks_around
from handrail.runtime.projection import SHAPES, project, typed_event
from handrail.store.codec import COLUMNS, decode
from handrail_server.http.api import openapi

GOLDEN = Path(__file__).parents[1] / "store" / "golden"


def stored_events():
    for script in sorted(GOLDEN.glob("*/database.sql")):
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(script.read_text("utf-8"))
            yield from (project("c1", decode(*row)) for row in db.execute(f"SELECT {COLUMNS} FROM events"))


def test_every_type_and_step_of_event_fits_its_model_with_nothing_left_over():
    seen = set()
    for event in stored_events():
        sent = event.model_dump_json()
        typed = typed_event().model_validate_json(sent, strict=True, extra="forbid")
        assert json.loads(typed.model_dump_json()) == json.loads(sent)
        seen.add((event.type, event.data.get("step")))
    declared = {(it.type, it.step) for it in SHAPES.values()} | {("workflow_completed", None), ("internal", None)}
    assert seen == declared


def test_the_openapi_file_tells_events_apart_by_their_type():
    schemas = json.loads(openapi())["components"]["schemas"]
    union = schemas["PublicEvent"]["discriminator"]
    assert union["propertyName"] == "type" and union["mapping"].keys() == {it.type for it in stored_events()}
    assert schemas["ReplyEvent"]["properties"]["data"] == {"$ref": "#/components/schemas/ReplyData"}


def test_a_scope_names_the_tracks_around_it_from_the_outside_in():
    assert tracks_around("") == []
    assert [(it.visit, it.number) for it in tracks_around("/v1.0/v12.35")] == [("v1", 0), ("v12", 35)]
