"""The listings under `promised/`, and whether a difference from one is an addition or a break.

A line is `name: kinds`. One for something that Handrail reads ends in ` = DEFAULT` or `, required`.
"""

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "promised"
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
_HEAD = "# What later releases keep. `make generated` adds to it; docs/stability.md has the rules.\n"
_REQUIRED = ", required"


class Changes(NamedTuple):
    additions: list[str]
    breaks: list[str]

    def __str__(self):
        parts = {
            "These BREAK programs or stored data. Put back what was there, or see docs/stability.md:": self.breaks,
            "These are additions. If they are to be kept for ever, run `make generated`:": self.additions,
        }
        return "\n".join("\n  ".join([title, *lines]) for title, lines in parts.items() if lines)


def load(name):
    lines = (FOLDER / f"{name}.txt").read_text("utf-8").splitlines()
    return dict(line.split(": ", 1) for line in lines if not line.startswith("#"))


def save(name, listing):
    lines = (f"{key}: {listing[key]}\n" for key in sorted(listing, key=lambda key: re.split("[ .]", key)))
    (FOLDER / f"{name}.txt").write_text(_HEAD + "".join(lines), "utf-8")


def compare(then, now):
    changes = Changes([], [f"{key} is gone; it was: {then[key]}" for key in then if key not in now])
    for key, value in now.items():
        if key not in then:
            is_demand = value.endswith(_REQUIRED) and re.sub(r"(\[\]|\{\})*[. ][^. ]+$", "", key) in then
            (changes.breaks if is_demand else changes.additions).append(f"{key} is new: {value}")
        elif value != then[key]:
            found = changes.additions if _widens(then[key], value) else changes.breaks
            found.append(f"{key} is now: {value}; it was: {then[key]}")
    return changes


def unannounced(name, breaks):
    """Those that the newest upgrade steps of the changelog don't name. Nothing excuses a break of what is stored."""
    newest = CHANGELOG.read_text("utf-8").split("\n## ")[1]
    steps = "" if name == "stored" else newest.partition("\n### To upgrade\n")[2].partition("\n### ")[0]
    named = re.findall("`(.+?)`", steps.replace("\n  ", " "))
    return [line for line in breaks if re.split(" is (?:gone;|new:|now:) ", line)[0] not in named]


def _widens(then, now):
    """What is read may take more kinds, or become optional. What is given may only gain named values."""
    (old_kinds, old_end), (kinds, end) = _parts(then), _parts(now)
    ends_well = end == old_end or (old_end == _REQUIRED and end.startswith(" = "))
    return ends_well and kinds >= old_kinds and (bool(end) or all(it.startswith('"') for it in kinds - old_kinds))


def _parts(value):
    kinds, end = re.fullmatch(f"(.*?)( = .*|{_REQUIRED}|)", value).groups()
    return set(kinds.split(" | ")), end
