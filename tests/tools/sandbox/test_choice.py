from dataclasses import replace

import pytest

from handrail.base.errors import UsageError
from handrail.tools.sandbox import bubblewrap, choice


async def test_a_broken_bubblewrap_gives_way_to_landlock_unless_it_was_named(bench, monkeypatch):
    bench.configure(sandbox="landlock")
    broken = replace(choice.SANDBOXES[0], wrap=lambda policy: ["/bin/sh", "-c", "echo no namespaces >&2; exit 1"])
    monkeypatch.setattr(choice, "SANDBOXES", (broken, *choice.SANDBOXES[1:]))
    assert choice.choose("auto").name == "landlock"
    with pytest.raises(UsageError, match="no namespaces"):
        choice.choose("bubblewrap")
    monkeypatch.setattr(choice, "SANDBOXES", (broken,))
    assert choice.choose("auto") is None


@pytest.mark.parametrize(
    ("name", "value", "remedy"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "/etc/apparmor.d/bwrap"),
        ("user/max_user_namespaces", "0", "sysctl -w user.max_user_namespaces=10000"),
        ("kernel/unprivileged_userns_clone", "0", "sysctl -w kernel.unprivileged_userns_clone=1"),
        ("kernel/unprivileged_userns_clone", "1", "--security-opt seccomp=unconfined"),
    ],
)
def test_an_installed_bubblewrap_that_fails_gets_its_real_cause(bench, tmp_path, monkeypatch, name, value, remedy):
    bench.configure(sandbox="bubblewrap")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(bubblewrap, "_SYSCTL", tmp_path)
    monkeypatch.setattr(bubblewrap, "_CONTAINER_MARKS", [tmp_path])
    advice = choice.upgrade_advice("auto")
    assert remedy in advice and "is installed" in advice
