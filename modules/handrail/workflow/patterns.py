"""Regular expressions for `matches`, in bounded time.

Python's `re` backtracks, so a pattern such as `(a+)+$` can take for ever. pydantic-core carries Rust's engine, whose
time is at most the size of the pattern times the length of the text; that product is capped here.
"""

import math
import re
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from handrail.base.text import encodable

MAX_SIZE = 2_000
MAX_WORK = 20_000_000

_REPEAT = re.compile(r"(?P<group>[)}*+?](?=\{))|\{(?P<counts>[\d,\s]+)(?=\})")

BACKSLASHES_IN_FILE = "In the file, a value in double quotes needs twice as many backslashes"


def matches(text: str, pattern: str) -> bool:
    """Whether the pattern is found anywhere in the text. Raises ValueError when it can't tell."""
    longest = MAX_WORK // _size(pattern)
    if len(text) > longest:
        raise ValueError(f"this pattern can search at most {longest:,} characters, and the text has {len(text):,}")
    return compile_pattern(pattern).isinstance_python(encodable(text))


@lru_cache(maxsize=32)
def compile_pattern(pattern: str) -> SchemaValidator:
    if "\b" in pattern:
        raise ValueError(rf"`\b` in quotes is a backspace. Write `\\b` for a word boundary. {BACKSLASHES_IN_FILE}")
    if _size(pattern) > MAX_SIZE or re.search(r"\(\?[a-zA-Z]*x", pattern):
        limit = f"With its counted repeats written out it may have {MAX_SIZE:,} characters, and no `x` flag"
        raise ValueError(f"the pattern is too intricate. {limit}. Use `+` or `*` for large counts")
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except SchemaError as error:
        reason = str(error).splitlines()[-1].rpartition("rror: ")[2].rstrip(".")
        raise ValueError(f"the pattern is not valid: {reason}") from None


def _size(pattern: str) -> int:
    """An upper bound on the pattern's length with its counted repeats written out."""
    added, factors, of_group = len(pattern) + 1, [], False
    for match in _REPEAT.finditer(pattern):
        if match["counts"]:
            count = max(map(int, re.findall(r"\d+", match["counts"])), default=1)
            if of_group:
                factors.append(max(count, 1))
            else:
                added += count
        of_group = bool(match["group"])
    return added * math.prod(factors)
