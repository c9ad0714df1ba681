"""What the checks of a whole workflow need to know of a stage. Even a stage with errors has an outline."""

from dataclasses import dataclass, field
from typing import Any

from handrail.workflow.edges import Edge, edges_in
from handrail.workflow.key_paths import expressions_in
from handrail.workflow.kinds import AnyStage
from handrail.workflow.problems import Place


@dataclass(frozen=True)
class Outline:
    place: Place
    id: str
    model: type[AnyStage] | None = None
    """The model of its kind. None if the kind is not known."""
    stage: AnyStage | None = None
    """None if it has errors."""
    data: dict[str, Any] = field(default_factory=dict)
    """Its keys as they were written, less those that belong to other kinds."""
    edges: tuple[Edge, ...] = ()
    has_unknown_exits: bool = False

    def is_a(self, model: type[AnyStage]) -> bool:
        return self.model is not None and issubclass(self.model, model)

    @property
    def has_gates(self) -> bool:
        return self.stage is None or bool(self.stage.gates)

    @property
    def is_last(self) -> bool:
        """Whether its track ends when it succeeds."""
        return not any(edge.role in ("next", "case") for edge in self.edges)

    @property
    def ends_workflow(self) -> bool:
        """Whether it is of a kind that can lead nowhere, and so ends every track."""
        return self.model is not None and not self.model.takes_next and self.is_last

    @property
    def variables(self) -> list[str]:
        """The variables that it sets."""
        written = self.data.get("vars")
        return list(written) if isinstance(written, dict) else []

    @property
    def called_workflow(self) -> str | None:
        name = self.stage.called_workflow if self.stage else self.data.get("workflow")
        return str(name) if isinstance(name, str) and name.strip() else None

    def expressions(self) -> list[tuple[Place, str]]:
        """Each of its expressions, with its place within the stage."""
        return expressions_in(self.model, self.data) if self.model else []


def outline_of(model: type[AnyStage], data: dict[str, Any], stage: AnyStage | None, place: Place) -> Outline:
    edges = list(edges_in(model, data))
    return Outline(place, str(data["id"]), model, stage, data, tuple(filter(None, edges)), not all(edges))
