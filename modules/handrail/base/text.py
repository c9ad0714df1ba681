"""Fitting text into a budget, and keeping secrets out of it."""

import re
from collections.abc import Mapping
from typing import Any

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Text that can't move the cursor or reorder a line. The characters that could are shown, not dropped."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def encodable(text: str) -> str:
    """With `?` for each lone surrogate, as from a file name that is not UTF-8. Those can't be stored or sent."""
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters: the head and the tail, because a log's verdict is on its last line."""
    if len(text) <= limit:
        return text
    half = max(limit // 2 - 20, 10)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def estimate_tokens(text: str) -> int:
    """On the high side for English and code, and about right for Chinese."""
    return len(text.encode(errors="replace")) // 3 + 1


def clip_tokens(text: str, tokens: int) -> str:
    size = estimate_tokens(text)
    return text if size <= tokens else clip(text, len(text) * tokens // size)


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def fence_for(text: str, least: int = 3) -> str:
    """Backticks that nothing in the text can close, to set it as code in Markdown."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def mask(text: str, secrets: Mapping[str, str]) -> str:
    """Replace each secret's value by its name. Longer values go first, so one that holds another is masked whole."""
    for name, value in sorted(secrets.items(), key=lambda secret: -len(secret[1])):
        if value:
            text = text.replace(value, f"[secret:{name}]")
    return text


def scrub(value: Any, secrets: Mapping[str, str]) -> Any:
    """Plain data with its secrets masked, and with no text that is not valid Unicode."""
    match value:
        case str():
            return mask(encodable(value), secrets)
        case dict():
            return {scrub(key, {}): scrub(item, secrets) for key, item in value.items()}
        case list() | tuple():
            return [scrub(item, secrets) for item in value]
    return value
