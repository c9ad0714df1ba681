"""A project's instructions for agents: `AGENTS.md`, else `CLAUDE.md`.

`files` reads them from disk, and `log` keeps what was read. Agents are only ever given a logged copy, by
`stages/project_instructions.py`. The files are read when a person speaks or starts a run, and never while a run is
live, so an agent that edits them does not instruct its own reviewer.
"""
