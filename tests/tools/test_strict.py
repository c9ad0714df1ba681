import os
import shutil
import subprocess
import sys
import time

import pytest

from handrail.tools.bash.strict import strict
from handrail.tools.shell import MAX_SCRIPT_BYTES, strict_script
from handrail.tools.tool import Access, ToolError
from tests.support.needs import need

BASH = os.environ.get("TEST_BASH", "/bin/bash")
PYTHON = f"{sys.executable} -IS"
SUITE = "sh -c 'seq 200000; exit 3'"


@pytest.fixture
def bash(tmp_path):
    (tmp_path / "f").write_text("x\ny\n")

    def run(script):
        variables = {"PATH": os.environ["PATH"], "RUN_DIR": str(tmp_path)}
        line = [BASH, "-c", "--", script]
        return subprocess.run(
            line, cwd=tmp_path, env=variables, input="in\n", capture_output=True, text=True, timeout=60
        )

    return run


@pytest.mark.parametrize(
    ("command", "status", "line"),
    [
        (f"{SUITE} | tail -20", 3, 1),
        (f"{SUITE} 2>&1 | head -5", 3, 1),
        (f"{SUITE} | grep -q 1", 3, 1),
        (f"yes | {SUITE} | cat | head -1", 3, 1),
        ("sh -c 'echo a; sleep 0.1; echo b; exit 3' | head -1", 3, 1),
        ("sh -c 'echo a; exit 141' | head -1", 141, 1),
        ("false\ntrue", 1, 1),
        ("true\n\n# it's a comment\nfalse; true # and so's this", 1, 4),
        ("false && true\ntrue", 1, 1),
        ("! grep x f\ntrue", 1, 1),
        ("! { true; }\ntrue", 1, 1),
        ("[[ a == b ]]\ntrue", 1, 1),
        ("(( 1 == 2 ))\ntrue", 1, 1),
        ("true | true | true\nfalse > out\ntrue", 1, 2),
        ("a=1 b=2\n\\false\ntrue", 1, 2),
        ("time { false; true; }", 1, 1),
        ('false; echo "status: $?"', 1, 1),
        ("false\nif true; then true; s=$?; fi", 1, 1),
        ("false\ntrue || exit $?", 1, 1),
        ("for n in 1 2; do\n  test $n = 2\ndone", 1, 2),
        ("for n in 1 2; do false && break; done\ntrue", 1, 1),
        ("if true; then\n  false\n  true\nfi", 1, 2),
        ("case a in\n  (b|a) false; true;;\nesac", 1, 2),
        ("(cd .; false; true)\ntrue", 1, 1),
        ("{ false; true; } | tail", 1, 1),
        ("main() { suite; }\nsuite() {\n  false\n  true\n}\nmain", 1, 3),
        ('out="$(false | tail)"\necho "$out"', 1, 1),
        ("false | while read l; do true; done", 1, 1),
        ("cat f | while read l; do test $l = y; done", 1, 1),
        ("cat f | while read l; do [ $l = x ] && exit 4; done\ntrue", 4, 1),
        ("while read l; do true; done < missing\ntrue", 1, 1),
        ("sh <<'EOF' 2>&1 | tail\nexit 5\nEOF\ntrue", 5, 1),
        ("cat <<EOF > g\ntext\nEOF\nfalse\ntrue", 1, 4),
        ("v=$(sh <<EOF | tail\nexit 5\nEOF\n)\ntrue", 5, 1),
        ("grep -q x f && false\ntrue", 1, 1),
        ("grep z f | tail -1", 1, 1),
        ("grep x missing | wc -l", 2, 1),
        ("! no-such-program | grep -q error", 1, 1),
        ("set +e\nfalse\nset -e\nfalse && true\ntrue", 1, 4),
        ("set -x\nfalse | tail", 1, 2),
    ],
)
def test_a_failure_that_bash_lets_through_fails_and_is_named(bash, command, status, line):
    assert bash(command).returncode == 0
    ran = bash(strict(command))
    assert ran.returncode == status and f"Line {line} failed with status {status}: " in ran.stderr


