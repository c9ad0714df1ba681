"""Each Node runner, run for real in the sandbox. Runners are slow to start, so one run shows many things."""

import re
from dataclasses import replace

import pytest

from handrail.base.settings import Settings
from handrail.suite.project import Project
from handrail.suite.results import ReportError
from handrail.suite.runners.node import control
from handrail.suite.runners.node.adapters import Jest, Mocha, NodeTest, Tape, Vitest
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.view import view_of
from tests.support.node import PACKAGES, install, package_json
from tests.support.projects import write

CONTROL = "qwertyuiopasdf"
ASSERT = "const assert = require('node:assert');\n"
NODE = ASSERT + "const { before, describe, it } = require('node:test');\n"
TAPE = "var test = require('tape');\n"
VITEST = "import { beforeAll, beforeEach, describe, expect, it } from 'vitest';\n"


def using(styles):
    """A comment that makes a file seem to use each of these, so that it gets a control for each."""
    return "// " + " ".join(f"{it}()" for it in styles) + "\n"


ASSERTIONS = using(f"t.{it}" for it in control._ASSERTIONS)
MATCHERS = using(f"expect().{it}" for it in control._MATCHERS if "to." not in it and it != "toThrowError")
CHAINS = using(f"expect().{it}" for it in control._MATCHERS if "to." in it)


@pytest.fixture
def run(home, workspace):
    """Gives the project's cases by name, and the outcomes of the controls that were put in `controlled`."""
    install(workspace)

    async def run(kind, files, controlled=(), only=()):
        write(workspace, {".gitignore": "node_modules/\ndist/\n", **files})
        checkpoints = Checkpoints(home, workspace, holder="c1")
        project = Project(view_of(checkpoints, (now := checkpoints.take()).id, now), workspace)
        runner = kind.find(project)
        controls = [kind.control(project, path, CONTROL) for path in controlled]
        project = Project(project.view.changed({k: v for it in controls for k, v in it.files.items()}), workspace)
        plan = runner.plan(project, only)
        view = replace(project.view.changed(plan.files), outputs=["TEST_REPORT"])
        shell = Shell(Settings(home=home, sandbox_read=[str(PACKAGES)]))
        ran = await shell.run(plan.script, Access(workspace=workspace), timeout=120, view=view)
        print(ran.output)
        cases = runner.read(ran.outputs["TEST_REPORT"], project)
        planted = [it.outcome for it in cases if CONTROL in it.name]
        assert not [it for it in cases if CONTROL in it.name and re.search("(Type|Reference)Error", it.message)]
        assert len(planted) == sum(len(it.names) for it in controls)
        return {it.name: it for it in cases if CONTROL not in it.name}, planted

    return run


def outcomes(cases):
    return {name: it.outcome for name, it in cases.items()}


def bdd(start, equal, before="before", todo="it.todo('later');"):
    """The same suite for each runner that has `describe` and `it`."""
    return {
        "test/a.test.js": f"""{start}
describe('week', () => {{
  it('is wrong', () => {{ {equal.format(7, 8)}; }});
  it('is <right> 周', () => {{ {equal.format(7, 7)}; }});
  it('is twice', () => {{}});
  it('is twice', () => {{}});
  it.skip('is left out', () => {{}});
  {todo}
}});
describe('set-up', () => {{
  {before}(() => {{ throw new Error('no database'); }});
  it('needs it', () => {{}});
}});
""",
        "test/b.test.js": f"{start}describe('open', () => {{ it('x', () => {{}}); }});\nsyntax error\n",
        "test/c.test.js": f"{start}process.exit(0);\nit('never', () => {{}});\n",
        "test/d.test.js": f"{start}it('is last', () => {{}});\n",
    }


def check_bdd(cases, more):
    assert outcomes(cases) == {
        "test/a.test.js > week > is wrong": "failed",
        "test/a.test.js > week > is <right> 周": "passed",
        "test/a.test.js > week > is twice": "passed",
        "test/a.test.js > week > is twice #2": "passed",
        "test/a.test.js > week > is left out": "skipped",
        "test/a.test.js > week > later": "skipped",
        "test/a.test.js > set-up > needs it": "broken",
        "test/b.test.js": "broken",
        "test/c.test.js": "broken",
        "test/d.test.js > is last": "passed",
        **more,
    }
    wrong = cases["test/a.test.js > week > is wrong"]
    assert wrong.file == "test/a.test.js" and "8" in wrong.message and "test/a.test.js:" in wrong.message
    assert "node_modules" not in wrong.message and "\x1b" not in wrong.message
    assert "exit" in cases["test/c.test.js"].message


