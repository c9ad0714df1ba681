"""The copies of a project's instruction files that a conversation has logged, and which copy each run has."""

from handrail.base.events import Event, Fact, Notice
from handrail.base.values import Value
from handrail.run.events import RunStarted


class InstructionFile(Value):
    path: str
    """Relative to the workspace, such as `../../AGENTS.md`."""
    text: str


class InstructionsRead(Fact):
    """The instruction files differ from the last copy in the log. The outermost comes first."""

    TYPE = "instructions_read"
    files: tuple[InstructionFile, ...] = ()


class InstructionLog:
    def __init__(self) -> None:
        self.latest: tuple[InstructionFile, ...] = ()
        self.at_start: dict[str, tuple[InstructionFile, ...]] = {}
        """The copy that each run started with, by its `first_id`, so that its revisions keep the same."""
        self.notices: set[str] = set()
        """What the user has been told, so that nothing about the files is said twice."""

    def apply(self, event: Event) -> None:
        match event.fact:
            case InstructionsRead(files=files):
                self.latest = files
            case RunStarted(run_id=run_id, parent=None):
                self.at_start[run_id] = self.latest
            case Notice(text=text):
                self.notices.add(text)