@pytest.mark.parametrize(
    "command",
    [
        "false | tail || exit 1",
        "sh -c 'echo 3 passed; exit 1' | grep -q passed || { echo no; exit 1; }",
        "die() { exit 1; }\nsh -c 'echo ok; exit 1' | grep -q ok || die",
        "if false | tee log; then true; else exit 1; fi",
        "false | tail; test $? -eq 0",
    ],
)
def test_testing_a_pipe_sees_the_failure_in_it(bash, command):
    assert (bash(command).returncode, bash(strict(command)).returncode) == (0, 1)


@pytest.mark.parametrize(
    "command",
    [
        "yes | head -1",
        "seq 300000 | grep -q 1\necho next",
        "tr -dc a < /dev/urandom | head -c 0; yes | tr y n | head -1",
        f"{PYTHON} -c 'for n in range(200000): print(n)' 2>/dev/null | grep -q 1",
        f"{PYTHON} -c 'while True: print(\"y\" * 999)' 2>/dev/null | head -1",
        "while true; do echo y; sleep 0.01; done | head -1",
        "(while sleep 0.01; do echo ready; done >> f) > /dev/null & tail -f f | grep -q ready; kill $!",
        "false || true\nfalse | tail || :\necho next",
        "if false; then echo a; elif false | grep -q x; then echo b; else echo c; fi",
        "if sh -c 'echo error; exit 1' | grep -q error; then exit 7; fi",
        "sh -c 'echo error; exit 1' | grep -q error && exit 7\ntrue",
        "{ sh -c 'echo usage; exit 2' || true; } | grep usage",
        "false; test $? -eq 1",
        'false\n# why\ns=$?\necho "$s"',
        "false\nif [ $? -ne 0 ]; then echo handled; fi",
        "false\ncase $? in 1) echo one;; esac",
        "false; (( $? == 1 ))",
        "false; echo $? > status; cat status",
        "false; cat <<EOF\n$?\nEOF",
        'true | false | true\necho "${PIPESTATUS[1]}"',
        "false && s=0 || s=$?\necho $s",
        "grep -q z f && exit 1\ngrep -q z f && { echo found; exit 1; }\necho clean",
        "grep -q z f && exit 1",
        "die() { echo no; exit 1; }\ngrep -q z f && die\necho clean",
        "[ -f .env ] && . .env\ngrep -q z f && found=1\necho next",
        "for n in 1 2; do grep -q z f && exit 1; done\necho clean",
        "for n in 1 2; do [ $n = 1 ] && continue; echo $n; done",
        "n=0; ((n++)); let m=0; read -r -d '' v < f; echo $n $v",
        "has() { grep -q z f; grep -q x f; }\nif has; then echo yes; fi",
        "! cat f | grep -q z",
        "! cat f | grep -q x",
        "! sh -c 'echo error; exit 1' | grep -q error",
        "! grep z f | grep -v allowed\necho next",
        "grep z f | wc -l; grep z f | while read l; do echo $l; done",
        'cat f | while read l; do n=$l; echo $l; done; echo "[$n]"',
        "cat <<EOF | tr a b\na; false | $(echo a)\nEOF\ncat <<-'E F'; cat <<\\B\n\t! x\n\tE F\n)\nB\necho end",
        "cat f |  # why\n  sort -r |\n  head -1 \\\n  ;echo next",
        "echo 'a;\nb' \"c | $(echo \")\")\" $'\\'' ${u:-;} `echo a; echo b`",
        "a=(1 # one\n 2); echo ${a[1]} $((1 | 2)) a#b; [[ a =~ ^(a|b)$ && 1 < 2 ]]",
        "if true; then (echo a) fi; { { echo b; } }; for ((n = 0; n < 1; n++)) { echo c; }",
        "mkdir -p d; cd $_; basename $PWD",
        "false &\necho next",
        "for f in a b; do grep -qs x $f && exit 0; done\necho neither; exit 1",
        "for n in 1 2; do [ $n -gt 5 ] && break; done\necho next",
        "cat <<EOF |\nbody\nEOF\n  tr b B\necho next",
        "((echo a) | cat); echo next",
        "v=$(cat <<'EOF'\nit's\nEOF\n); echo $v",
        "f() { echo a; echo b; }; export -f f; f; bash -c f",
        "cat | cat; cat",
        "echo a | cat\nno-such-program",
        "trap 'echo bye >&2' EXIT; echo a | cat; exit 4",
        "PATH=/nowhere; echo a | { read l; echo $l; }",
        "set +e\nfalse\nset +o pipefail\nfalse | cat",
        "set -euo pipefail\necho a | cat\n! echo a | grep b\ngrep z f | wc -l",
    ],
)
def test_what_the_author_deals_with_keeps_its_plain_meaning(bash, command):
    plain, ran = bash(command), bash(strict(command))
    assert (ran.returncode, ran.stdout) == (plain.returncode, plain.stdout)
    assert [line for line in ran.stderr.splitlines() if not line.startswith("Line ")] == plain.stderr.splitlines()


