"""Events to rows and back."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError

from handrail.base.events import FACTS, Event, Fact
from handrail.base.text import given_secrets, json_escaped, scrub, spellings

COLUMNS = "seq, at, type, version, CAST(data AS TEXT), checksum"
"""What `decode` takes. In SQLite, damage may have turned a text into bytes."""
_FREE_TEXT = frozenset(
    {"text", "typed", "fault", "system", "summary", "opening", "prompt", "detail", "feedback", "passage"}
)
_DEFINITIONS = frozenset({"workflow", "workflows", "agents", "tools", "native"})
_RUN_DATA = frozenset({"task", "inputs", "output", "values", "fields", "vars", "items", "arguments"})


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
        data = _as_json(fact)
        clean = not (secrets and any(json_escaped(value) in data for _, value in spellings(secrets)))
    except PydanticSerializationError:
        clean = False
    if not clean:
        fact = fact.model_validate(_scrubbed(fact.model_dump(exclude_defaults=True), given_secrets(secrets), secrets))
        data = _as_json(fact)
    checksum = _checksum(seq, at, fact.TYPE, data)
    return Event(seq, at, fact), Row(seq, at, fact.TYPE, fact.VERSION, data, checksum)


def _as_json(fact: Fact) -> str:
    """What `model_dump_json` does, without the wrapper that is half of its cost for a small fact."""
    return type(fact).__pydantic_serializer__.to_json(fact, exclude_defaults=True).decode()


def _scrubbed(data: Any, given: Mapping[str, str], secrets: Mapping[str, str]) -> Any:
    """Free text loses all `secrets`, and the rest only those that were `given` to Handrail.

    Any value may stand in a .env file, and the engine runs on what is logged. So such a value stays in ids, workflows
    and a run's data. A model sees the data only within a message or a tool's result, and those are free text.
    """
    if isinstance(data, list | tuple):
        return [_scrubbed(item, given, secrets) for item in data]
    if not isinstance(data, dict):
        return scrub(data, given)
    fields = {}
    for key, value in data.items():
        inner = given if key in _DEFINITIONS or key in _RUN_DATA else secrets
        fields[scrub(key, {})] = scrub(value, inner) if key in _FREE_TEXT else _scrubbed(value, given, inner)
    return fields


def decode(seq: int, at: float, type_: str, version: int, data: str, checksum: int) -> Event:
    """Raises ValueError, with the cause, for a row that is not as it was written."""
    if not (isinstance(type_, str) and isinstance(data, str) and isinstance(version, int) and is_time(at)):
        raise ValueError("its row is damaged")
    if checksum != _checksum(seq, at, type_, data):
        is_old = checksum == zlib.crc32((type_ + data).encode())
        raise ValueError("it was written before Handrail 0.1.0" if is_old else "its checksum does not match")
    kind = FACTS.get(type_)
    if kind is None or version > kind.VERSION:
        raise ValueError("it was written by a newer Handrail")
    return Event(seq, at, kind.model_validate_json(data))


def is_time(at: object) -> bool:
    return isinstance(at, int | float) and 0 <= at < 1e11


def _checksum(seq: int, at: float, type_: str, data: str) -> int:
    """The checksum covers the row's place too, since a damaged index can lead to another event's row.

    The time counts in whole seconds, since a dump as SQL may round it.
    """
    return zlib.crc32(b"%b%b%d %d" % (type_.encode(), data.encode(), seq, at))
