"""The built-in `fix-bug`, started from a chat: two stages, two reviews of which one rejects, and files to read."""

from tests.support.rig import passes, rejects, report
from tests.support.scripted import call, say

CONTEXT_TOKENS = 14_000
"""A window that this run fills once."""

_RATE = '''def rate_{number}(weight):
    """What a parcel of this weight costs in zone {number}."""
    return round({number} + weight * 0.{number}, 2)


'''
_TEST = """import unittest

import prices


class Total(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual(prices.total({items}), sum({items}))
"""


def _write(path, content):
    return call("write_file", path=path, content=content)


def _reads(*numbers):
    return [call("read_file", path=f"zones_{number}.py") for number in numbers]


async def fix_a_bug(rig):
    (rig.workspace / "prices.py").write_text("def total(items):\n    return sum(items[:-1])\n")
    (rig.workspace / "test_empty.py").write_text(_TEST.format(name="empty", items=[]))
    for file in range(8):
        (rig.workspace / f"zones_{file}.py").write_text("".join(_RATE.format(number=file * 30 + n) for n in range(30)))
    look = call("read_file", path="prices.py")
    rig.script(
        call("activate_workflow", name="fix-bug"),
        *(call("list_files"), *_reads(0, 1, 2, 3), look),
        _write("test_prices.py", _TEST.format(name="two", items=[2, 3])),
        report("total() drops the last item, and test_prices.py fails as the report describes."),
        *_reads(4, 5, 6, 7),
        call("edit_file", path="prices.py", old="items[:-1]", new="items[:2]"),
        _write("$RUN_DIR/FIX.md", "Sum every item\n\ntotal() sliced the last one off."),
        report("The new test passes."),
        call("edit_file", path="prices.py", old="items[:2]", new="items"),
        report("total() now sums every item."),
        say("The total now counts every item."),
        reviewer=[look, rejects("That mends only a basket of two items."), look, passes("The cause is gone.")],
        summary="The user reported a low total. total() in prices.py drops the last item, and test_prices.py shows it.",
    )
    return await rig.send("The total of a basket is too low. Please fix it.")
