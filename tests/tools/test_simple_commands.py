"""Which command lines are only programs with fixed arguments. Bash itself says what the words are."""

import random
import subprocess
import sys

import pytest

from handrail.tools.bash.prefixes import simple_commands

RECORDER = "for name in git a b; do eval \"$name() { printf '%s\\\\0' $name \\\"\\$@\\\"; printf '\\\\1'; }\"; done\n"


def quoted(text):
    return f"\"$(cat <<'EOF'\n{text}\nEOF\n)\""


def run_by_bash(command, folder):
    ran = subprocess.run(["bash", "-c", RECORDER + command], cwd=folder, capture_output=True, text=True, check=False)
    assert not ran.stderr, command
    return [line.split("\0")[:-1] for line in ran.stdout.split("\1")[:-1]]


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "git add -A && git commit -m " + quoted('Fix `size` (for "1 kB")\n\n- 修复'),
        "git add . ; git commit -m 'a; b $(c)'\n\n# then\ngit log -1 # the last\n",
        'git commit -m "two\nlines, \\"quoted\\" \\$5 \\n" --author="A B"c',
        "git add a\\ b \\\n  c &&\n  git reset HEAD~1 HEAD^ stash@{0} '' issue#3;",
    ],
)
def test_the_words_are_those_that_bash_passes(command, tmp_path):
    assert simple_commands(command) == run_by_bash(command, tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        *("", "# nothing", "a | b", "a || b", "a & b", "a &", "(a)", "{ a; }", "! a", "a &&", "if a; then b; fi"),
        *(
            "a > f",
            "a < f",
            "> f a",
            "a 2>&1",
            "a <<< x",
            "a <<'E'\nx\nE",
            "a <(b)",
            "X=1 a",
            "X=1; a",
            "export X=1; a",
        ),
        *("time a", "coproc a", "while a; do b; done", "for x in y\ndo a\ndone"),
        *("unset X; a", "'export' X; a", "a;; b"),
        *("a $X", 'a "$X"', "a $(b)", 'a "$(b)"', "a `b`", 'a "`b`"', "a $((1))", "a $'x'", "$X a"),
        *("a *", "a ?", "a [x]", "a {x,y}", "a ~", "a x=~", "a x:~/y", "f() { a; }"),
        *("a\rb", "a\n\\\nb", "a x\\\ny", "a \\  x", "a 'x", "a \0", "a \ud800"),
        'a "$(cat <<EOF\n$(b)\nEOF\n)"',
        "a \"$(cat <<'EOF' > f\nx\nEOF\n)\"",
        "a \"$(cat <<'EOF'\nx\nEOF\nb\n)\"",
        "a \"$(cat f <<'EOF'\nx\nEOF\n)\"",
        "a " + quoted('x\nEOF)"; b "'),
        "a " + quoted("x\nEOF\nb\ncat <<'EOF'"),
    ],
)
def test_anything_else_is_not_simple(command):
    assert simple_commands(command) is None


def test_on_macos_a_quoted_text_may_not_close_its_own_substitution(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert simple_commands("a " + quoted("Fix `x` (really)")) == [["a", "Fix `x` (really)"]]
    assert simple_commands("a " + quoted('x )"; b "(')) is None


def test_bash_agrees_on_arbitrary_lines(tmp_path):
    parts = [*" " * 8, *"ab\n\t\\'\"#;~=!,^@{}$é", " && a", "; b", "\na ", "\\\n", "'x y'", '"x"', quoted("x 'y'")]
    chance = random.Random(1)
    lines = ("a " + "".join(chance.choices(parts, k=chance.randint(1, 8))) for _ in range(1500))
    simple = {line: words for line in lines if (words := simple_commands(line))}
    known = {line: words for line, words in simple.items() if all(each[0] in ("a", "b") for each in words)}
    assert len(known) > 150
    for line, words in known.items():
        assert words == run_by_bash(line, tmp_path), line


def test_a_path_in_the_runs_folder_is_a_fixed_argument():
    paths = ('"$RUN_DIR/FIX.md"', "$RUN_DIR/FIX.md", '"$RUN_DIR"/FIX.md')
    assert simple_commands(f"git {' '.join(paths)}") == [["git", *["$RUN_DIR/FIX.md"] * 3]]
    others = ("$RUN_DIR/git", "git $RUN_DIR--exec=x", 'git "$RUN_DIR/$(a)"', "git $RUN_DIRS/x", "git $RUN_DIR/*")
    assert [simple_commands(command) for command in others] == [None] * 5
