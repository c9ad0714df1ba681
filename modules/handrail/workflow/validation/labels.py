"""Whether the switches that follow a router have a case for each of its labels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

from jinja2 import nodes

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.expressions import LOOKUPS, ExpressionError, parse, reference_of, references
from handrail.workflow.hints import code, listing
from handrail.workflow.outlines import Outline
from handrail.workflow.problems import Findings


def check_labels(outlines: list[Outline], agents: Mapping[str, AgentSpec], findings: Findings) -> None:
    """Reports labels that no case names, apart from `default_label`. One is a warning, and several are an error."""
    named: dict[str, set[object]] = defaultdict(set)
    first: dict[str, Outline] = {}
    unclear: set[str] = set()
    for outline in outlines:
        for source in (source for where, source in outline.expressions() if outline.stage and where[0] == "cases"):
            with suppress(ExpressionError):
                tests = list(_tests(parse(source)))
                for router, labels in tests:
                    named[router] |= labels
                    first.setdefault(router, outline)
                read = [str(it[1]) for it in references(source) if it[0] == "steps" and it[2:] == ("output", "label")]
                if len(read) > len(tests):
                    unclear.update(read)
    for router, outline in first.items():
        agent = agents.get(router)
        # A label that does not exist has been reported, and is most likely the missing one.
        if agent is None or router in unclear or not named[router] <= agent.labels.keys():
            continue
        if missed := [label for label in agent.labels if label not in named[router] and label != agent.default_label]:
            report = findings.warning if len(missed) == 1 else findings.error
            report(
                (*outline.place, "cases"),
                f"{code(router)} may choose {listing(missed, 'or')}, which no case names, so it would go to `default`. "
                "Add a case, even if it leads to the same stage.",
            )


def _tests(node: nodes.Node) -> Iterator[tuple[str, set[object]]]:
    """Each `==` or `in` that picks out labels, with its router's stage."""
    match node:
        case nodes.And(left=left, right=right) | nodes.Or(left=left, right=right):
            yield from (*_tests(left), *_tests(right))
        case nodes.Compare(expr=left, ops=[nodes.Operand(op="eq" | "in" as op, expr=right)]):
            read, given = (right, left) if isinstance(left, nodes.Const) else (left, right)
            values = given.items if isinstance(given, nodes.List | nodes.Tuple) else [given] if op == "eq" else []
            labels = {value.value for value in values if isinstance(value, nodes.Const)}
            match reference_of(read) if isinstance(read, LOOKUPS) else ():
                case ("steps", router, "output", "label") if labels:
                    yield str(router), labels
