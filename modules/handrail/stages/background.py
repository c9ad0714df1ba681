"""What a model is told of the run around its visit: the request, and the work that came before.

In a `for_each` item both leave out the loop's list, so that an item costs the same in a list of any length. What a
stage asks for in `with` is never left out.
"""

from dataclasses import replace
from typing import Any

from handrail.run.state import Finished, Run, Visit
from handrail.run.work import items_around, work_shown

_LONG = 20
"""In a list of more items than this, it is no accident if another value has an entry for each of them."""
_LEFT_OUT = "(left out: it covers the whole list, and this stage is for one item)"


def request_for(run: Run, visit: Visit) -> tuple[str, dict[str, Any]]:
    """The task and the inputs."""
    task, inputs = run.request(visit.scope)
    for item, loop in items_around(run, visit):
        inputs = {name: _without_list(value, loop.items, item.item) for name, value in inputs.items()}
    return task, inputs


def work_before(run: Run, visit: Visit) -> list[Finished]:
    """Oldest first."""
    work = work_shown(run, visit)
    for item, loop in items_around(run, visit):
        work = [done if done.seq > loop.opened_seq else _abridged(done, loop.items, item.item) for done in work]
    return work


def _abridged(done: Finished, items: tuple[Any, ...], own: Any) -> Finished:
    summary = _without_list(done.report.summary, items, own)
    output = {name: _without_list(value, items, own) for name, value in done.report.output.items()}
    return replace(done, report=done.report.model_copy(update={"summary": summary, "output": output}))


def _without_list(value: Any, items: tuple[Any, ...], own: Any) -> Any:
    """Leaves out the list itself, and a long one's other forms: reordered, unfiltered, as lines or as keys."""
    is_long = len(items) > _LONG
    if isinstance(value, str):
        return (
            _LEFT_OUT
            if is_long and value.count("\n") >= len(items) - 1 and _has_ends(value.splitlines(), items)
            else value
        )
    if isinstance(value, dict):
        if (
            is_long
            and all(isinstance(it, str) for it in (own, items[0], items[-1]))
            and own in value
            and _has_ends(value, items)
        ):
            return {own: value[own], "…": _LEFT_OUT}
        return {name: _without_list(it, items, own) for name, it in value.items()}
    if not isinstance(value, list | tuple):
        return value
    if len(value) == len(items) and (is_long or tuple(value) == items):
        return _LEFT_OUT
    if is_long and len(value) > len(items) and _has_ends(value, items):
        return _LEFT_OUT
    return [_without_list(it, items, own) for it in value]


def _has_ends(entries: Any, items: tuple[Any, ...]) -> bool:
    return items[0] in entries and items[-1] in entries
