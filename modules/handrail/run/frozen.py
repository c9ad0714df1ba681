"""Frozen dataclasses that are cheap to make and to copy, since the fold does little else.

An instance stores only the fields that it was given, and reads the others from its class. The type checker sees
ordinary keyword-only dataclasses, so it catches a missing or misspelt field, which `__init__` does not look for.
"""

from dataclasses import MISSING, dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

__all__ = ["frozen", "replace"]

_T = TypeVar("_T")
_new, _set = object.__new__, object.__setattr__


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[_T]) -> type[_T]:
    made: Any = dataclass(frozen=True, init=False, kw_only=True)(cls)
    for it in fields(made):
        if it.default_factory is not MISSING:
            setattr(cls, it.name, it.default_factory())  # Nothing changes state in place, so all can share one.
    made.__init__ = _init
    return cls


def _init(self: object, /, **given: object) -> None:
    _set(self, "__dict__", given)


if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(value, /, **changes):
        copy = _new(type(value))
        _set(copy, "__dict__", value.__dict__ | changes)
        return copy
