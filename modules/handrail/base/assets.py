"""Where the files that ship with Handrail are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def asset_folder(name: str) -> Path:
    """`prompts`, `workflows` or `web/dist`: in the package when installed from a wheel, else in the checkout."""
    packed = _PACKAGE / "_assets"
    return (packed if packed.is_dir() else _PACKAGE.parent.parent) / name
