"""How the rules say no."""

from handrail.base.errors import ConflictError
from handrail.run.inputs import VisitInput
from handrail.run.state import Visit


class Refusal(ConflictError):
    """The rules don't allow it. The message suits a model as well as a person."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def wrong_phase(visit: Visit, given: VisitInput, detail: str = "") -> Refusal:
    """Names both the input and the phase that it does not fit."""
    problem = f"Stage {visit.stage.id} can't take {given.what}: it is {visit.phase.name}"
    return Refusal("wrong_phase", f"{problem}, and {detail}." if detail else f"{problem}.")
