"""The built-in `fix-bug`, started from a chat: four stages, four reviews of which one rejects, and files to read."""

from tests.support.rig import passes, rejects, report
from tests.support.scripted import call, say

CONTEXT_TOKENS = 14_000
"""A window that this run fills once."""

_RATE = '''def rate_{number}(weight):
    """What a parcel of this weight costs in zone {number}."""
    return round({number} + weight * 0.{number}, 2)


'''
_TEST = "import prices\n\nassert prices.total([2, 3]) == 5, 'the last item is left out'\n"


def _write(path, content):
    return call("write_file", path=path, content=content)


def _reads(*numbers):
    return [call("read_file", path=f"zones_{number}.py") for number in numbers]


async def fix_a_bug(rig):
    (rig.workspace / "prices.py").write_text("def total(items):\n    return sum(items[:-1])\n")
    for file in range(8):
        (rig.workspace / f"zones_{file}.py").write_text("".join(_RATE.format(number=file * 30 + n) for n in range(30)))
    look = call("read_file", path="prices.py")
    rig.script(
        call("activate_workflow", name="fix-bug"),
        *(call("list_files"), *_reads(0, 1, 2, 3), look),
        _write("$RUN_DIR/suite.sh", "python3 -B -c 'import prices'"),
        report("total() drops the last item.", output={"cause": "prices.py:2 slices the last item off."}),
        *(_write("test_prices.py", _TEST), _write("$RUN_DIR/repro.sh", "python3 -B test_prices.py")),
        report("test_prices.py fails, as the report describes.", to="fix"),
        *_reads(4, 5, 6, 7),
        call("edit_file", path="prices.py", old="items[:-1]", new="items[:2]"),
        report("The new test passes.", to="explain"),
        call("edit_file", path="prices.py", old="items[:2]", new="items"),
        report("total() now sums every item.", to="explain"),
        *(
            _write("$RUN_DIR/FIX.md", "Sum every item\n\ntotal() sliced the last one off."),
            report("FIX.md is written."),
        ),
        say("The total now counts every item."),
        reviewer=[
            *(look, passes("It fails for the reported reason.")),
            *(look, rejects("That mends only a basket of two items.")),
            *(look, passes("The cause is gone.")),
            *(look, passes("FIX.md matches the change.")),
        ],
        summary="The user reported a low total. total() in prices.py drops the last item, and test_prices.py shows it.",
    )
    return await rig.send("The total of a basket is too low. Please fix it.")
