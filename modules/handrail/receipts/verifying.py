"""`handrail verify`: what a receipt proves of the files here. It needs no data folder, and writes nothing."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from handrail.base.errors import UsageError
from handrail.base.folders import data_folder
from handrail.base.text import counted, first_few, one_line
from handrail.receipts.checkout import Checkout
from handrail.receipts.comparing import Difference, differences
from handrail.receipts.envelope import Envelope, NoReceipt
from handrail.receipts.keys import key_id, read_keys, stored_key
from handrail.receipts.statement import Statement, read_receipt

if TYPE_CHECKING:
    from handrail.receipts.definition import Definition

_MOST_NAMED = 50
_HOW = {
    "changed": "changed",
    "added": "added",
    "deleted": "deleted",
    "mode": "executable bit changed",
    "submodule": "submodule at another commit, or not checked out",
}


class Finding(NamedTuple):
    about: str
    """`signature`, `run`, `files`, `workflow`, `rerun`, `tests` or `check`."""
    ok: bool | None
    """None for something that a reader should know, and that decides nothing."""
    text: str
    """One line."""
    details: tuple[str, ...] = ()


class Verification:
    def __init__(self, file: Path, workspace: Path, keys: Sequence[Path], *, rerun: bool = False) -> None:
        """Raises `UsageError` if the file is no receipt, or a key can't be read."""
        self.findings: list[Finding] = []
        self.differences: list[Difference] = []
        self.signer: str | None = None
        """The id of the trusted key that signed it."""
        self.definition: Definition | None = None
        self._home = data_folder()
        try:
            envelope, self.statement = read_receipt(file)
            self._check_signature(envelope, keys, is_needed=bool(keys) or not rerun)
            self._check_run(self.statement)
            self.checkout = Checkout(workspace, reads_all=rerun, skipped=self._home)
            self._check_files(self.statement, [file, *keys])
        except NoReceipt as error:
            raise UsageError(f"{one_line(str(file), 300)} is no receipt: {error}.") from None

    @property
    def ok(self) -> bool:
        return all(it.ok is not False for it in self.findings)

    def add(self, about: str, ok: bool | None, text: str, details: Sequence[str] = ()) -> None:
        """A receipt's text can't begin a line of its own, where it could pass for a finding or a command to CI."""
        self.findings.append(Finding(about, ok, one_line(text, 1000), tuple(one_line(it, 500) for it in details)))

    def require_workflow(self, name: str, library: Path | None = None) -> None:
        """`library` is the checkout to look it up in. Raises `UsageError` if there is no such workflow."""
        from handrail.receipts.definition import Definition

        it = self.statement
        self.definition = wanted = Definition(self._home, library or self.checkout.workspace, name)
        if it.hash != wanted.hash:
            ran = f"{it.workflow} at {it.hash[:12]}"
            self.add("workflow", False, f"It followed {ran}, and {wanted.label} is at {wanted.hash[:12]}.")
        elif it.is_amended:
            self.add("workflow", False, f"It was amended on the way, so it did not follow {wanted.label} as written.")
        elif others := [called for called, digest in wanted.calls.items() if it.calls.get(called) != digest]:
            self.add("workflow", False, f"It called another definition of {first_few(others, 5)}.")
        elif self.signer:
            self.add("workflow", True, f"It followed {wanted.label}, at {wanted.hash[:12]}.")

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "signer": self.signer,
            "run_id": self.statement.run_id,
            "workflow": self.statement.workflow,
            "findings": [it._asdict() for it in self.findings],
            "differences": [it._asdict() for it in self.differences],
        }

    def _check_signature(self, envelope: Envelope, files: Sequence[Path], *, is_needed: bool) -> None:
        keys = [key for file in files for key in read_keys(file)]
        if not files and (own := stored_key(self._home)):
            keys = [own.public_key()]
        whose = "a key that you gave" if files else "this data folder's key"
        if signer := envelope.signer(keys):
            self.signer = key_id(signer)
            self.add("signature", True, f"It was signed by {whose}, {self.signer[:16]}.")
        elif any(key_id(it) in envelope.key_ids for it in keys):
            self.add("signature", False, f"It names {whose}, but has been changed since it was signed.")
        elif not is_needed:
            self.add("signature", None, "No key of yours signed it, so only the steps that ran again are vouched for.")
        elif not envelope.signatures:
            self.add("signature", False, "It is not signed.")
        elif files:
            self.add("signature", False, "None of the keys that you gave signed it.")
        else:
            self.add("signature", False, "No key of yours signed it. Give the signer's public key with --key.")

    def _check_run(self, it: Statement) -> None:
        run = f"Run {one_line(it.run_id, 40)} of {one_line(it.workflow, 80)}"
        if it.state != "done":
            self.add("run", False, f"{run} was not done: its state is {it.state}.")
        elif it.overrides:
            self.add("run", False, f"{run} was done only with a gate passed by hand: {first_few(it.overrides, 5)}.")
        elif self.signer:
            self.add("run", True, f"{run} was done, with no override.")
        if self.signer and it.test_command:
            self.add("run", None, f"Its tests were run with: {it.test_command}")
        for waiver in it.waivers if self.signer else ():
            self.add("run", None, f"{waiver.by} waived a change to {first_few(waiver.files, 5)}.", waiver.tests[:20])
        if self.signer and it.files and (earlier := it.files.uncommitted_at_start):
            self.add("run", None, f"It began with changes that were not committed: {first_few(earlier, 5)}.")

    def _check_files(self, it: Statement, given: list[Path]) -> None:
        """The files that the verifier has `given` are no difference, as long as git does not track them."""
        if it.files is None:
            self.add("files", False, it.why_no_files or "It names no files.")
            return
        checkout = self.checkout
        for file in given:
            own = os.fsencode(os.path.relpath(file.parent.resolve() / file.name, checkout.workspace))
            if own in checkout.untracked:
                checkout.files.pop(own, None)
        self.differences = found = differences(it.files, checkout)
        if not found:
            self.add("files", True if self.signer else None, "The files here are those that it ended on.")
            return
        text = f"The files here are not those that it ended on: {counted(len(found), 'difference')}."
        if it.folder != os.path.relpath(checkout.workspace, checkout.top) and it.folder != ".":
            text += f" The run worked in the repository's folder {it.folder}, so verify it there."
        self.add("files", False, text, [f"{_HOW[how]}: {path}" for path, how in found[:_MOST_NAMED]])
