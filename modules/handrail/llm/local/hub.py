"""One repository on Hugging Face, through the hub's own client, with plain errors and progress."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError

from handrail.base.errors import ModelError
from handrail.base.text import one_line
from handrail.llm.model import LoadProgress

_WORTH_A_BAR = 5_000_000


class Repository:
    def __init__(self, name: str, folder: Path, report: Callable[[LoadProgress], None]) -> None:
        self.name = name
        self._folder = folder
        self._report = report
        with self._plain_errors():
            self.files = [file.rfilename for file in huggingface_hub.model_info(name, timeout=30).siblings or ()]

    def size(self, files: list[str]) -> int:
        with self._plain_errors():
            urls = [huggingface_hub.hf_hub_url(self.name, file) for file in files]
            return sum(huggingface_hub.get_hf_file_metadata(url).size or 0 for url in urls)

    def find(self, file: str) -> Path | None:
        """A copy that an earlier try, or another program, has downloaded."""
        if (self._folder / file).is_file():
            return self._folder / file
        cached = huggingface_hub.try_to_load_from_cache(self.name, file)
        return Path(cached) if isinstance(cached, str) else None

    def find_or_download(self, file: str) -> Path:
        return self.find(file) or self.download(file)

    def download(self, file: str) -> Path:
        bar = _reporting_bar(f"Downloading {file}", self._report)
        with self._plain_errors():
            return Path(huggingface_hub.hf_hub_download(self.name, file, local_dir=self._folder, tqdm_class=bar))

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except HfHubHTTPError as error:
            status = error.response.status_code
            advice = "check the name, and HF_TOKEN if it is gated" if status in (401, 403, 404) else "try again later"
            raise ModelError(f"Hugging Face answered HTTP {status} for {self.name}: {advice}.") from error
        except Exception as error:  # The client lets the errors of its HTTP and Xet libraries through.
            raise ModelError(
                f"Can't download {self.name} ({one_line(str(error), 160)}): check the network and the disk, and retry."
            ) from error


def _reporting_bar(label: str, report: Callable[[LoadProgress], None]) -> Any:
    class Bar(huggingface_hub.utils.tqdm):  # type: ignore[misc,name-defined]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": False, "mininterval": 0.2})

        def display(self, *_: object, **__: object) -> None:
            if self.total and self.total >= _WORTH_A_BAR:
                report(LoadProgress(label, int(self.n), int(self.total)))

        def update_transfer(self, _: int) -> None:
            """With this method, a Xet download does not open a second bar for its network bytes."""

        def set_transfer_postfix_str(self, *_: object, **__: object) -> None: ...

    return Bar
