"""An effect that a `command` or `tool` stage has had, as a person is told of it."""

import json
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from handrail.base.text import one_line
from handrail.base.values import Value


def quoted(value: object) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 80)


class PastEffect(Value):
    stage: str
    name: str = Field(description="The stage's name")
    run_id: str
    at: float | None = Field(None, description="When it began, in Unix time. Null if 0.1.0 stored it")
    arguments: dict[str, Any] = Field({}, description="What it ran with. Empty if 0.1.0 stored it")
    unsure: bool = Field(False, description="It was started, and has given no result")

    @property
    def origin(self) -> str:
        """When, by which run and with what."""
        when = f"on {datetime.fromtimestamp(self.at, UTC):%Y-%m-%d at %H:%M} UTC " if self.at else ""
        given = (f"{name} {quoted(it)}" for name, it in self.arguments.items())
        return f"{when}by run {self.run_id}" + (f", with {', '.join(given)}" if self.arguments else "")

    @property
    def words(self) -> str:
        if self.unsure:
            return f"Stage {self.name} was started {self.origin}, and may have had its effect."
        return f"Stage {self.name} was already done {self.origin}."
