"""Which workflows name each reusable agent. Broken workflows and drafts count, as they will want it again."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from handrail.authoring.editor.drafts import EditableWorkflow, unpublished
from handrail.authoring.editor.form_data import written_form
from handrail.authoring.library import Library
from handrail.workflow.files import Source, read_text
from handrail.workflow.problems import Unreadable


def agent_uses(library: Library) -> dict[str, list[str]]:
    entries, uses = library.entries(), defaultdict[str, set[str]](set)
    editables = [*(EditableWorkflow(library, entry.name, entry) for entry in entries), *unpublished(library)]
    places = {(entry.name, entry.path) for entry in entries} | {(it.name, it.working) for it in editables}
    for workflow, path in places:
        for agent in _agents_named_in(path):
            uses[agent].add(workflow)
    return {agent: sorted(uses[agent], key=str.casefold) for agent in sorted(uses)}


def _agents_named_in(path: Path) -> Iterator[str]:
    try:
        data = written_form(read_text(Source.at(path).file)) or {}
    except Unreadable:
        return
    stages, own = data.get("stages"), data.get("agents")
    for stage in stages if isinstance(stages, list) else ():
        name = stage.get("agent") if isinstance(stage, dict) else None
        if isinstance(name, str) and not (isinstance(own, dict) and name in own):
            yield name.partition("@")[0]
