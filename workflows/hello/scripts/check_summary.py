"""Passes if hello.md is a short summary that draws on a text file in the workspace, and shows the reviewer both."""

import re
import sys
from itertools import islice
from pathlib import Path

SUMMARY = Path("hello.md")
# Long words, or pairs of Chinese or Japanese characters, which have no spaces between words.
TERMS = re.compile(r"[\u3040-\u9fff]{2}|[^\W\d_\u3040-\u9fff]{5,}")


def start_of(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(20_000).strip()


def terms(text: str) -> set[str]:
    return set(TERMS.findall(text.casefold()))


if not SUMMARY.is_file():
    sys.exit("There is no hello.md. Write it with write_file.")
summary = start_of(SUMMARY)
if not 15 <= len(summary) <= 600:
    sys.exit("hello.md must hold one whole sentence, and no more than 600 characters.")

files = (path for depth in ("*", "*/*", "*/*/*") for path in sorted(Path().glob(depth)))
visible = (path for path in files if path.is_file() and path != SUMMARY and not path.parts[0].startswith("."))
texts = {path: start_of(path) for path in islice(visible, 200)}
if not texts:
    sys.exit("The workspace has no file to summarise. Run hello in a folder that has one.")
source = max(texts, key=lambda path: len(terms(summary) & terms(texts[path])))
if len(terms(summary) & terms(texts[source])) < 2:
    sys.exit("hello.md has too little from the file. Write a longer sentence, with the file's main facts.")
if summary == texts[source]:
    sys.exit("hello.md is a copy of the file. Write one sentence about it instead.")
print(f"{source} begins: {texts[source][:400]}")
