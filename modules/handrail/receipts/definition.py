"""The workflow that a verifier names, and those that it calls, with their hashes."""

import os
from pathlib import Path

from handrail.authoring.library import Library
from handrail.workflow.files import Source
from handrail.workflow.folder import hash_of, read_files
from handrail.workflow.parser import Loaded


class Definition:
    def __init__(self, home: Path, workspace: Path, name: str) -> None:
        self.library = Library(home, workspace)
        own = self.library.find(name)
        self.every: dict[str, Loaded] = {"": own}
        """By the name that it is called by, which is empty for the one that was named."""
        for loaded in (pending := [own]):
            for stage in loaded.require().stages:
                if (called := stage.called_workflow) and called not in self.every:
                    self.every[called] = own if called == own.name else self.library.get(called).loaded
                    pending.append(self.every[called])
        self.calls = {called: hash_of(read_files(Source.at(it.path))) for called, it in self.every.items()}
        self.hash = self.calls.pop("")
        is_built_in = own.path.is_relative_to(self.library.folders["built-in"])
        self.label = f"the built-in {own.name}" if is_built_in else os.path.relpath(own.path)
