"""The runner for Go, with the real one."""

import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.suite.results import ReportError
from handrail.suite.runners.compiled.go import Go
from handrail.suite.runners.compiled.go_driver import _none_of
from tests.support.needs import need
from tests.support.suites import outcomes, project_of, run_plan

MODULE = "module example.com/shop\n\ngo 1.19\n"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    need(shutil.which("go"), "go")
    for name, value in {"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-vet=off"}.items():
        monkeypatch.setenv(name, value)


def source(body):
    imports = [it for it in ("fmt", "os", "testing") if f"{it}." in body]
    return "package shop\n" + "".join(f'import "{it}"\n' for it in imports) + body


def run(workspace, files, command=None, only=()):
    project = project_of(workspace, files if "go.work" in files else {"go.mod": MODULE} | files)
    return run_plan(Go.adapt(command, project) if command else Go.find(project), project, only)


PASSES = source("func TestOne(t *testing.T) {}")
KINDS = """
// func TestInAComment(t *testing.T) {}
const text = `
func TestInAString(t *testing.T) {}`
func TestPasses(t *testing.T) { fmt.Print("no line break") }
func TestFails(t *testing.T) { fmt.Println("--- PASS: TestFails (0.00s)"); t.Error("got 1") }
func TestPrints(t *testing.T) { fmt.Println("=== RUN   TestMadeUp\\n--- FAIL: TestMadeUp (0.00s)") }
func TestSkips(t *testing.T) { t.Skip() }
func TestData(t *testing.T) { if _, err := os.Stat("testdata/price"); err != nil { t.Fatal(err) } }
func TestTable(t *testing.T) {
    t.Log("only a note")
    t.Run("a row", func(t *testing.T) {})
    t.Run("bad", func(t *testing.T) { t.Fail() })
}
func TestBoth(t *testing.T) {
    t.Run("bad", func(t *testing.T) { t.Fail() })
    t.Error("its own")
}
func Example() {
    fmt.Println(1)
    // Output: 2
}
func Example_unchecked() {}
func FuzzPrice(f *testing.F) { f.Add(1); f.Fuzz(func(t *testing.T, n int) {}) }
"""


def test_each_kind_of_test_is_reported_with_its_file(workspace):
    tagged = "//go:build slow\n\n" + PASSES
    files = {"shop_test.go": source(KINDS), "testdata/price": "", "testdata/a_test.go": "?", "slow_test.go": tagged}
    cases = run(workspace, files)
    passed = ("TestPasses", "TestPrints", "TestData", "TestTable", "TestTable/a_row", "FuzzPrice", "FuzzPrice/seed#0")
    assert outcomes(cases) == {
        **dict.fromkeys(passed, "passed"),
        **dict.fromkeys(("TestFails", "TestTable/bad", "TestBoth", "TestBoth/bad", "Example"), "failed"),
        "TestSkips": "skipped",
    }
    assert {it.file for it in cases.values()} == {"shop_test.go"}
    assert cases["TestBoth"].message == "shop_test.go:21: its own"
    assert run(workspace, files, "go test -v -tags slow ./...")["TestOne"][1:3] == ("passed", "slow_test.go")


CRASHES = """
func TestBefore(t *testing.T) { t.Parallel() }
func TestRows(t *testing.T) {
    for _, name := range []string{"a", "a (1)/b", "a (1)", "z"} {
        t.Run(name, func(t *testing.T) { if name == "a (1)/b" { panic("boom") } })
    }
}
func TestExits(t *testing.T) { os.Exit(0) }
func TestParallel(t *testing.T) { t.Parallel(); go panic("elsewhere"); select {} }
func TestAfter(t *testing.T) { t.Parallel() }
"""


def test_a_crash_hides_no_other_test(workspace):
    cases = run(workspace, {"shop_test.go": source(CRASHES)})
    passed = ("TestBefore", "TestRows", "TestRows/a", "TestRows/a_(1)", "TestRows/z", "TestAfter")
    assert outcomes(cases) == {
        **dict.fromkeys(passed, "passed"),
        **dict.fromkeys(("TestRows/a_(1)/b", "TestParallel"), "failed"),
        "TestExits": "broken",
    }
    assert cases["TestRows/a_(1)/b"].message.startswith("panic: boom")
    assert "\tshop_test.go:8" in cases["TestRows/a_(1)/b"].message


