"""Two kinds of stage that Handrail lacks, added to a copy of its source just as docs/architecture.md says to.

`pick` needs no I/O, so it is one file. `stamp` has an effect, so it is two. Each takes one line in the table.
"""

import shutil
from pathlib import Path

from tests.support.engine import engine

ROOT = Path(__file__).parents[2]

PICK = '''
from typing import Annotated, Literal

from pydantic import Field

from handrail.workflow.edges import Leads
from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds.base import Look
from handrail.workflow.kinds.steps import Done, RuleStage
from handrail.workflow.terms import Expression, StageId


class PickStage(RuleStage):
    """Takes the first item of a list."""

    look = Look("Picker", "Takes the first item of a list", gist=("among",))

    kind: Literal["pick"]
    among: Expression = Field(description="The list")
    if_empty: Annotated[StageId | None, Leads("aside", "nothing there")] = Field(None, description="For an empty list")

    @property
    def output_fields(self):
        return {"first": FieldSpec()}

    def step(self, visit):
        items = visit.evaluate({"items": self.among})["items"]
        yield Done(f"Picked {items[0]}.", {"first": items[0]}) if items else Done("None.", route=self.if_empty)
'''

STAMP = '''
from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import EffectStage, Look


class StampStage(EffectStage):
    """Adds a line to a ledger."""

    look = Look("Stamper", "Adds a line to a ledger", start={"ledger": ""}, gist=("ledger",))

    kind: Literal["stamp"]
    ledger: str = Field(description="The file that gets the line")

    @property
    def effect(self):
        return f"a stamp in {self.ledger}"

    def errors(self):
        yield from super().errors()
        if not self.ledger.isalpha():
            yield ("ledger",), "`ledger` must be a name of letters alone."
'''

STAMP_EFFECT = """
from handrail.kinds.effects import Once


async def do(context, stage):
    await Once(context, stage, Stamping(context, stage)).do()


class Stamping:
    repeatable = False

    def __init__(self, context, stage):
        self.what, self.arguments, self.file = stage.effect, context.visit.arguments, context.workspace / stage.ledger

    async def permit(self, arguments, call):
        pass

    async def run(self, arguments, call, key):
        with self.file.open("a") as ledger:
            ledger.write(f"{arguments['name']}\\n")
        return {"lines": len(self.file.read_text().splitlines())}
"""

FILES = {"workflow/kinds/pick.py": PICK, "workflow/kinds/stamp.py": STAMP, "kinds/stamp.py": STAMP_EFFECT}
TABLE_LINES = """\
from handrail.workflow.kinds.pick import PickStage as PickStage
from handrail.workflow.kinds.stamp import StampStage as StampStage
"""


def add_toy_kinds(rig, folder, monkeypatch):
    """From now on, the rig's commands run a copy of the package in `folder`, which has both kinds."""
    package = folder / "modules/handrail"
    shutil.copytree(ROOT / "modules/handrail", package)
    for name in ("prompts", "workflows", "web"):
        (folder / name).symlink_to(ROOT / name)
    for name, source in FILES.items():
        (package / name).write_text(source)
    table = package / "workflow/kinds/__init__.py"
    table.write_text(table.read_text().replace("# isort: on\n", f"{TABLE_LINES}# isort: on\n"))
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    rig.forks = False


def toy_workflow(rig, name="job", read="steps.choose.output.first", ledger="guests", **stamp):
    return rig.workflow(
        engine("pick", "choose", "mark", among="input.names", if_empty="nobody"),
        engine("stamp", "mark", ledger=ledger, with_={"name": read}, output={"lines": "integer"}, **stamp),
        engine("end", "nobody", status="failed"),
        name=name,
        inputs={"names": {"type": "list", "items": "string", "default": ["Ann", "Bo"]}},
    )
