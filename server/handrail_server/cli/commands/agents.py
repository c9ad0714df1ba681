"""`handrail agents`."""

from handrail.base.text import one_line
from handrail_server.cli.options import JsonOption
from handrail_server.cli.terminal.console import out, plain, print_json, say


def agents(as_json: JsonOption = False) -> None:
    """List your reusable agents and their versions."""
    from rich.table import Column, Table

    from handrail.authoring.agent_library import AgentLibrary
    from handrail.base.settings import data_folder

    library = AgentLibrary(data_folder())
    entries = library.entries()
    if as_json:
        print_json(entries)
        return
    if not entries:
        say(out, f"You have no agents. Write one's instructions in {library.file('NAME')}.")
        return
    names = Column("Name", style="bold", overflow="fold")
    table = Table(names, "Versions", "Template", Column("Instructions", overflow="fold"), box=None, pad_edge=False)
    for entry in entries:
        agent, numbers = entry.agent, entry.versions
        about = agent.instructions if agent else "Broken; see below." if entry.problems else "Its file is gone."
        versions = f"{numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else "".join(map(str, numbers))
        table.add_row(plain(entry.name), versions, agent.template if agent else "", plain(one_line(about, 100)))
    out.print(table)
    for entry in entries:
        for problem in entry.problems:
            style = "red" if problem.level == "error" else "yellow"
            say(out, problem.describe(library.file(entry.name)), style)