async def test_node(run):
    files = bdd(NODE, "assert.strictEqual({}, {})") | {
        "package.json": package_json("node --test --test-reporter spec | cat"),
        "test/helper.js": "exports.days = 7;",
        "test/script.js": ASSERT + "assert.ok(true);",
        "test/e.test.mjs": "import test from 'node:test';\nimport { deepEqual as same } from 'node:assert/strict';\n"
        "test('outer', async (t) => {\n  await t.test('inner', () => same(1, 1));\n});\n",
    }
    cases, controls = await run(NodeTest, files, ["test/a.test.js", "test/e.test.mjs"])
    more = {
        "test/script.js": "passed",
        "test/e.test.mjs > outer": "passed",
        "test/e.test.mjs > outer > inner": "passed",
    }
    check_bdd(cases, more | {"test/a.test.js > set-up": "broken"})
    assert controls == ["failed"] * 2 and "SyntaxError" in cases["test/b.test.js"].message


async def test_node_runs_only_the_files_asked_for_and_sees_an_exit_in_a_test(run):
    exits = NODE + "it('leaves', () => new Promise(() => setTimeout(() => process.exit(0), 1)));"
    files = {"test/a.js": exits, "test/b.js": NODE + "it('b', () => {});", "test/c d.js": NODE + "it('c', () => {});"}
    cases, _ = await run(NodeTest, files, only=["test/a.js", "test/c d.js"])
    assert outcomes(cases) == {"test/a.js": "broken", "test/c d.js > c": "passed"}


async def test_mocha(run):
    files = bdd(ASSERT, "assert.strictEqual({}, {})", todo="it('later');") | {
        "package.json": package_json("mocha --bail test/*.*js", mocha={"bail": True, "parallel": True}),
        "test/b2.test.js": "describe('throws', () => { throw new Error('early'); });",
        "test/e.test.mjs": "import assert from 'node:assert';\nlet tries = 0;\n"
        "it('is retried', function () { this.retries(1); assert(tries++); });\nit('exits', () => process.exit(0));\n",
    }
    cases, controls = await run(Mocha, files, ["test/a.test.js", "test/e.test.mjs"])
    more = {"test/b2.test.js": "broken", 'test/a.test.js > set-up > "before all" hook for "needs it"': "broken"}
    more |= {"test/e.test.mjs > is retried": "passed", "test/e.test.mjs > exits": "broken", "test/e.test.mjs": "broken"}
    check_bdd(cases, more)
    assert controls == ["failed"] * 2 and "no database" in cases["test/a.test.js > set-up > needs it"].message


async def test_mocha_reports_what_only_leaves_out(run):
    files = {"test/a.js": "it('a', () => {});", "test/b.js": "it.only('b', () => {});"}
    cases, _ = await run(Mocha, files | {"package.json": package_json("mocha --forbid-only")})
    assert outcomes(cases) == {"test/a.js > a": "skipped", "test/b.js > b": "passed"}


SNAPSHOTS = """
it.only('is old', () => { expect(8).toMatchInlineSnapshot(`7`); });
it.only('is new', () => { expect(8).toMatchSnapshot(); });
it('is left out', () => {});
"""
SNAPSHOT_OUTCOMES = {
    "test/e.test.js > is old": "failed",
    "test/e.test.js > is new": "failed",
    "test/e.test.js > is left out": "skipped",
}


async def test_jest(run):
    files = bdd("", "expect({}).toBe({})", "beforeAll") | {
        "package.json": package_json("jest -u --runInBand --coverage", jest={"bail": 1, "transform": {}}),
        "test/e.test.js": SNAPSHOTS,
    }
    files["test/d.test.js"] += MATCHERS
    cases, controls = await run(Jest, files, ["test/a.test.js", "test/d.test.js"])
    check_bdd(cases, SNAPSHOT_OUTCOMES)
    assert set(controls) == {"failed"} and len(controls) > 20


async def test_vitest(run):
    files = bdd(VITEST, "expect({}).toBe({})", "beforeAll") | {
        "package.json": package_json("vitest --watch -u", type="module"),
        "vitest.config.js": "export default { test: { bail: 1, update: true, pool: 'threads' } };",
        "test/e.test.js": VITEST + SNAPSHOTS,
        "test/f.test.ts": VITEST + "const days: number = 7;\nit('is typed', () => { expect(days).to.equal(7); });\n"
        "describe('each', () => { beforeEach(() => { throw new Error('no'); }); it('needs it', () => {}); });\n",
    }
    files["test/d.test.js"] += MATCHERS + CHAINS
    cases, controls = await run(Vitest, files, ["test/a.test.js", "test/d.test.js", "test/f.test.ts"])
    more = {"test/f.test.ts > is typed": "passed", "test/f.test.ts > each > needs it": "broken"}
    check_bdd(cases, SNAPSHOT_OUTCOMES | more | {"test/a.test.js > set-up": "broken"})
    assert set(controls) == {"failed"} and len(controls) > 35


