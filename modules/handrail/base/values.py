"""The base of every value that is logged or sent."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Value(BaseModel):
    # Building on first use keeps start-up short: most commands touch few of these classes.
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


def explain(error: ValidationError) -> str:
    """Every problem in one line, by field, without the values: they may be large or secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]))
        for problem in error.errors()
    )
