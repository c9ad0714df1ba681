"""What must hold for any bytes at all. A target is given them and an empty folder, and says whether they were accepted.

Only a `HandrailError` is a refusal: anything else that is raised is a fault.
"""

import io
import json
import warnings
import zipfile
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from handrail.authoring.agent_editing import with_agent, written_agent
from handrail.authoring.bundles.bundle import pack, unpack
from handrail.authoring.bundles.importing import preview_bundle
from handrail.authoring.editor.form_data import as_read, written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.importers import formats
from handrail.authoring.importers.skill import write_skill
from handrail.authoring.library import Library
from handrail.base.errors import HandrailError, StoreError
from handrail.insight.evals.case import read_case
from handrail.workflow import expressions
from handrail.workflow.agent_rules import parse_agent, read_agent
from handrail.workflow.parser import load_workflow
from tests.fuzz import seeds

_DATA = {"n": 3, "x": 1e308, "big": 10**400, "text": "héllo", "ok": True, "no": None, "list": [1, "a", [2], {"k": 1}]}
_SCOPE = {**_DATA, "input": _DATA, "vars": _DATA, "item": [1, 2], "steps": {"a": {"status": "done", "output": _DATA}}}


def _saved(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def _check_problems(problems, data, is_valid):
    assert is_valid == all(problem.level != "error" for problem in problems)
    for problem in problems:
        assert problem.line >= 1 and 0 < len(problem.message) < 2000 + len(data), problem
        problem.model_dump_json()


def workflow(data, folder):
    """A valid one can be logged, is not changed by being opened in the editor, and means the same when written anew."""
    loaded = load_workflow(_saved(folder / "job.md", data))
    _check_problems(loaded.problems, data, loaded.workflow is not None)
    text = data.decode(errors="replace")
    json.dumps(form := written_form(text), allow_nan=False, ensure_ascii=False).encode()
    if loaded.workflow is None:
        return False
    stored = loaded.workflow.model_dump_json(by_alias=True)
    assert type(loaded.workflow).model_validate_json(stored).model_dump_json(by_alias=True) == stored
    assert rewrite(text, form) == text
    again = load_workflow(_saved(folder / "job.md", rewrite("", form).encode()))
    assert again.workflow == loaded.workflow, again.problems
    return True


def expression(data, _):
    """What is parsed gives plain data or a refusal, and each thing that it reads can be spelled and read again."""
    source = data.decode(errors="replace")
    for reference in expressions.references(source):
        if len(spelled := expressions.spelled(reference)) <= expressions.MAX_LENGTH:
            assert expressions.references(spelled) == [reference]
    json.dumps(expressions.evaluate(source, _SCOPE), allow_nan=False)
    return True


def agent(data, folder):
    """An edit to a valid one changes what was edited and nothing else."""
    spec, _, problems = read_agent(_saved(folder / "agent.md", data))
    _check_problems(problems, data, spec is not None)
    form = written_agent(text := data.decode(errors="replace"))
    if spec is None or form is None:
        return False
    assert with_agent(text, form) == text
    edited = with_agent(text, {**form, "instructions": "Be brief."})
    assert parse_agent(as_read(edited))[0] == spec.model_copy(update={"instructions": "Be brief."})
    assert edited.startswith("\ufeff") == text.startswith("\ufeff")
    return True


@cache
def _hello():
    return load_workflow(seeds.ROOT / "workflows/hello").require()


def case(data, folder):
    read_case(_saved(folder / "case.yaml", data), _hello(), set()).model_dump_json()
    return True


def _imported(path):
    draft = formats.read(path)
    _check_problems(draft.notes, path.read_bytes(), True)
    return draft.load()


def procedure(data, folder):
    """Whatever is converted makes a valid workflow."""
    loaded = _imported(_saved(folder / "job" / "SKILL.md", data))
    assert loaded.workflow, loaded.problems
    return True


def agentflow(data, folder):
    return _imported(_saved(folder / "job.json", data)).workflow is not None


def skill(data, folder):
    """A workflow can be imported under another name, and comes back from its export as a skill unchanged."""
    loaded = load_workflow(path := _saved(folder / "job" / "WORKFLOW.md", data))
    original = loaded.require()
    assert formats.read(path, "other").load().workflow == original.model_copy(update={"name": "other"})
    assert formats.read(write_skill(loaded, folder / "exported").parent).load().workflow == original
    return True


def archive(data, folder):
    """What is read can be packed and read again, and looking at it stores nothing."""
    bundle = unpack(data)
    again = unpack(pack(bundle))
    assert (again.files, again.agents) == (bundle.files, bundle.agents)
    preview_bundle(bundle, Library(folder / "home", folder / "workspace"), "other").model_dump_json()
    assert not any(folder.iterdir())
    return True


def members(data, folder):
    """The same for a sound zip file with any names and contents, which the checksums keep `archive` from reaching."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped, warnings.catch_warnings(action="ignore"):
        for member in data.split(seeds.MEMBER)[1:]:
            name, _, content = member.partition(b"\n")
            zipped.writestr(zipfile.ZipInfo(name.decode(errors="replace")), content)
    return archive(buffer.getvalue(), folder)


class Target(NamedTuple):
    check: Callable
    seeds: Callable
    is_text: bool = True

    def accepts(self, data, folder):
        try:
            return self.check(data, folder)
        except StoreError:
            raise
        except HandrailError as error:
            assert str(error).strip().encode()
            return False


TARGETS = {
    "workflow": Target(workflow, seeds.workflows),
    "expression": Target(expression, seeds.expressions),
    "agent": Target(agent, seeds.agents),
    "case": Target(case, seeds.cases),
    "procedure": Target(procedure, seeds.procedures),
    "agentflow": Target(agentflow, seeds.agentflows),
    "skill": Target(skill, seeds.workflows),
    "archive": Target(archive, seeds.archives, is_text=False),
    "members": Target(members, seeds.members),
}