async def test_tape(run):
    files = {
        "package.json": package_json("nyc tape 'test/*.*js' | tap-spec"),
        "test/a.js": TAPE
        + """
test('is wrong', function (t) { t.equal(7, 7); t.deepEqual([7], [8], 'days'); t.end(); });
test('throws', function (t) { null.days; });
test('throws later', function (t) { setTimeout(function () { throw new Error('late'); }); });
test('never ends', function (t) { t.ok(true); });
test('falls short', function (t) { t.plan(2); t.ok(true); t.end(); });
test('asserts nothing', function (t) { t.end(); });
test('exits', function (t) { t.ok(true); process.exit(0); });
test('is left out', { skip: true }, function (t) { t.fail(); });
test('is for later', { todo: true }, function (t) { t.fail(); t.end(); });
test('outer', function (t) { t.test('inner', function (st) { st.ok(true); st.end(); }); });
require('./shared/days')(test);
""",
        "test/shared/days.js": "module.exports = function (test) {\n  test('is shared', async (t) => t.pass());\n};",
        "test/b.js": "require('./missing');",
        "test/c.mjs": "process.exit(0);",
        "test/d.mjs": "import tape from 'tape';\ntape('is last', async (t) => t.pass());\n",
    }
    files["test/d.mjs"] += ASSERTIONS
    cases, controls = await run(Tape, files, ["test/a.js", "test/d.mjs"])
    failed = ["is wrong", "throws", "throws later", "never ends", "falls short"]
    assert outcomes(cases) == {
        **{f"test/a.js > {it}": "failed" for it in failed},
        **{f"test/a.js > {it}": "skipped" for it in ["asserts nothing", "is left out", "is for later"]},
        **dict.fromkeys(
            ["test/a.js > outer", "test/a.js > outer > inner", "test/a.js > is shared", "test/d.mjs > is last"],
            "passed",
        ),
        **dict.fromkeys(["test/a.js > exits", "test/a.js", "test/b.js", "test/c.mjs"], "broken"),
    }
    assert "expected: [ 8 ]\nactual: [ 7 ]" in cases["test/a.js > is wrong"].message
    assert set(controls) == {"failed"} and len(controls) > 30


async def test_tape_started_by_node_with_only(run):
    files = {
        "package.json": package_json("node test"),
        "test/index.js": "require('./a');\nrequire('./b');",
        "test/a.js": TAPE + "test('a', async (t) => t.pass());",
        "test/b.js": TAPE + "test.only('b', async (t) => t.pass());",
    }
    cases, _ = await run(Tape, files)
    assert outcomes(cases) == {"test/a.js > a": "skipped", "test/b.js > b": "passed"}


async def test_a_control_passes_when_the_code_under_test_disarms_its_kind_of_assertion(run):
    files = {
        "package.json": package_json("mocha"),
        "week.js": "require('node:assert').deepEqual = () => {};",
        "test/a.js": ASSERT + "describe('week', () => {\n  it('a', () => { require('../week'); assert.equal(1, 1); "
        "assert.deepEqual(1, 2); });\n});",
    }
    cases, controls = await run(Mocha, files, ["test/a.js"])
    assert outcomes(cases) == {"test/a.js > week > a": "passed"} and controls == ["failed", "passed"]


async def test_the_build_runs_and_the_lint_and_audit_do_not(run):
    scripts = {
        "pretest": "npm run lint && rm -rf dist && tsc",
        "lint": "exit 1",
        "unit": "mocha dist/test",
        "posttest": "exit 1",
    }
    options = '{"outDir": "dist", "rootDir": ".", "strict": true, "lib": ["es5"], "types": [], "skipLibCheck": true}'
    files = {
        "package.json": package_json("cross-env DAYS=7 c8 npm run unit && tape other.js && node more.js", scripts),
        "tsconfig.json": f'{{"compilerOptions": {options}}}',
        "test/week.ts": "declare const process: any, it: (title: string, body: () => void) => void;\n"
        "it('has days', () => { if (process.env.DAYS !== '7') throw new Error(); });\n",
        "dist/test/week.js": "it('is stale', () => {});",
        "other.js": TAPE + "test('other', async (t) => t.pass());",
        "more.js": "console.log('It is wrong.'); process.exit(1);",
    }
    cases, controls = await run(Mocha, files, ["test/week.ts"])
    expected = {"test/week.ts > has days": "passed", "other.js > other": "passed", "node more.js": "broken"}
    assert outcomes(cases) == expected and controls == ["failed"]
    assert cases["node more.js"].message == "It is wrong."


async def test_a_runner_that_cannot_start_gives_no_results(run):
    with pytest.raises(ReportError, match="`mocha -r missing` failed, and no test was run"):
        await run(Mocha, {"package.json": package_json("mocha -r missing"), "test/a.js": "it('a', () => {});"})
