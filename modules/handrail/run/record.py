"""The record of a visit."""


def tracks_around(scope: str) -> list[tuple[str, int]]:
    """Each track that a scope lies in, the outermost first: the visit that opened it, and its number there."""
    steps = (step.partition(".") for step in scope.split("/")[1:])
    return [(visit, int(number)) for visit, _, number in steps]
