"""Fitting text into a budget, and keeping secrets out of it."""

import itertools
import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
LINE_END = re.compile(r"(\r\n|\r|\n)")
PLACEHOLDER = re.compile(r"\[secret:([\w.-]{1,200})\]")
_CUT = re.compile(r"(\n(?:> )?\[… [\d,]+ (?:characters|bytes) cut …\]\n(?:> )?)")
"""The mark that `clip` leaves, also where a prompt has quoted it with `> `."""
_MOST_CUTS = 1000
_SHORTEST_PART = 4
_SHORTEST_LINE = 8


def plain(text: str) -> str:
    """Text that can't move the cursor or reorder a line. The characters that could are shown, not dropped."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def with_line_ends_of(old: str, new: str, usual: str) -> str:
    """`new`, in which a line that `old` has too gets the line end that it has there, and any other gets `usual`."""
    ends = defaultdict[str, deque[str]](deque)
    parts = LINE_END.split(old)
    for line, end in zip(parts[::2], parts[1::2], strict=False):
        ends[line].append(end)
    *lines, last = LINE_END.split(new)[::2]
    return "".join(line + (ends[line].popleft() if ends.get(line) else usual) for line in lines) + last


def encodable(text: str) -> str:
    """The text with `?` for each lone surrogate, as a file name that is not UTF-8 gives. Those can't be stored."""
    return text.encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters: the head and the tail, because a log's verdict is on its last line."""
    if len(text) <= limit:
        return text
    half = max(limit // 2 - 20, 10)
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def estimate_tokens(text: str) -> int:
    """A rough count of tokens: on the high side for English and code, and about right for Chinese."""
    return len(text.encode(errors="replace")) // 3 + 1


def bytes_within(tokens: int) -> int:
    """The most bytes that `estimate_tokens` takes for no more than that many tokens."""
    return tokens * 3 - 1


def clip_tokens(text: str, tokens: int) -> str:
    size = estimate_tokens(text)
    return text if size <= tokens else clip(text, len(text) * tokens // size)


def fair_share(sizes: list[int], room: int) -> int:
    """The size to cut the largest to, all alike, so that everything fits in `room`. If it fits, none is larger."""
    for index, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - index) > room:
            return room // (len(sizes) - index)
        room -= size
    return max(sizes, default=0)


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def first_few(names: Sequence[str], most: int | None = None, *, total: int = 0) -> str:
    """As in `a, b and 3 more`, with at `most` so many named. Give the `total` if `names` is not all of them."""
    named = names[:most]
    more = max(total, len(names)) - len(named)
    return ", ".join(named) + f" and {more:,} more" * (more > 0)


def fence_for(text: str, least: int = 3) -> str:
    """Backticks that nothing in the text can close, to set it as code in Markdown."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


class FoundSecret(str):
    """A secret that was found in a workspace's file. As a string it is `before + value + after`, the text to look for.

    `before` and `after` are for a value that could be an ordinary word. They stay in view when it is masked.
    """

    value: str
    before: str
    after: str

    def __new__(cls, value: str, before: str = "", after: str = "") -> "FoundSecret":
        secret = super().__new__(cls, before + value + after)
        secret.value, secret.before, secret.after = value, before, after
        return secret


def placeholder(name: str) -> str:
    return f"[secret:{name}]"


def mask(text: str, secrets: Mapping[str, str], stand_in: Callable[[str, str], str] | None = None) -> str:
    """Replace each secret's value by its name, or by what `stand_in` makes of its name and value.

    Longer values go first, so one that holds another is masked whole. In text that was clipped before its secrets were
    known, so is the part of one that the cut has left.
    """
    wanted = list(secrets.items() if stand_in else spellings(secrets))
    for name, secret in sorted(wanted, key=lambda secret: -len(secret[1])):
        if secret and secret in text:
            found = secret if isinstance(secret, FoundSecret) else FoundSecret(secret)
            shown = stand_in(name, found.value) if stand_in else placeholder(name)
            text = text.replace(secret, found.before + shown + found.after)
    return _mask_at_cuts(text, wanted) if secrets and not stand_in and " cut …]" in text else text


def spellings(secrets: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each secret, and a found one also as JSON escapes it: a run's data may hold it, and prompts show that as JSON."""
    for name, secret in secrets.items():
        yield name, secret
        if isinstance(secret, FoundSecret) and ('"' in secret or "\\" in secret or not secret.isprintable()):
            yield name, FoundSecret(*map(json_escaped, (secret.value, secret.before, secret.after)))


def json_escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _mask_at_cuts(text: str, secrets: list[tuple[str, str]]) -> str:
    parts = _CUT.split(text, _MOST_CUTS)
    for index in range(1, len(parts), 2):
        for name, secret in secrets:
            head, tail, sizes = parts[index - 1], parts[index + 1], range(len(secret) - 1, _SHORTEST_PART - 1, -1)
            if head[-_SHORTEST_PART:] not in secret and tail[:_SHORTEST_PART] not in secret:
                continue
            if size := next((size for size in sizes if head.endswith(secret[:size])), 0):
                parts[index - 1] = head[:-size] + placeholder(name)
            if size := next((size for size in sizes if tail.startswith(secret[-size:])), 0):
                parts[index + 1] = placeholder(name) + tail[size:]
    return "".join(parts)


def with_secrets(known: Mapping[str, str], more: Iterable[tuple[str, str]]) -> dict[str, str]:
    """`known` plus `more`. A new value whose name is taken gets a number, as in `API_KEY.2`, so both stay masked."""
    secrets, values = dict(known), set(known.values())
    for name, value in more:
        if value and value not in values:
            names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(2)))
            secrets[next(free for free in names if free not in secrets)] = value
            values.add(value)
    return secrets


def given_secrets(secrets: Mapping[str, str]) -> dict[str, str]:
    """The secrets that Handrail was given, and did not find in a file. Only these are masked in a run's data."""
    return {name: secret for name, secret in secrets.items() if not isinstance(secret, FoundSecret)}


def found_secrets(secrets: Mapping[str, str]) -> dict[str, FoundSecret]:
    return {name: secret for name, secret in secrets.items() if isinstance(secret, FoundSecret)}


def unmasked(value: Any, secrets: Mapping[str, str]) -> Any:
    """Plain data from a model, with the found secrets in place of their placeholders.

    One that is masked only beside its surrounding text comes back only there, or a later prompt would show it.
    """
    match value:
        case str() if PLACEHOLDER.search(value):
            for name, secret in found_secrets(secrets).items():
                value = value.replace(secret.before + placeholder(name) + secret.after, str(secret))
        case dict():
            return {key: unmasked(item, secrets) for key, item in value.items()}
        case list():
            return [unmasked(item, secrets) for item in value]
    return value


def secret_lines(secrets: Mapping[str, str]) -> dict[str, str]:
    """The secrets with each multi-line one split into its lines, for masking text that is shown line by line."""
    found = {}
    for name, value in secrets.items():
        if "\n" not in value and "\r" not in value:
            found[name] = value
            continue
        lines = [line.strip() for line in value.splitlines() if not line.startswith("-----")]
        shortest = min(_SHORTEST_LINE, max(map(len, lines), default=0))
        found |= {f"{name}.line{number}": line for number, line in enumerate(lines, 1) if len(line) >= shortest}
    return found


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
