"""The model that was chosen in the web client: `model.json` in the data folder, for its owner's eyes only."""

from pathlib import Path

from pydantic import Field, ValidationError

from handrail.base.errors import StoreError, UsageError
from handrail.base.files import replace_file
from handrail.base.values import Value, explain

_FILE = "model.json"


class SavedModel(Value):
    model: str
    """As `provider:name`."""
    base_url: str | None = None
    key: str = Field("", repr=False)
    context_tokens: int | None = Field(None, ge=2000)


def load_saved(home: Path) -> SavedModel | None:
    path = home / _FILE
    try:
        return SavedModel.model_validate_json(path.read_text("utf-8-sig")) if path.exists() else None
    except ValidationError as error:
        raise UsageError(f"{path} is wrong ({explain(error)}). Remove it, and choose the model again.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't read {path}: {error}.") from error


def save(home: Path, saved: SavedModel) -> None:
    try:
        replace_file(home / _FILE, saved.model_dump_json(indent=2) + "\n")
    except OSError as error:
        raise StoreError(f"Can't write {home / _FILE} ({error.strerror}).") from error
