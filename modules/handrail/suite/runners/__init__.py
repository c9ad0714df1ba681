"""The test runners that Handrail knows, in order of preference. A new one is a file here and a line in this table."""

from handrail.suite.runners.base import Runner
from handrail.suite.runners.command import Command
from handrail.suite.runners.compiled.cargo import Cargo
from handrail.suite.runners.compiled.go import Go
from handrail.suite.runners.node.adapters import Jest, Mocha, NodeTest, Tape, Vitest
from handrail.suite.runners.pytest import Pytest
from handrail.suite.runners.unittest import Unittest

RUNNERS: tuple[type[Runner], ...] = (
    # Python
    Pytest,
    Unittest,
    # Node
    Vitest,
    Jest,
    Mocha,
    Tape,
    NodeTest,
    # Compiled
    Cargo,
    Go,
    # Any other command
    Command,
)
