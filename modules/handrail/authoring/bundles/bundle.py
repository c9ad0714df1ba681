"""The `.flow.zip` format: `manifest.json`, the folder under `workflow/`, and library agents as `agents/NAME[@3].md`.

The manifest holds only what zipping again can lose: which files are executable, and how their names are spelt.
"""

import io
import json
import re
import stat
import unicodedata
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from handrail.authoring.agent_library import AGENT_NAME, AgentLibrary
from handrail.authoring.agents.assignment import library_agents
from handrail.authoring.bundles.archive import (
    Archive,
    BadBundleError,
    check_distinct,
    is_litter,
    path_fault,
    spelt,
    too_many,
)
from handrail.authoring.sharing import shared_files
from handrail.base.errors import UsageError
from handrail.base.values import Value, explain
from handrail.workflow.files import FILE_NAME, MAX_ENTRIES, MAX_FOLDER_BYTES, MAX_TEXT_BYTES
from handrail.workflow.folder import File, Files
from handrail.workflow.hints import code
from handrail.workflow.parser import Loaded

SUFFIX = ".flow.zip"
FORMAT = 1

_MANIFEST, _WORKFLOW, _AGENTS = "manifest.json", "workflow/", "agents/"
_AGENT_FILE = re.compile(rf"{_AGENTS}({AGENT_NAME.pattern}(?:@[1-9][0-9]{{0,8}})?)\.md")
_MAX_AGENTS_BYTES = 4 * MAX_TEXT_BYTES
_MAX_MANIFEST_BYTES = 4 * MAX_TEXT_BYTES


class Manifest(Value):
    format: int
    files: list[str] = []
    """The paths of the files in the archive."""
    executable: list[str] = []


@dataclass(frozen=True)
class Bundle:
    files: Files
    agents: dict[str, bytes]
    """Each agent's file, by the name that the stages use: `name` or `name@3`."""
    strays: tuple[str, ...] = ()
    """Entries that are no part of the format."""
    left_out: tuple[str, ...] = ()
    """What an export kept back of the folder."""


def bundle_of(loaded: Loaded, library: AgentLibrary) -> Bundle:
    """Files that may hold secrets are left out, and so is an agent that the library lacks."""
    agents = {}
    for reference in library_agents(loaded.require()):
        if version := library.use(reference):
            name, pinned, _ = reference.partition("@")
            path = library.folder / ".versions" / name / f"{version.number}.md" if pinned else library.file(name)
            agents[reference] = path.read_bytes()
    shared = shared_files(loaded)
    files = {path: file for path, file in shared.files.items() if not is_litter(path)}
    return Bundle(files, agents, left_out=shared.left_out)


def pack(bundle: Bundle) -> bytes:
    """The same bundle gives the same bytes. One that could not be imported is refused here."""
    entries = {_WORKFLOW + path: file for path, file in sorted(bundle.files.items())}
    entries |= {f"{_AGENTS}{name}.md": File(text) for name, text in sorted(bundle.agents.items())}
    for path in entries:
        if fault := path_fault(path):
            raise UsageError(f"{spelt(path.removeprefix(_WORKFLOW))} {fault}. Rename it.")
    manifest = Manifest(
        format=FORMAT, files=list(entries), executable=[it for it in entries if entries[it].is_executable]
    )
    entries = {_MANIFEST: File(manifest.model_dump_json(indent=2).encode() + b"\n"), **entries}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, file in entries.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | (0o755 if file.is_executable else 0o644)) << 16
            archive.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    unpack(buffer.getvalue())
    return buffer.getvalue()


def unpack(data: bytes) -> Bundle:
    archive = Archive(data)
    root = _root(archive.entries)
    manifest = _manifest(archive.read(root + _MANIFEST, _MAX_MANIFEST_BYTES, "The bundle's manifest is too large."))
    spelling, executable = _spellings(manifest.files), set(manifest.executable)
    paths = {entry: entry.removeprefix(root) for entry in archive.entries if entry.startswith(root)}
    paths = {entry: spelling.get(_composed(path), path) for entry, path in paths.items()}
    check_distinct(paths.values())
    own = {entry: path.removeprefix(_WORKFLOW) for entry, path in paths.items() if path.startswith(_WORKFLOW)}
    if len({*own.values(), *(str(above) for path in own.values() for above in Path(path).parents[:-1])}) > MAX_ENTRIES:
        raise too_many()
    if FILE_NAME not in own.values():
        raise BadBundleError(f"The bundle has no {code(_WORKFLOW + FILE_NAME)}. Export it again.")
    named = {entry: found[1] for entry, path in paths.items() if (found := _AGENT_FILE.fullmatch(path))}
    files = _read(archive, own, MAX_FOLDER_BYTES, "The bundle unpacks to more than 20 MB, which is a workflow's limit.")
    return Bundle(
        {path: File(content, _WORKFLOW + path in executable) for path, content in sorted(files.items())},
        _read(archive, named, _MAX_AGENTS_BYTES, "The bundle's agents unpack to more than 4 MB."),
        tuple(sorted(archive.entries.keys() - own.keys() - named.keys() - {root + _MANIFEST})),
    )


def _read(archive: Archive, names: dict[str, str], room: int, too_large: str) -> dict[str, bytes]:
    contents = {}
    for entry, name in names.items():
        contents[name] = archive.read(entry, room, too_large)
        room -= len(contents[name])
    return contents


def _root(paths: Iterable[str]) -> str:
    """Zipping the unpacked folder wraps everything in it."""
    roots = [path.removesuffix(_MANIFEST) for path in paths if path.rpartition("/")[2] == _MANIFEST]
    if not roots:
        raise BadBundleError(f"This zip file is not a bundle: it has no {_MANIFEST}. Make one with `handrail export`.")
    root = min(roots, key=len)
    if not all(other.startswith(root) for other in roots):
        raise BadBundleError("This zip file holds several bundles. Zip and import each by itself.")
    return root


def _manifest(content: bytes) -> Manifest:
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        raise BadBundleError(f"The bundle's {_MANIFEST} is not JSON. Export it again.") from None
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise BadBundleError(f"The {_MANIFEST} has no `format` number, so this is not a bundle of Handrail's.")
    if version > FORMAT:
        raise BadBundleError(
            f"The bundle is in format {code(version)}, and this version reads {FORMAT}. Upgrade Handrail."
        )
    try:
        return Manifest.model_validate({key: data[key] for key in Manifest.model_fields if key in data})
    except ValidationError as error:
        raise BadBundleError(f"The bundle's {_MANIFEST} is wrong: {explain(error)[:300]}.") from None


def _spellings(listed: list[str]) -> dict[str, str]:
    """Each name by its composed form, since macOS stores an accented letter as two characters."""
    return {_composed(path): path for path in listed[: 2 * MAX_ENTRIES] if not path.isascii() and _is_plain(path)}


def _is_plain(path: str) -> bool:
    return not (path_fault(path) or is_litter(path) or {"", "."} & set(path.split("/")))


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)