@pytest.mark.parametrize(
    "command",
    [
        'bad=$(grep -l TODO f f)\ntest -z "$bad"',
        'n=$(grep -c z f)\ntest "$n" -eq 0',
        'bad=$(cat f|grep z); [ -z "$bad" ]',
        'bad=$(cd . && grep z f | head -5); [ -z "$bad" ]',
        'bad=$(echo f | xargs grep z; find . -type f -exec grep z {} +); [ -z "$bad" ]',
        'bad=$(for p in z w; do grep $p f; done); [ -z "$bad" ]',
        'bad=$(grep z <<EOF\na\nEOF\n); [ -z "$bad" ]',
        'todo() { grep z f; }\ntest -z "$(todo)"',
        'test -z "$(grep z f)" && [[ $(grep -c z f) -eq 0 && -z $(command -v no-such-program) ]]',
        'set -eu\nexport V=$(grep z f) W=$(echo a  b)\necho "[$V$W]"',
        'test -z "$(grep z f)" || exit 1\n! test -n "$(grep z f)"',
        "test \"$(sh -c 'echo usage; exit 2' || true)\" = usage",
        'test "$(false; echo $?)" = 1; s=$(false; echo $?); echo $s',
        'v=$(< f); test "$(<f)" = "$v"; echo "$v"',
        'v=a; [[ -n $v || -n $(false) ]]; export W=${v:-$(false)}; echo "$W"',
        'a=($(echo 1 2) "$(echo 3 4)"); (( $(echo 2) > 1 )); [[ ab =~ ^$(echo a). ]]; echo ${#a[@]}',
        'false; test $? -eq "$(echo 1)"; test -n "$(echo a)"; echo $_',
        'if [ -z "$(false)" ]; then echo "a$(false)"; fi; test -n "$(false)" || echo b',
        'test -z "$(false)" || test -z "$(true)" || exit 1; test -z "$(true)"',
        'set +e\ntest -z "$(false)"',
    ],
)
def test_a_substitution_that_finds_nothing_or_is_dealt_with_passes(bash, command):
    plain, ran = bash(command), bash(strict(command))
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, plain.stdout, "")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ('bad=$(grep x f)\ntest -z "$bad"', 1),
        ('bad=$(grep z missing)\ntest -z "$bad"', 2),
        ('bad=$(false | grep z)\ntest -z "$bad"', 1),
        ('bad=$(cd missing && grep z f)\ntest -z "$bad"', 1),
        ("out=$(grep -q z f; echo ok)\ntrue", 1),
        ("v=$(grep z f)", 1),
        ('v=$(grep z f) && echo "$v"\ntrue', 1),
        ("a=$(exit 3) b=$(true)\ntrue", 3),
        ('test -z "$(no-such-program -l .)"', 127),
        ('! test -n "$(no-such-program -l .)"', 1),
        ('test -z "$(grep z missing)"', 2),
        ('[ "$(false | wc -l)" -eq 0 ]', 1),
        ("[[ $(exit 3) == $(exit 4)$(true) ]]", 3),
        ("(( $(echo 1; exit 3) == 1 ))", 3),
        ("test \"$(sh -c 'echo usage; exit 2')\" = usage", 2),
        ('test -z "$(test -z "$(exit 3)")"', 3),
        ("export V=$(false)", 1),
        ("f() { local v=$(false; true); true; }\nf", 1),
        ('set -u\nreadonly v="${u:-$(exit 3)}"', 3),
        ('true|test -z "$(exit 3)"', 3),
    ],
)
def test_a_failure_in_a_substitution_fails_and_is_named_once(bash, command, status):
    ran = bash(strict(command))
    assert (ran.returncode, ran.stderr.count("failed with status")) == (status, 1)


