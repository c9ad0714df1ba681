"""Words for messages that help a person find what they meant."""

import difflib
import re
from collections.abc import Iterable

from handrail.base.text import one_line


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is likely a slip for. Case and separators count for nothing."""
    folded = {_fold(name): name for name in known}
    matches = difflib.get_close_matches(_fold(word[:200]), folded, n=1, cutoff=0.75)
    return folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    match = nearest(word, known)
    return f" Did you mean {code(match)}?" if match else ""


def code(word: object) -> str:
    return f"`{one_line(str(word), 60).encode(errors='backslashreplace').decode()}`"


def listing(words: Iterable[str], last: str = "and", limit: int = 12) -> str:
    shown = [code(word) for word in words]
    if len(shown) > limit:
        shown[limit:] = [f"{len(shown) - limit} more"]
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def _fold(word: str) -> str:
    return re.sub(r"[\s_-]", "", word.casefold()) or word
