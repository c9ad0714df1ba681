"""How the rules say no."""

from handrail.base.errors import ConflictError


class Refusal(ConflictError):
    """The rules don't allow it. The message suits a model as well as a person."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
