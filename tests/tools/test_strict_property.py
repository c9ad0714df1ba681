"""Seeded random scripts, run by real bash both as they are written and in their strict form.

Each script is made of steps that log their name and end with a given status. The generator knows which of the steps
nobody tests, so bash's own run of the plain script tells whether one of those failed.
"""

import os
import random
import subprocess

from handrail.tools.bash.strict import strict

BASH = os.environ.get("TEST_BASH", "/bin/bash")
SCRIPTS = int(os.environ.get("ARBITRARY_RUNS", "80"))
STEP = 'step() { echo "$1" >> log; echo "$1 $3"; return "$2"; }; export -f step; '
ARGUMENTS = ["", "'a; b | c'", '"$(echo ")")"', "a#b", "\\\n  x", "$'\\''", "${u:-;}", "`echo a`", "done", "2>&1", "价"]
HEREDOCS = ["false | x\n", "it's ) $HOME\n", "fi\n\n"]


class Writer:
    def __init__(self, seed):
        self.dice, self.count, self.failures, self.heredocs = random.Random(seed), 0, set(), ""

    def step(self, status=None):
        """With no status it is untested, and fails now and then."""
        self.count += 1
        if status is None and (status := 3 * (self.dice.random() < 0.08)):
            self.failures.add(f"s{self.count}")
        text = f"step s{self.count} {status} {self.dice.choice(ARGUMENTS)}"
        # Older versions of bash read a heredoc as soon as a block ends, even if the line goes on.
        text = text.replace("\\\n", "") if self.heredocs else text
        if self.dice.random() < 0.1:
            self.heredocs += f"{self.dice.choice(HEREDOCS)}END\n"
            text += " <<'END'"
        return text

    def tested(self):
        return self.step(self.dice.choice([0, 1]))

    def negated(self):
        fails = self.dice.random() < 0.1
        self.failures |= {f"s{self.count + 1}"} if fails else set()
        return f"! {self.step(0 if fails else 1)}"

    def line_end(self):
        heredocs, self.heredocs = self.heredocs, ""
        return self.dice.choice(["\n", " # it's | a; note\n"]) + heredocs

    def end(self):
        return "; " if self.dice.random() < 0.4 else self.line_end()

    def block(self, depth):
        return "".join(self.statement(depth) + self.end() for _ in range(self.dice.randint(1, 3)))

    def substitution(self, depth):
        waiting, self.heredocs = self.heredocs, ""
        text = f"v=$( {self.step()} | cat{self.line_end()}){'; echo $v' * depth}"
        self.heredocs = waiting
        return text

    def statement(self, depth):
        step, tested, block = self.step, self.tested, lambda: self.block(depth - 1)
        shapes = [
            step,
            self.negated,
            lambda: f"{step()} && {step()}",
            lambda: f"{tested()} || {step()}",
            lambda: f"{tested()} | cat || true",
            lambda: f"{tested()}{self.end()}echo $(($? + 1)) | cat",
            lambda: f"{step(1)} && exit 9{self.end()}{step()}",
            lambda: f"{step()} | {self.dice.choice(['tail -1', 'head -1', 'grep -q s', 'cat | sort'])}",
            lambda: f"{step()} | {self.line_end() if not self.heredocs else ''}while read -r l; do echo got; done",
            lambda: f"! {step()} | grep -q absent",
            lambda: f"if {tested()} | grep -q s; then echo found; fi",
        ]
        nested = [
            lambda: f"if {tested()}{self.end()}then {block()}else {block()}fi",
            lambda: f"for n in 1 2; do {block()}done",
            lambda: f"case a in b) ;; a | c) {block()} ;; esac",
            lambda: f"{{ {block()}}} | cat",
            lambda: f"( {block()})",
            lambda: f"f{(name := self.dice.getrandbits(30))}() {{ {block()}}}; f{name}",
            lambda: step() if self.heredocs else self.substitution(depth),
        ]
        return self.dice.choice(shapes + nested * (depth > 0))()


def run(script, folder):
    (log := folder / "log").write_text("")
    line = [BASH, "-c", f'{STEP}exec "$0" -c -- "$1"', BASH, script]
    ran = subprocess.run(line, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    return ran, log.read_text().split()


def test_a_script_stops_at_its_first_untested_failure_and_otherwise_does_as_bash_does(tmp_path):
    hidden = 0
    for seed in range(SCRIPTS):
        writer = Writer(seed)
        script = writer.block(2) + writer.line_end()
        (plain, steps), (ran, strict_steps) = run(script, tmp_path), run(strict(script), tmp_path)
        assert not plain.stderr, script
        first = next((index for index, name in enumerate(steps) if name in writer.failures), None)
        if first is None:
            assert (ran.returncode, ran.stdout, ran.stderr, strict_steps) == (0, plain.stdout, "", steps), script
        else:
            assert ran.returncode in (1, 3) and strict_steps == steps[: first + 1], script
            hidden += plain.returncode == 0
    assert hidden > SCRIPTS // 10
