"""The ledger: what an `evidence` stage gives, and what a report cites."""

from handrail.base.values import Value


class EvidenceItem(Value):
    """One claim, and the passage that it rests on."""

    id: str
    claim: str
    source: str
    excerpt: str
    confidence: float | None = None
    """The researcher's own, from 0 to 1."""
    verified: bool
    """The excerpt occurs in what that researcher's tools returned from that source."""
    stage: str


class Ledger(Value):
    items: tuple[EvidenceItem, ...] = ()
    assumptions: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()
    cut: tuple[str, ...] = ()
    """What was left out or shortened, and why."""
