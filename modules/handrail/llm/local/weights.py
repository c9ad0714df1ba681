"""From the NAME in `local:NAME` to a GGUF file on disk.

A hub model is put together in `partial/` under a lock, and renamed to `ready/` when it is whole.
Once that is there, the network is not used.
"""

import contextlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from handrail.base.errors import ModelError
from handrail.base.text import one_line
from handrail.llm.local import TRIAL_MODEL
from handrail.llm.model import LoadProgress

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?")
_PART = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
_PREFERRED = ("q4_k_m", "q8_0")
_DESCRIPTIONS = ["config.json", "tokenizer.json", "tokenizer_config.json"]
_TENSORS = "model.safetensors"


class Weights:
    def __init__(self, name: str, report: Callable[[LoadProgress], None]) -> None:
        self.title = f"{name}, a small trial model" if name == TRIAL_MODEL else name
        self._name = name
        self._report = report
        self._partial: Path | None = None

    def is_here(self) -> bool:
        """Whether `fetch` would download nothing."""
        hub_name = _HUB_NAME.fullmatch(self._name)
        if hub_name is None or Path(self._name).expanduser().is_file():
            return True
        return any(_cache(hub_name[1], (hub_name[2] or "").lower()).glob("ready/*.gguf"))

    def fetch(self) -> Path:
        try:
            path = Path(self._name).expanduser()
            if path.is_file():
                return path
            hub_name = _HUB_NAME.fullmatch(self._name)
            if hub_name is None or (not hub_name[2] and path.suffix.lower() == ".gguf"):
                raise ModelError(
                    f"There is no file {path.absolute()}: after `local:`, give the path of a GGUF file, "
                    "or a Hugging Face name as OWNER/REPOSITORY or OWNER/REPOSITORY:QUANTISATION."
                )
            return self._from_hub(hub_name[1], (hub_name[2] or "").lower())
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(
                f"Can't prepare {self._name} ({one_line(str(error), 200)}): check the disk and the network, and retry."
            ) from error

    def drop_unfinished(self) -> None:
        """Delete half-downloaded files, which the hub's client does not resume. Whole ones stay for the next try."""
        if partial := self._partial:
            for path in [*partial.rglob("*.incomplete"), *partial.glob("*.converting")]:
                path.unlink(missing_ok=True)

    def _from_hub(self, repository: str, wanted: str) -> Path:
        from huggingface_hub.utils import WeakFileLock  # type: ignore[attr-defined]

        folder = _cache(repository, wanted)
        ready, partial = folder / "ready", folder / "partial"
        if not any(ready.glob("*.gguf")):
            self._report(LoadProgress(f"Looking for {self.title}."))
            with WeakFileLock(folder / "lock"):
                if not any(ready.glob("*.gguf")):
                    self._assemble(repository, wanted, partial, ready)
        return min(ready.glob("*.gguf"))

    def _assemble(self, repository: str, wanted: str, partial: Path, ready: Path) -> None:
        self._partial = partial
        try:
            self.drop_unfinished()
            files = self._obtain(repository, wanted, partial)
            whole = partial / "whole"
            shutil.rmtree(whole, ignore_errors=True)
            whole.mkdir()
            for path in files:
                path.replace(whole / path.name)
            whole.replace(ready)
            shutil.rmtree(partial)
        finally:
            self.drop_unfinished()
            self._partial = None

    def _obtain(self, repository: str, wanted: str, partial: Path) -> list[Path]:
        from handrail.llm.local.hub import Repository

        source = own = Repository(repository, partial, self._report)
        if not _models_in(own.files):
            # Makers who publish GGUF files mostly do so next door.
            with contextlib.suppress(ModelError):
                source = Repository(f"{repository}-GGUF", partial, self._report)
        if models := _models_in(source.files):
            names = _choose(models, wanted, source.name)
            self._announce(source.size(names), source.name, partial)
            return [source.download(name) for name in names]
        if wanted not in ("", "q8_0") or not {*_DESCRIPTIONS, _TENSORS} <= set(own.files):
            raise ModelError(f"{repository} has no such GGUF file: name a repository that has one, or a file.")

        from handrail.llm.local.convert import GgufConversion

        conversion = GgufConversion(repository, *map(own.find_or_download, _DESCRIPTIONS))
        if own.find(_TENSORS) is None:
            self._announce(own.size([_TENSORS]), repository, partial)
        converted = partial / "model.converting"
        converted.parent.mkdir(exist_ok=True)
        conversion.write(own.find_or_download(_TENSORS), converted, self._report)
        return [converted.replace(partial / "model-q8_0.gguf")]

    def _announce(self, size: int, repository: str, partial: Path) -> None:
        amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
        text = f"Downloading {amount} from {repository} on Hugging Face, once, into {partial.parent}."
        if self._name == TRIAL_MODEL:
            text += (
                " This is a trial model: it needs no key, but it is slow and makes many mistakes."
                " For real work, set ANTHROPIC_API_KEY, OPENAI_API_KEY or HANDRAIL_MODEL."
            )
        self._report(LoadProgress(text))


def _cache(repository: str, wanted: str) -> Path:
    from huggingface_hub import cached_assets_path

    return cached_assets_path("handrail", repository, wanted or "default")


def _models_in(files: list[str]) -> list[str]:
    return sorted(name for name in files if name.endswith(".gguf") and "mmproj" not in name.lower())


def _choose(models: list[str], wanted: str, repository: str) -> list[str]:
    """The files of the wanted quantisation, or of a preferred one. A large model comes in numbered parts."""
    stems = sorted({_PART.sub(".gguf", name) for name in models}, key=len)
    if len(stems) == 1 and not wanted:
        return models
    for word in [wanted] if wanted else _PREFERRED:
        pattern = rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9_])"
        if stem := next((stem for stem in stems if re.search(pattern, stem.lower())), None):
            return [name for name in models if _PART.sub(".gguf", name) == stem]
    listed = one_line(", ".join(Path(stem).name for stem in stems), 400)
    raise ModelError(f"Choose one of the files in {repository}, as local:{repository}:FILE. It has {listed}.")
