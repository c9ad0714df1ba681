"""Events to rows and back."""

import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError

from handrail.base.events import FACTS, Event, Fact
from handrail.base.text import FoundSecret, scrub

COLUMNS = "seq, at, type, version, CAST(data AS TEXT), checksum"
"""What `decode` takes. In SQLite, damage may have turned a text into bytes."""
_FREE_TEXT = frozenset(
    {"text", "typed", "task", "system", "summary", "opening", "prompt", "detail", "feedback", "passage"}
    | {"inputs", "output", "values", "fields"}
)
_DEFINITIONS = frozenset({"workflow", "workflows", "agents", "tools", "native"})


class Row(NamedTuple):
    seq: int
    at: float
    type: str
    version: int
    data: str
    checksum: int


def encode(seq: int, at: float, fact: Fact, secrets: Mapping[str, str]) -> tuple[Event, Row]:
    """The row, and the event as it will read back: without secrets, and without text that is not valid Unicode."""
    try:
        data = fact.model_dump_json(exclude_defaults=True)
        clean = not any(json.dumps(value, ensure_ascii=False)[1:-1] in data for value in secrets.values())
    except PydanticSerializationError:
        clean = False
    if not clean:
        given = {name: value for name, value in secrets.items() if not isinstance(value, FoundSecret)}
        fact = fact.model_validate(_scrubbed(fact.model_dump(exclude_defaults=True), given, secrets))
        data = fact.model_dump_json(exclude_defaults=True)
    checksum = _placed(seq, at, _checksum(fact.TYPE, data.encode()))
    return Event(seq, at, fact), Row(seq, at, fact.TYPE, fact.VERSION, data, checksum)


def _scrubbed(data: Any, given: Mapping[str, str], secrets: Mapping[str, str]) -> Any:
    """Free text loses all `secrets`, and the rest only those that were `given` to Handrail.

    An agent can write any value into a .env file. Masking that in an id or a workflow would break the run.
    """
    if isinstance(data, list | tuple):
        return [_scrubbed(item, given, secrets) for item in data]
    if not isinstance(data, dict):
        return scrub(data, given)
    fields = {}
    for key, value in data.items():
        inner = given if key in _DEFINITIONS else secrets
        fields[scrub(key, {})] = scrub(value, inner) if key in _FREE_TEXT else _scrubbed(value, given, inner)
    return fields


def decode(seq: int, at: float, type_: str, version: int, data: str, checksum: int) -> Event:
    """Raises ValueError, with the cause, for a row that is not as it was written."""
    if not (isinstance(type_, str) and isinstance(data, str) and isinstance(version, int) and is_time(at)):
        raise ValueError("its row is damaged")
    # The earliest logs have checksums of the content alone.
    if checksum not in (content := _checksum(type_, data.encode()), _placed(seq, at, content)):
        raise ValueError("its checksum does not match")
    kind = FACTS.get(type_)
    if kind is None or version > kind.VERSION:
        raise ValueError("it was written by a newer Handrail")
    return Event(seq, at, kind.model_validate_json(data))


def is_time(at: object) -> bool:
    return isinstance(at, int | float) and 0 <= at < 1e11


def _checksum(type_: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(type_.encode()))


def _placed(seq: int, at: float, content: int) -> int:
    """A damaged index can lead to another event's row. Whole seconds, since a dump as SQL may round the time."""
    return zlib.crc32(b"%d %d" % (seq, at), content)
