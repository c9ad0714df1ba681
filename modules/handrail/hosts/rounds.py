"""Which of a host's calls were written together, and whether the run has moved since.

A host that calls `before_model` has rounds as Handrail's own loop does. For any other, each call is a round.
"""

from handrail.runtime.hosted import HostedConversation
from handrail.stages.brief import mark_of

STALE = "Not run: the workflow moved after you wrote this call. Go by its latest brief."


class Rounds:
    def __init__(self) -> None:
        self.in_round = False
        self.reported = False
        """Whether the model has called the report tool in this round."""
        self.counted = False
        self._mark: str | None = None
        self._moves = 0
        self._moves_at_round = 0

    def begin_round(self) -> None:
        self.in_round, self.reported, self.counted, self._moves_at_round = True, False, False, self._moves

    def end_round(self) -> None:
        self.in_round = self.reported = self.counted = False

    def written_at(self) -> int:
        """Ask when a call arrives, and give it to `is_stale` when its turn has come."""
        return self._moves_at_round if self.in_round else self._moves

    def is_stale(self, written_at: int) -> bool:
        return written_at != self._moves

    def note_told(self, conversation: HostedConversation) -> None:
        run = conversation.state.runs.current
        mark = mark_of(run) if run else None
        self._moves, self._mark = self._moves + (mark != self._mark), mark

    async def count(self, conversation: HostedConversation, *, calls: int) -> None:
        if not self.counted:
            await conversation.count_round(calls)
            self.counted = self.in_round