@pytest.mark.parametrize(
    "command",
    [
        'test -z "$(no-such-program)" || { echo unformatted; exit 1; }',
        "v=$(grep z f) || exit 1\ntrue",
        "set -e\nv=$(grep z f)\ntrue",
        "has() { grep z f; }\nhas\nv=$(has)\ntrue",
    ],
)
def test_a_substitution_or_a_search_that_the_author_requires_fails(bash, command):
    assert bash(strict(command)).returncode == 1


@pytest.mark.parametrize("status", [0, 1])
def test_node_ends_with_its_own_status_when_its_reader_leaves(bash, status):
    need(shutil.which("node"), "node")
    program = f"process.stdout.write('x\\n'.repeat(1e6)); process.exitCode = {status}"
    ran = bash(strict(f'node -e "{program}" | head -1'))
    assert (ran.returncode, ran.stdout) == (status, "x\n") and "EPIPE" not in ran.stderr


def test_printing_the_status_deals_with_it_where_the_output_is_data(bash):
    ran = bash(strict("""false; echo "{\\"code\\": $?}" """, prints_data=True))
    assert (ran.returncode, ran.stdout) == (0, '{"code": 1}\n')


@pytest.mark.parametrize("command", ["pytest -q", "cd a && npm test\n", "python -c 'a; b | c' || true", "", "# no"])
def test_a_command_with_one_status_is_left_as_it_is(command):
    assert strict(command) == command


@pytest.mark.parametrize("last", ["echo 'a", "echo $(a", "if a; then", "a |", "a && ; b", "fi", "a \\", "(" * 5000])
def test_a_command_that_cannot_be_read_is_not_run(last):
    with pytest.raises(ToolError, match="can't read line 2 as bash"):
        strict(f"true\n{last}")


def test_a_long_command_is_read_quickly():
    began = time.process_time()
    assert strict("a | b && c\n" * 9000).count("|| exit") == 9000
    assert time.process_time() - began < 5


async def test_a_script_in_the_run_folder_is_held_to_the_same_rules(bash, tmp_path):
    async def run(text, command='bash "$RUN_DIR/suite.sh" one'):
        (tmp_path / "suite.sh").write_bytes(text.encode("latin-1"))
        return bash(await strict_script(command, Access(tmp_path, run_dir=tmp_path)))

    failed = await run("#!/bin/bash\nfalse && true\necho 'done'\n")
    assert (failed.returncode, failed.stderr) == (1, "Line 2 of suite.sh failed with status 1: false && true\n")
    assert (await run("! true\ntrue", "bash -exo pipefail ${RUN_DIR}/suite.sh")).returncode == 1
    passed = await run('# café\nyes | head -1\n[ "${BASH_SOURCE[0]}" = "$0" ] && basename "$0" && printf "$1\\n"\n')
    assert (passed.returncode, passed.stdout) == (0, "y\nsuite.sh\none\n")
    assert (await run("echo old", 'echo "echo new" > suite.sh; bash "$RUN_DIR/suite.sh"')).stdout == "new\n"
    assert (await run('[ -z "$1" ] || bash "$RUN_DIR/suite.sh"\necho a')).stdout == "a\na\n"
    assert (await run("", 'bash "$RUN_DIR/missing.sh"')).returncode == 127
    for text, cause in [("echo 'a", "can't read line 1"), ("\0", "be text"), ("#" * MAX_SCRIPT_BYTES + "#", "at most")]:
        refused = await run(text)
        assert refused.returncode == 126 and cause in refused.stderr


async def test_no_file_outside_the_run_folder_is_read(bash, tmp_path):
    (run_dir := tmp_path / "run").mkdir()
    (tmp_path / "private").write_text("dummy key")
    (run_dir / "link.sh").symlink_to(tmp_path / "private")
    os.mkfifo(run_dir / "pipe.sh")
    for command in (f'bash "$RUN_DIR/{name}"' for name in ("link.sh", "../private", "pipe.sh")):
        script = await strict_script(command, Access(tmp_path, run_dir=run_dir))
        assert "dummy key" not in script and bash(script).returncode == 126
