"""A one-line fix, by an agent that follows its briefs: through `fix-bug`, and through the same job with checks.

`fix-bug-with-checks` is the definition that `fix-bug` had before the `tests` gate. Both agents find and read the code,
add the same test, run the tests after each change, and write the same message. Each reviewer reads one file.
"""

from pathlib import Path

from tests.support.rig import passes, report
from tests.support.scripted import call, calls, say

WITH_CHECKS = Path(__file__).with_name("fix-bug-with-checks")
TASK = "page_count(11, 5) gives 2, so the last item is never shown. It should give 3."
FILES = {
    "paging.py": 'def page_count(items, per_page):\n    """How many pages it takes."""\n    return items // per_page\n',
    "test_paging.py": """import unittest

from paging import page_count


class Paging(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(page_count(10, 5), 2)
""",
}
_CAUSE = "page_count in paging.py divides with //, which drops a last page that is not full."
_SHOWN = "test_last_page fails with 2 != 3, as reported."
_FIXED = "page_count now rounds up. test_last_page and the other test pass."
_SUITE = "python3 -m unittest"
_SEE_FAULT = "python3 -c 'import paging; print(paging.page_count(11, 5))'"
_ONE = f"{_SUITE} test_paging.Paging.test_last_page"

_LOOK = [[call("list_files")], [call("read_file", path=path) for path in FILES]]
_ADD_TEST = call(
    "edit_file",
    path="test_paging.py",
    old="(10, 5), 2)\n",
    new="(10, 5), 2)\n\n    def test_last_page(self):\n        self.assertEqual(page_count(11, 5), 3)\n",
)
_FIX = call("edit_file", path="paging.py", old="items // per_page", new="(items + per_page - 1) // per_page")
_MESSAGE = call(
    "write_file",
    path="$RUN_DIR/FIX.md",
    content=f"Count a last page that is not full\n\npage_count(11, 5) gave 2. {_CAUSE} {_FIXED}\n",
)
_CLOSE = [say("page_count now rounds up, so the last item is shown. A new test covers it. Nothing is committed.")]
_REVIEW = [call("read_file", path="paging.py"), passes("The diff and the tests bear the report out.")]


def _run(command):
    return call("run_command", command=command)


def _script(name, command):
    return call("write_file", path=f"$RUN_DIR/{name}", content=command)


REPLIES = {
    "tests": [
        *_LOOK,
        [_ADD_TEST, _run(_ONE)],
        [report(f"{_CAUSE} {_SHOWN}")],
        [_FIX, _run(_ONE), _MESSAGE],
        [report(_FIXED)],
        _CLOSE,
    ],
    "checks": [
        *_LOOK,
        [
            _script("suite.sh", _SUITE),
            _run(_SUITE),
            _run(_SEE_FAULT),
        ],
        [report("page_count(11, 5) gives 2. The suite passes.", output={"cause": _CAUSE})],
        [_ADD_TEST, _script("repro.sh", _ONE), _run(_ONE)],
        [report(_SHOWN, to="fix")],
        [_FIX, _run(_ONE)],
        [report(_FIXED, to="explain")],
        [_MESSAGE],
        [report("FIX.md is written.")],
        _CLOSE,
    ],
}


def written_by(gate, reviews):
    """All that the agent and that many reviewers write."""
    steps = [*(step for reply in REPLIES[gate] for step in reply), *_REVIEW * reviews]
    return "\n".join(step.text or " ".join(step.calls[0]) for step in steps)


async def make_small_fix(rig, gate, *, batched=True):
    """`gate` is a key of `REPLIES`. An agent that is not `batched` makes one call in each reply."""
    for name, text in FILES.items():
        (rig.workspace / name).write_text(text)
    replies = [calls(*it) for it in REPLIES[gate]] if batched else [step for it in REPLIES[gate] for step in it]
    rig.script(*replies, reviewer=_REVIEW * 3)
    snapshot = await rig.start(TASK, "fix-bug", gate, path=str(WITH_CHECKS) if gate == "checks" else None)
    failed = [it.data for it in await rig.events("tool_result", gate) if it.data["error"]]
    assert (snapshot.status, failed) == ("done", [])
    return snapshot
