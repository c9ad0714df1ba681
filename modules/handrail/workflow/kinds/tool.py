"""The `tool` kind of stage."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field

from handrail.workflow.hints import code
from handrail.workflow.kinds.base import NOT_A_TEMPLATE, TEMPLATE, WHO, Data, EffectStage, Faults, Look
from handrail.workflow.parts import from_key
from handrail.workflow.terms import ToolPattern

_EXPRESSION = re.compile(r"input\.task|steps\.\S+\.output\.\S+")
"""It does not match every `input.NAME`, which is as likely to be a file's name."""


class ToolStage(EffectStage):
    """One call to a built-in or MCP tool."""

    look = Look(
        "Tool",
        "Calls one tool",
        icon="M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
        start={"tool": ""},
        gist=("tool",),
    )
    effect: ClassVar = from_key("tool")
    called_tool: ClassVar = from_key("tool")
    fixed_arguments: ClassVar = from_key("args")

    kind: Literal["tool"] = Field(description=WHO)
    tool: ToolPattern = Field(description="The tool's name")
    args: Data = Field({}, description="Fixed arguments. The `with` values are added to them")

    def errors(self) -> Faults:
        yield from super().errors()
        if self.tool == "run_command":
            yield ("tool",), "`run_command` would turn values into shell text. Use `kind: command` with `run`."
        elif re.search(r"[*?\[]", self.tool):
            yield ("tool",), "`tool` is a glob. Write the name of one tool."

    def warnings(self) -> Faults:
        yield from super().warnings()
        for name, value in self.args.items():
            if isinstance(value, str) and (TEMPLATE.search(value) or _EXPRESSION.fullmatch(value)):
                yield ("args", name), f"`args` {NOT_A_TEMPLATE}."
            if name in self.with_:
                yield ("args", name), f"`with` has {code(name)} too, and wins. Remove one of them."

    @property
    def purpose(self) -> str:
        return f"Call {self.tool}."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        arguments = json.dumps(self.args, ensure_ascii=False)
        yield f"Call the tool `{self.tool}` with `{arguments}`{' and the data' * bool(self.with_)}."
