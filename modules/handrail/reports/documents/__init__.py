"""A report as a file.

The writer's Markdown is read once into plain blocks (`parsing`), and the title, the draft mark and the source list are
put around them (`composing`). Each format then writes those blocks, escaping as it goes. A block has no way to hold
markup, an image or a file's name, so no format can be made to run, fetch or include anything.
"""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Literal

from handrail.base.errors import UsageError
from handrail.reports.documents.composing import ReportDocument, compose

__all__ = ["Format", "ReportDocument", "build", "check_available"]

Format = Literal["md", "docx", "pdf"]
_PACKAGES = {"docx": ("docx",), "pdf": ("reportlab", "fontTools")}


def check_available(formats: Iterable[str]) -> None:
    lacking = [name.upper() for name in formats if not all(map(find_spec, _PACKAGES.get(name, ())))]
    if lacking:
        raise UsageError(
            f"Writing {' and '.join(lacking)} needs the `reports` extra: "
            "run `pip install '.[reports]'` in Handrail's folder, or ask only for `md`."
        )


def build(document: ReportDocument, format: Format) -> bytes:
    """The file's bytes. This blocks, for up to seconds: call it in a thread."""
    check_available([format])
    match format:
        case "md":
            from handrail.reports.documents.markdown import write
        case "docx":
            from handrail.reports.documents.word import write
        case "pdf":
            from handrail.reports.documents.pdf import write
    return write(compose(document))
