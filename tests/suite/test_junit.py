"""Reading JUnit XML, in the shapes that runners write it."""

from pathlib import Path

import pytest

from handrail.suite import junit
from handrail.suite.junit import read_junit
from handrail.suite.results import Case, ReportError
from tests.support.suites import project_of

FILES = ("tests/test_a.py", "tests/test_b.py", "a.test.js", "b.test.js", "src/test/java/shop/CartTest.java")
PROJECT = project_of(Path("/code/shop"), dict.fromkeys(FILES, ""))
REPORTS = {
    "pytest": (
        """<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest">
        <testcase classname="" name="tests.test_b"><error message="collection failure">ImportError</error></testcase>
        <testcase classname="tests.test_a" name="test_sum[1-&lt;b&gt;]" time="0.1"/>
        <testcase classname="tests.test_a.TestCart" name="test_x">
        <failure message="1 == 2">E 1 == 2</failure></testcase>
        <testcase classname="tests.test_a.TestCart" name="test_x"><error message="failed on teardown"/></testcase>
        <testcase classname="tests.test_a" name="test_db"><error message="failed on setup"/></testcase>
        <testcase classname="tests.test_a" name="test_later"><skipped type="pytest.xfail" message="soon"/></testcase>
        </testsuite></testsuites>""",
        ("pytest > tests.test_b", "broken", "tests/test_b.py", "collection failure\nImportError"),
        ("tests.test_a > test_sum[1-<b>]", "passed", "tests/test_a.py", ""),
        ("tests.test_a.TestCart > test_x", "failed", "tests/test_a.py", "E 1 == 2"),
        ("tests.test_a > test_db", "broken", "tests/test_a.py", "failed on setup"),
        ("tests.test_a > test_later", "skipped", "tests/test_a.py", "soon"),
    ),
    "jest-junit": (
        """<testsuites name="jest tests"><testsuite name="cart" timestamp="2026-01-01T00:00:00">
        <testcase classname="cart sums" name="cart sums"><failure>Error: expected 3</failure></testcase>
        <testcase classname="cart waits" name="cart waits" file="a.test.js"><skipped/></testcase>
        </testsuite></testsuites>""",
        ("cart sums", "failed", None, "Error: expected 3"),
        ("a.test.js > cart waits", "skipped", "a.test.js", ""),
    ),
    "vitest": (
        """<testsuites name="vitest tests"><testsuite name="a.test.js">
        <testcase classname="a.test.js" name="cart &gt; sums"><system-out>noise</system-out></testcase></testsuite>
        <testsuite name="b.test.js"><testcase classname="b.test.js" name="b.test.js">
        <failure message="Cannot find module" type="Error"/></testcase></testsuite></testsuites>""",
        ("a.test.js > cart > sums", "passed", "a.test.js", ""),
        ("b.test.js", "broken", "b.test.js", "Cannot find module"),
    ),
    "mocha": (
        """<testsuite name="Mocha Tests"><testcase classname="cart" name="sums" file="/views/0/code/shop/a.test.js">
        <failure>&#x1B;[31m1 == 2&#x1B;[39m&#x7;</failure></testcase></testsuite>""",
        ("a.test.js > cart > sums", "failed", "a.test.js", "1 == 2"),
    ),
    "mocha-junit-reporter": (
        """<testsuites name="Mocha Tests"><testsuite name="Root Suite"/>
        <testsuite name="cart" file="/code/shop/a.test.js">
        <testcase name="cart sums" classname="sums"/></testsuite></testsuites>""",
        ("a.test.js > cart sums", "passed", "a.test.js", ""),
    ),
    "node": (
        """<testsuites><testsuite name="cart">
        <testsuite name="empty"><testcase name="sums" classname="test"/></testsuite>
        <testcase name="sums" classname="test" failure="1 == 2"><failure type="testCodeFailure" message="1 == 2"/>
        </testcase></testsuite><testcase name="/code/shop/b.test.js" classname="test" failure="test failed">
        <failure type="testCodeFailure" message="test failed"/></testcase><!-- tests 3 --></testsuites>""",
        ("cart > empty > sums", "passed", None, ""),
        ("cart > sums", "failed", None, "1 == 2"),
        ("b.test.js", "broken", "b.test.js", "test failed"),
    ),
    "gotestsum": (
        """<testsuites><testsuite name="shop/cart"><properties><property name="go.version" value="go1.22"/></properties>
        <testcase classname="shop/cart" name="TestSum/two"><failure message="Failed" type="">got 1</failure></testcase>
        </testsuite><testsuite name="shop/tax"><testcase classname="" name="TestMain">
        <failure message="Failed" type="">[build failed]</failure></testcase></testsuite></testsuites>""",
        ("shop/cart > TestSum/two", "failed", None, "Failed\ngot 1"),
        ("shop/tax > TestMain", "broken", None, "Failed\n[build failed]"),
    ),
    "nextest": (
        """<testsuites name="nextest-run"><testsuite name="shop::cart">
        <testcase name="sums" classname="shop::cart"><flakyFailure type="test failure">once</flakyFailure></testcase>
        <testcase name="taxes" classname="shop::cart"><failure type="test failure">panicked</failure>
        <rerunFailure type="test failure">again</rerunFailure></testcase></testsuite></testsuites>""",
        ("shop::cart > sums", "passed", None, ""),
        ("shop::cart > taxes", "failed", None, "panicked"),
    ),
    "surefire": (
        """<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" name="shop.CartTest">
        <testcase name="sums" classname="shop.CartTest"><error type="NullPointerException"><![CDATA[at <init>]]></error>
        </testcase><testcase name="" classname="shop.CartTest$Empty"><error message="no db" type="IOException"/>
        </testcase></testsuite>""",
        ("shop.CartTest > sums", "failed", "src/test/java/shop/CartTest.java", "at <init>"),
        ("shop.CartTest$Empty", "broken", "src/test/java/shop/CartTest.java", "no db"),
    ),
}


