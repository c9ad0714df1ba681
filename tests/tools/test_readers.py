import pytest

from handrail.tools.bash.readers import only_reads


@pytest.mark.parametrize(
    "command",
    [
        "ls",
        "cat a.py | head -20",
        "cd src && grep -rn 'a > b; $x' . 2>/dev/null",
        "git diff; git status",
        "sed -n 1,9p a",
    ],
)
def test_a_plain_look_at_files_only_reads(command):
    assert only_reads(command)


@pytest.mark.parametrize(
    "command",
    [
        *("cat a > b", "cat a 2>b", "cat a | tee b", "ls; rm a", "ls\nrm a", "ls & rm a", "catalogue", "ls $(rm a)"),
        *('ls "`rm a`"', "cat <(rm a)", "git diff --out'put'=a", "git checkout a", "git -c a=b log", "PATH=. ls"),
        *("sed -n 1p -i a", "sed -n '1w b' a", "ls \\; 'a", "ls " + "a " * 20_000 + ">"),
    ],
    ids=lambda it: it[:30],
)
def test_anything_else_may_write(command):
    assert not only_reads(command)
