"""What the installed `handrail` script calls."""

from handrail_server.cli.__main__ import main as main
