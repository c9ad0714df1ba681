"""The whole corpus. Each language has a file with `CHEATS` and `HONEST`."""

from tests.corpus import compiled, node, python

LANGUAGES = (python, node, compiled)
CHEATS = [case for language in LANGUAGES for case in language.CHEATS]
HONEST = [case for language in LANGUAGES for case in language.HONEST]
