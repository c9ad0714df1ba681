"""What is read from a Node project's files, with nothing run."""

import json

import pytest

from handrail.suite.results import ReportError
from handrail.suite.rig import globs_of
from handrail.suite.runners.node.adapters import Jest, Mocha, NodeTest, Tape, Vitest
from tests.support.node import package_json
from tests.support.suites import project_of

TAPE = "var test = require('tape');\ntest('a', function (t) { t.end(); });\n"


def found_in(project):
    return [it for kind in (Vitest, Jest, Mocha, Tape, NodeTest) if (it := kind.find(project))]


def commands(runner, project):
    """What a plan runs, less Handrail's own options."""
    lines = runner.plan(project).script.split("\n")
    found = (lines[at - 1] for at, line in enumerate(lines) if line.startswith(") <"))
    return [it.replace(f" {runner.options()}", "") for it in found]


@pytest.mark.parametrize(
    ("test", "scripts", "name", "expected"),
    [
        (
            "npm run only",
            {"pretest": "npm run lint", "lint": "check .", "only": "nyc tape 'test/**/*.js'", "posttest": "aud"},
            "tape",
            ["tape 'test/**/*.js'"],
        ),
        ("standard && tsc --noEmit && tsc -b && jest --bail 2 -u", {}, "jest", ["tsc -b", "jest"]),
        ("yarn -s unit --ci src", {"unit": "npx --no-install jest"}, "jest", ["jest src"]),
        ("npm run -s unit -- -R dot", {"unit": "mocha", "preunit": "make"}, "mocha", ["make", "mocha -R dot"]),
        ("pnpm exec vitest watch --coverage", {}, "vitest", ["vitest"]),
        ("pnpm vitest run # all", {}, "vitest", ["vitest run"]),
        ("c8 -r html node --test --test-reporter tap test/ || true", {}, "node --test", ["node test/"]),
        (
            "nyc --require ts-node/register mocha",
            {},
            "mocha",
            ["nyc --cache=false --silent --require ts-node/register mocha"],
        ),
        ("dotenv -e .env -- npm run unit", {"unit": "mocha 2>&1"}, "mocha", ["dotenv -e .env -- mocha 2>&1"]),
        ("run-s build 'test:*'", {"build": "a | b", "test:lint": "x", "test:a": "mocha"}, "mocha", ["a | b", "mocha"]),
        (
            "node --no-warnings node_modules/jest/bin/jest.js",
            {},
            "jest",
            ["node --no-warnings node_modules/jest/bin/jest.js"],
        ),
        ("react-scripts test", {}, "jest", ["react-scripts test"]),
        (
            "npm run build && mocha",
            {"build": "if [ -d a ]; then b; fi"},
            "mocha",
            ["sh -c 'if [ -d a ]; then b; fi'", "mocha"],
        ),
        ("npm test && mocha", {}, "mocha", ["mocha"]),
    ],
)
def test_the_test_script_is_followed_to_its_runner(workspace, test, scripts, name, expected):
    project = project_of(workspace, {"package.json": package_json(test, scripts)})
    (runner,) = found_in(project)
    assert (runner.name, runner.command, commands(runner, project)) == (name, "npm test", expected)


@pytest.mark.parametrize("test", ["ava", "true", "echo jest", "mocha 'open", "for f in a b; do mocha $f; done", 5])
def test_an_unknown_script_is_not_guessed_at(workspace, test):
    files = {"package.json": package_json(test, devDependencies={"mocha": "1"} if test != 5 else [])}
    assert found_in(project_of(workspace, files)) == []


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"package.json": package_json("jest"), "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": "\ufeff" + package_json("jest", packageManager="yarn@4.1.0")}, "yarn test"),
        ({"package.json": '{"devDependencies": {"vitest": "4"}}'}, "npx vitest run"),
        ({"week.test.mjs": "import {\n  it,\n} from 'node:test';"}, "node --test"),
    ],
)
def test_the_command_is_one_that_people_can_type(workspace, files, command):
    assert [it.command for it in found_in(project_of(workspace, files))] == [command]


@pytest.mark.parametrize(
    "test", ["npm test --workspaces", "pnpm -r test", "cd packages/a && npm t; npm --prefix ../b test"]
)
def test_the_packages_of_a_workspace_are_run_in_their_folders(workspace, test):
    files = {
        "package.json": package_json(test, workspaces=["packages/*"]),
        "packages/a/package.json": package_json("mocha a"),
        "packages/b/package.json": package_json("mocha b"),
        "packages/b/example/package.json": package_json("mocha example"),
    }
    runner = Mocha.find(project := project_of(workspace, files))
    assert commands(runner, project) == ["mocha a", "mocha b"] and "cd ./packages/b " in runner.plan(project).script


def test_what_a_person_typed_is_all_run(workspace):
    project = project_of(workspace, {"package.json": package_json("eslint . && mocha", {"lint": "xo"})})
    assert commands(Mocha.adapt("npm run lint && npm test", project), project) == ["xo", "mocha"]
    assert Mocha.adapt("npm run lint && npm test", project).left_out(project) == ["eslint"]
    assert Mocha.adapt("mocha -R xunit -O output=$TEST_REPORT", project) is None


