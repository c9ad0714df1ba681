"""What fuzzing starts from: the project's own workflows, and the texts in its docs and tests."""

import ast
import io
import json
import re
import tempfile
import textwrap
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from handrail.authoring.agent_library import AgentLibrary
from handrail.authoring.bundles.bundle import pack
from handrail.authoring.exporting import bundle_of
from handrail.workflow.expressions import ExpressionError, parse
from handrail.workflow.parser import load_workflow
from tests.authoring.importers import test_agentflow as flows
from tests.support.rig import workflow_text

ROOT = Path(__file__).parents[2]
MEMBER = b"\n==== "
"""Starts each file of a bundle that is written as one text. The rest of that line is the file's path."""

_LONGEST = 12_000
_AGENT = "---\ntemplate: router\nlabels: {yes: It is., no: It is not.}\n---\nDecide.\n"


@cache
def _texts(*folders):
    """Every string in the tests of these folders, and every example in the docs."""
    assert all((ROOT / "tests" / folder).is_dir() for folder in folders), folders
    found = set()
    for path in (path for folder in folders for path in (ROOT / "tests" / folder).glob("test_*.py")):
        constants = (node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant))
        found |= {textwrap.dedent(value).strip("\n") for value in constants if isinstance(value, str)}
    for path in ROOT.glob("docs/*.md"):
        found |= set(re.findall(r"```(?:yaml|markdown)\n(.*?)```", path.read_text("utf-8"), re.S))
    return sorted(text for text in found if 0 < len(text) < _LONGEST)


def _encoded(texts):
    return [text.encode(errors="replace") for text in texts]


def _files(pattern):
    return [path.read_bytes() for path in sorted(ROOT.glob(pattern))]


def workflows():
    texts = _texts("workflow", "authoring")
    lists = [(found[1], text) for text in texts if (found := re.match(r"- \{?id: ([\w-]+)", text))]
    made = [f"---\nname: demo\ndescription: d\nentry: {entry}\nstages:\n{text}\n---\nBody.\n" for entry, text in lists]
    return _files("workflows/*/WORKFLOW.md") + _encoded([*made, *(it for it in texts if it.startswith("---\n"))])


def expressions():
    found = []
    for text in _texts("workflow", "authoring", "engine"):
        with suppress(ExpressionError):
            if re.search(r"[ |\[]", text) and parse(text):
                found.append(text)
    return _encoded(found)


def agents():
    return _encoded(
        [_AGENT, "Decide.\n", *(it for it in _texts("runtime", "http") if it[:4] == "---\n" and "stages" not in it)]
    )


def cases():
    return _files("workflows/*/evals/*.yaml")


def procedures():
    texts = [text for text in _texts("authoring/importers") if text.count("\n") > 1]
    return _files("workflows/*/references/[ch]*.md") + _encoded(texts)


def agentflows():
    """Every node that the importer's tests write out, each in a flow of its own, and their whole flows."""
    made = [value for value in vars(flows).values() if isinstance(value, str) and '"schema_version"' in value]
    for node in ast.walk(ast.parse(Path(flows.__file__).read_bytes())):
        if isinstance(node, ast.Dict):
            with suppress(NameError, TypeError):
                value = eval(ast.unparse(node), vars(flows))
                if "type" in value and "id" in value:
                    others = [flows.put("a"), flows.agent("b")]
                    edges = "start>{0} {0}>a {0}>b a>end b>end".format(value["id"])
                    made.append(flows.flow([value, *others], edges))
                    made.append(flows.flow([value], "start>{0} {0}>end".format(value["id"])))
    return _encoded(json.dumps(json.loads(text), indent=1) for text in made)


@cache
def archives():
    with tempfile.TemporaryDirectory() as scratch:
        library, own = AgentLibrary(Path(scratch)), Path(scratch, "own")
        for folder in (library.folder, own):
            folder.mkdir()
        library.file("judge").write_text(_AGENT)
        stages = [{"id": "a", "kind": "agent", "agent": "judge", "next": "b"}]
        stages += [{"id": "b", "kind": "agent", "agent": "judge@1"}]
        (own / "WORKFLOW.md").write_text(workflow_text(stages))
        (own / "résumé.txt").write_text("Notes.")
        folders = [own, ROOT / "workflows/hello", ROOT / "workflows/fix-bug"]
        packed = [pack(bundle_of(load_workflow(folder, library.peek), library)) for folder in folders]
    return packed + _files("tests/authoring/importers/bundles/*.zip")


def members():
    opened = (zipfile.ZipFile(io.BytesIO(data)) for data in archives())
    return [b"".join(MEMBER + name.encode() + b"\n" + it.read(name) for name in it.namelist()) for it in opened]