def suite(*tests):
    return f"<testsuite>{''.join(tests)}</testsuite>"


def outcomes(report):
    return {case.name: case.outcome for case in read_junit(report.encode(), PROJECT)}


@pytest.mark.parametrize("runner", REPORTS)
def test_each_runners_report_is_read(runner):
    report, *cases = REPORTS[runner]
    assert read_junit(report.encode(), PROJECT) == [Case(*it) for it in cases]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_report_is_read_in_its_own_encoding(encoding):
    report = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>' + suite('<testcase name="café"/>')
    assert read_junit(report.encode(encoding), PROJECT) == [Case("café", "passed")]


def test_a_pass_hides_no_failure_of_the_same_name():
    passes, fails = '<testcase name="a"/>', '<testcase name="a"><failure/></testcase>'
    assert outcomes(suite(passes, fails)) == outcomes(suite(fails, passes)) == {"a": "failed", "a #2": "passed"}
    assert outcomes(suite(fails, fails)) == {"a": "failed"}
    taken = '<testcase name="a #2"><failure/></testcase>'
    assert outcomes(suite(taken, passes, passes)) == {"a #2": "failed", "a": "passed", "a #3": "passed"}


def test_a_failure_counts_wherever_it_is_written():
    report = suite(
        '<testcase name="a"><failure/><skipped/></testcase><testcase name="b"><skipped/><failure/></testcase>',
        '<testcase name="c" status="fail"/><testcase name="d" status="notrun"/><error message="The hook failed"/>',
    )
    assert outcomes(report) == {"a": "failed", "b": "failed", "c": "failed", "d": "skipped", "(unnamed)": "broken"}


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BAD = {
    "is empty": " \n",
    "lists no tests": '<testsuites tests="12" failures="0"/>',
    r"not valid XML \(no element found": '<testsuite><testcase name="a"/>',
    r"not valid XML \(syntax error": "All 12 tests passed",
    r"not valid XML \(undefined entity": suite('<testcase name="&nbsp;"/>'),
    r"not valid XML \(unknown encoding": '<?xml version="1.0" encoding="none"?><testsuite/>',
    r"not valid XML \(junk after": suite('<testcase name="a"/>') * 2,
    "begins with <html>": '<html><testcase name="a"/></html>',
    "has a DOCTYPE": f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]>' + suite('<testcase name="&e9;"/>'),
    "can declare entities": '<!DOCTYPE a [<!ENTITY e SYSTEM "notes.txt">]>' + suite("<testcase>&e;</testcase>"),
    "more than 100 levels": "<testsuite>" * 100_000,
    "more than 1,000 elements": suite("<a/>" * 1000),
    "larger than 2 MB": suite(" " * 2_000_000),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_report_is_refused_with_the_cause(cause, monkeypatch):
    monkeypatch.setattr(junit, "MAX_ELEMENTS", 1000)
    monkeypatch.setattr(junit, "MAX_BYTES", 2_000_000)
    with pytest.raises(ReportError, match=cause):
        read_junit(BAD[cause].encode(), PROJECT)
