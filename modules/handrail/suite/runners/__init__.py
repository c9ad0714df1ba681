"""The test runners that Handrail knows, in order of preference. A new one is a file here and a line in this table."""

from handrail.suite.runners.base import Runner

RUNNERS: tuple[type[Runner], ...] = (
    # Python
    # Node
    # Compiled
    # Any other command
)