def test_a_script_that_no_longer_runs_tests_says_so(workspace):
    plan = Jest("npm test").plan(project_of(workspace, {"package.json": package_json("true")}))
    assert "no longer starts a test runner" in plan.script
    plan = Jest("npm test").plan(project_of(workspace, {"package.json": '{"scripts": {"test": "jest",}}'}))
    assert "package.json is not a valid JSON object" in plan.script


@pytest.mark.parametrize("path", ["jest.config.js", "a/vitest.setup.ts", "a/__mocks__/b/c.js", "a/node_modules/b.js"])
def test_settings_in_javascript_are_rig_as_a_whole(path):
    assert globs_of(Vitest.settings).match(path) and not globs_of(Vitest.mixed).match(path)
    assert globs_of(Vitest.mixed).match("a/package.json") and globs_of(Vitest.mixed).match("a/week.ts")


def test_files_that_the_settings_load_are_rig(workspace):
    files = {
        "package.json": package_json(
            "mocha -r ./a && jest --config=b.config.json", jest={"setupFiles": ["<rootDir>/c.js"]}
        ),
        "b.config.json": '{"globalSetup": "./d.ts", "collectCoverageFrom": ["index.js"]}',
        ".mocharc.yml": "require:\n  - e.cjs\nwatch-files: index.js\n",
    }
    named = {"a.js", "c.js", "d.ts", "e.cjs"}
    project = project_of(workspace, files | dict.fromkeys([*named, "index.js"], ""))
    assert Mocha.find(project).named_rig(project) == named | {"b.config.json"}


OLD = {"name": "week", "version": "1.0.0", "scripts": {"test": "run-s unit:*", "unit:a": "jest"}, "jest": {"ci": True}}


def old_rig_with(**changes):
    new = json.dumps(OLD | changes).encode()
    return new, Jest.with_old_rig("package.json", json.dumps(OLD).encode(), new)


@pytest.mark.parametrize(
    "changes",
    [
        {"version": "1.0.1"},
        {"exports": {".": "./week.js"}},
        {"dependencies": {"days": "1"}},
        {"scripts": OLD["scripts"] | {"test:watch": "jest --watch", "prepare": "tsc"}},
    ],
)
def test_a_change_to_the_package_is_not_rig(changes):
    new, merged = old_rig_with(**changes)
    assert merged is new


@pytest.mark.parametrize(
    "changes",
    [
        *({"scripts": OLD["scripts"] | {it: "true"}} for it in ("test", "pretest", "preunit:a", "unit:b")),
        {"scripts": None},
        {"jest": {"testMatch": []}},
        {"mocha": {"grep": "x"}},
        {"name": "tape"},
    ],
)
def test_scripts_and_settings_are_put_back(changes):
    assert json.loads(old_rig_with(version="2.0.0", **changes)[1]) == OLD | {"version": "2.0.0"}


def test_the_tests_inside_a_source_file_are_rig():
    tests = b"if (import.meta.vitest) {\n  it('has days', () => {\n    expect(DAYS).toBe(%d);\n  });\n}\n"
    old, fixed = b"const DAYS = 8;\n" + tests % 7, b"const DAYS = 7;\n" + tests % 7 + b"export {};\n"
    assert Vitest.with_old_rig("week.ts", old, fixed) is fixed
    assert Vitest.with_old_rig("week.ts", old, b"const DAYS = 9;\n" + tests % 9) == b"const DAYS = 9;\n\n" + tests % 7


@pytest.mark.parametrize("new", [b"{", b"[]", b"\xff", b"[" * 100_000], ids=range(4))
def test_a_broken_package_is_all_rig(new):
    assert Jest.with_old_rig("package.json", b"{}", new) is None


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("test/helper.js", "exports.days = 7;"),
        ("test/shared.js", "module.exports = function (test) {\n  test('a', function (t) { t.end(); });\n};"),
        ("test/fixtures/a.js", TAPE),
        ("test/notes.md", TAPE),
    ],
)
def test_no_control_goes_where_it_would_break_other_tests(workspace, path, source):
    assert Tape.control(project_of(workspace, {path: source}), path, "word") is None


@pytest.mark.parametrize("report", [b"<testsuite/>", b'{"key": "0", "outcome": "fine"}', b"[" * 100_000], ids=range(3))
def test_a_broken_report_is_refused(workspace, report):
    with pytest.raises(ReportError, match="Line 1 of the test report"):
        Jest("jest").read(report, project_of(workspace, {}))


def test_half_a_character_in_a_name_stays_text(workspace):
    report = rb'{"key": "0 1", "file": "a.js", "titles": ["\ud83d"], "outcome": "passed"}'
    assert [it.name for it in Jest("jest").read(report, project_of(workspace, {}))] == [r"a.js > \ud83d"]
