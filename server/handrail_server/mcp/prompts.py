"""Workflows as prompts, which hosts show in their slash menus."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcp import types

from handrail.authoring.library import Library

_TASK = "task"


@dataclass(frozen=True)
class Start:
    """What the user chose."""

    name: str
    task: str
    inputs: dict[str, str]

    @property
    def account(self) -> str:
        """It quotes the task, since a host that splits arguments at spaces may have cut it short."""
        task = f"My task, as it arrived: {self.task}\nIf that looks cut short, ask me for the rest."
        return f"I chose the workflow {self.name}. {task if self.task else ''}".strip()


def prompts_of(library: Library) -> list[types.Prompt]:
    """Hosts fill arguments by position, so those that must be given come first."""
    prompts = []
    for entry in library.entries():
        if workflow := entry.loaded.workflow:
            inputs = [
                types.PromptArgument(name=name, description=field.description or field.type, required=field.required)
                for name, field in workflow.inputs.items()
            ]
            task = types.PromptArgument(name=_TASK, description="What you want done", required=False)
            arguments = inputs if _TASK in workflow.inputs else [task, *inputs]
            arguments.sort(key=lambda argument: not argument.required)
            prompts.append(types.Prompt(name=entry.name, description=entry.description, arguments=arguments))
    return prompts


def start_of(library: Library, name: str, arguments: Mapping[str, str]) -> Start:
    """Hosts send a field that was left blank as empty text. An input called `task` is the task as well."""
    declared = library.get(name).loaded.require().inputs
    inputs = {key: value for key, value in arguments.items() if value and (key != _TASK or key in declared)}
    is_secret = _TASK in declared and declared[_TASK].secret
    return Start(name, "" if is_secret else arguments.get(_TASK, ""), inputs)
