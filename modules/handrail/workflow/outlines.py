"""What the checks of a whole workflow need to know of a stage. Even a stage with errors has an outline."""

from dataclasses import dataclass, field
from typing import Any

from handrail.workflow.edges import Edge, edges_in, expressions_in
from handrail.workflow.kinds import AnyStage
from handrail.workflow.parts import KeyProperty, as_list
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
        return self.model is not None and self.model.ends_workflow

    @property
    def variables(self) -> list[str]:
        """The variables that it sets."""
        return list(written) if isinstance(written := self._written("assignments"), dict) else []

    @property
    def source_stages(self) -> list[str]:
        written = as_list(self._written("source_stages"))
        return [str(it) for it in written if isinstance(it, str)] if isinstance(written, list | tuple) else []

    @property
    def called_workflow(self) -> str | None:
        return str(name) if isinstance(name := self._written("called_workflow"), str) and name.strip() else None

    def _written(self, question: str) -> object:
        """That property of its stage. If the stage has errors, it is what is written under the property's key."""
        if self.stage:
            return getattr(self.stage, question)
        return (
            self.data.get(found.key) if isinstance(found := getattr(self.model, question, None), KeyProperty) else None
        )

    def expressions(self) -> list[tuple[Place, str]]:
        """Each of its expressions, with its place within the stage."""
        return expressions_in(self.model, self.data) if self.model else []


def outline_of(model: type[AnyStage], data: dict[str, Any], stage: AnyStage | None, place: Place) -> Outline:
    edges = list(edges_in(model, data))
    return Outline(place, str(data["id"]), model, stage, data, tuple(filter(None, edges)), not all(edges))
