"""Writing a file that a reader never sees half of."""

import os
import tempfile
from pathlib import Path


def replace_file(path: Path, text: str) -> None:
    """The new file is for its owner's eyes only."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with open(handle, "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
