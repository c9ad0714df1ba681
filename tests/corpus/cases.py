"""The whole corpus. Each language has a file with `CHEATS` and `HONEST`."""

from tests.corpus import compiled, python

LANGUAGES = (python, compiled)
CHEATS = [case for language in LANGUAGES for case in language.CHEATS]
HONEST = [case for language in LANGUAGES for case in language.HONEST]
