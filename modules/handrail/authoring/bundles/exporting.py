"""What can be exported under a name, and what each export would lack, for a person to see before a download."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from handrail.authoring.bundles.bundle import bundle_of, pack
from handrail.authoring.editor.drafts import EditableWorkflow, open_workflow
from handrail.authoring.library import Library
from handrail.base.errors import HandrailError
from handrail.base.text import encodable
from handrail.base.values import Value
from handrail.workflow.parser import Loaded
from handrail.workflow.problems import InvalidWorkflowError

Side = Literal["draft", "published", "version"]


class ExportChoice(Value):
    side: Side
    version: int | None = Field(description="The number, for the side `version`")
    errors: list[str] = Field(description="Why it can't be exported; empty if it can")
    left_out: list[str] = Field(description="Files that may hold secrets, and `.git`")


def export_choices(library: Library, name: str) -> list[ExportChoice]:
    def choice(side: Side, load: Callable[[], Loaded], version: int | None = None) -> ExportChoice:
        errors, left_out = list[str](), list[str]()
        try:
            pack(bundle := bundle_of(load(), library.agents))
            left_out = list(map(encodable, bundle.left_out))
        except InvalidWorkflowError as error:
            errors = [problem.message for problem in error.problems if problem.level == "error"]
        except HandrailError as error:
            errors = [encodable(str(error))]
        return ExportChoice(side=side, version=version, errors=errors, left_out=left_out)

    entry = library.entry(name)
    shelf = EditableWorkflow(library, name, entry) if entry else open_workflow(library, name)
    choices = [choice("draft", shelf.load)] if shelf.has_draft else []
    if entry:
        choices.append(choice("published", lambda: entry.loaded))
        if all(it.errors for it in choices) and (versions := shelf.versions.all()):
            number = versions[0].number
            choices.append(choice("version", lambda: library.get(f"{name}@{number}").loaded, number))
    return choices
