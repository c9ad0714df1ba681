"""Where the files that ship with Handrail are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def asset_folder(name: str) -> Path:
    """`prompts`, `workflows`, `sample` or `web/dist`: in the package if installed from a wheel, else the checkout."""
    packed = _PACKAGE / "_assets"
    return (packed if packed.is_dir() else _PACKAGE.parent.parent) / name