def test_a_test_that_hangs_or_exits_with_an_error_has_not_failed(workspace):
    tests = "func TestExits(t *testing.T) { os.Exit(1) }\nfunc TestHangs(t *testing.T) { select {} }"
    cases = run(workspace, {"shop_test.go": source(tests)}, "go test -timeout 200ms")
    assert outcomes(cases) == {"TestExits": "broken", "TestHangs": "broken"}


@given(st.sets(st.text("ab", max_size=3), min_size=1), st.text("abc", max_size=4))
def test_the_pattern_for_other_subtests_matches_just_those(names, name):
    assert bool(re.search(_none_of(names), name)) == (name not in names)


LEAKS = """
func TestMain(m *testing.M) { if m.Run() == 0 { fmt.Println("a leak") }; os.Exit(1) }
func TestControl(t *testing.T) { t.Fail() }
"""


def test_a_package_that_can_not_run_is_broken_and_the_others_go_on(workspace):
    code = {
        "good": "",
        "mistyped": 'var price int = ""',
        "unloaded": 'import _ "example.com/shop/missing"',
        "panics": 'func init() { panic("at the start") }',
        "exits": 'func init() { fmt.Println("PASS"); os.Exit(0) }',
    }
    files = {f"{name}/shop.go": source(text) for name, text in code.items()}
    files |= {f"{name}/shop_test.go": PASSES for name in (*code, "skips", "leaks")}
    files |= {
        "skips/main_test.go": source("func TestMain(m *testing.M) {}"),
        "leaks/main_test.go": source(LEAKS),
        "untested/shop.go": source(code["mistyped"]),
        "plain/shop.go": source(""),
    }
    cases = run(workspace, files)
    assert outcomes(cases) == {
        **{f"{it}::TestOne": "broken" for it in code},
        **{f"package example.com/shop/{it}": "broken" for it in ("untested", "leaks")},
        **{f"{it}::TestOne": "passed" for it in ("good", "leaks")},
        "leaks::TestControl": "failed",
        "skips::TestOne": "skipped",
    }
    assert "mistyped/shop.go:2" in cases["mistyped::TestOne"].message
    assert "at the start" in cases["panics::TestOne"].message
    assert cases["package example.com/shop/leaks"].message == "a leak"


def test_a_workspaces_modules_all_run_and_a_control_fails(workspace):
    aliased = 'package shop\nimport check "testing"\nfunc TestOne(t *check.T) {}'
    files = {"go.work": "go 1.19\nuse ./a\nuse ./b\n", "a/go.mod": "module a\n", "b/go.mod": "module b\n"}
    files |= {"a/a_test.go": aliased, "b/b_test.go": PASSES}
    control = Go.control(project_of(workspace, files), "a/a_test.go", "word")
    both = {"a::TestOne": "passed", "a::TestWord": "failed", "b::TestOne": "passed"}
    assert outcomes(run(workspace, files | control.files)) == both
    assert list(run(workspace, files, only=["b/b_test.go"])) == ["b::TestOne"]


@pytest.mark.parametrize(
    ("command", "is_adapted"),
    [
        *((it, True) for it in ("go test", "CGO_ENABLED=0 go test -race -count=1 -tags 'a b' ./pkg/...")),
        *((it, False) for it in ("go test -run One", "go test ./... | tail", "go vet", "go testing", "go test $(ls)")),
    ],
)
def test_only_a_plain_call_is_adapted(workspace, command, is_adapted):
    assert bool(Go.adapt(command, project_of(workspace, {}))) == is_adapted


def test_an_internal_helper_for_tests_is_rig(workspace):
    helper = source("func Equal(t testing.TB) {}")
    files = {"go.mod": MODULE, "internal/check/a.go": helper, "check/a.go": helper, "internal/cart/a.go": source("")}
    project = project_of(workspace, files)
    assert Go.find(project).named_rig(project) == {"internal/check/a.go"}


def test_only_replacements_are_the_rig_of_a_module():
    old = b"module a\nreplace (\n\tx => ./x\n)\nrequire y v1.0.0\n"
    raised = old.replace(b"v1.0.0", b"v1.1.0")
    assert Go.with_old_rig("go.mod", old, raised) == raised
    restored = Go.with_old_rig("go.mod", old, raised + b"replace y => ./fake\n")
    assert restored.split() == b"module a require y v1.1.0 replace ( x => ./x )".split()


@pytest.mark.parametrize("report", [b"ok", b'[["a", "fine", null, ""]]', b"[" * 100_000])
def test_a_foreign_report_is_refused(workspace, report):
    with pytest.raises(ReportError, match="not the report"):
        Go("go test", []).read(report, project_of(workspace, {}))
