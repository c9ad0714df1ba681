"""Telling the commands that plainly only read, which need no checkpoint. Any doubt counts as a write."""

import re

_WORD = r"""(?:[\w@%+=:,./~*?^-]|'[^']*'|"[^"$`\\]*")+"""
_READER = (
    r"(?:cat|cd|du|grep|head|ls|nl|pwd|stat|tail|wc|which|git (?:blame|diff|log|ls-files|show|status))"
    rf"(?>(?: +(?!2>){_WORD})*)|sed -n +'?\d+(?:,\d+)?p'?(?>(?: +(?!2>)\w[\w./-]*)*)"
)
_ONE = rf" *(?:{_READER})(?: +2>(?:&1|/dev/null))? *"
_ONLY_READS = re.compile(rf"{_ONE}(?>(?:(?:\|\|?|&&|;){_ONE})*)")


def only_reads(command: str) -> bool:
    return "--ou" not in re.sub("['\"]", "", command) and _ONLY_READS.fullmatch(command.strip()) is not None
