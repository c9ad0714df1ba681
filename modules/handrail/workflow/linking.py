"""Checking workflows against the ones that they call, which a file by itself says nothing about.

Each is first loaded alone. One that has calls is then validated again, with its callees' inputs and results in view.
That only adds problems: its `workflow` stays, since the file is sound and may be published, shown or exported.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache

from handrail.workflow.agent_rules import AgentLookup
from handrail.workflow.graph import reverse, spread
from handrail.workflow.parser import Loaded, load_workflow
from handrail.workflow.shapes import OBJECT, Shape
from handrail.workflow.validation.calls import Called
from handrail.workflow.validation.reads import result_shape


class Linker:
    def __init__(
        self,
        workflows: Mapping[str, Loaded],
        agents: AgentLookup,
        versions: Callable[[str], Loaded | None] = lambda _: None,
    ) -> None:
        """`workflows` were loaded alone. `versions` finds what `name@3` stands for."""
        self._workflows, self._agents = workflows, agents
        self._find = cache(lambda name: workflows.get(name) or versions(name))
        self._fits = cache(lambda name: (found := self._find(name)) and self._checked(found, ()).ok)

    def link(self, loaded: Loaded) -> Loaded:
        """The workflow, with the problems of its calls. A callee is broken if anything that it runs has errors."""
        reached = self._reached(loaded)
        # What is wrong with this workflow itself is said once, and not again for a call that leads back to it.
        others = {name: set(it.calls) for name, it in reached.items() if it is not loaded}
        return self._checked(loaded, spread([name for name in others if not self._fits(name)], reverse(others)))

    def _reached(self, loaded: Loaded) -> dict[str, Loaded]:
        reached, waiting = dict[str, Loaded](), list(loaded.calls)
        while waiting:
            if (name := waiting.pop()) not in reached and (found := self._find(name)):
                reached[name] = found
                waiting += found.calls
        return reached

    def _checked(self, loaded: Loaded, broken: Collection[str]) -> Loaded:
        if not loaded.calls:
            return loaded
        reached = self._reached(loaded)
        workflows = {name: it.workflow for name, it in reached.items() if it.workflow}
        results = {name: _result(name, reached) for name in loaded.calls}
        called = Called(workflows, results, broken, self._workflows, reached.keys())
        again = load_workflow(loaded.path, self._agents, text=loaded.text, called=called)
        problems = sorted(dict.fromkeys((*loaded.problems, *again.problems)), key=lambda problem: problem.line)
        return replace(loaded, problems=tuple(problems), names=again.names)


def _result(name: str, reached: Mapping[str, Loaded]) -> Shape:
    """A workflow that ends in a call gives what that one gives."""
    endings = {name: it.names.endings for name, it in reached.items() if it.workflow and it.names}
    last_calls = {name: {it for it in found if isinstance(it, str)} for name, found in endings.items()}
    ends = [it for each in sorted(spread([name], last_calls)) for it in endings.get(each, [OBJECT])]
    return result_shape(name, [it for it in ends if isinstance(it, Shape)])
