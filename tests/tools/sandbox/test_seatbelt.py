"""Only the profile's text is tested here; nothing runs it."""

import re
from dataclasses import replace

from handrail.tools.sandbox.choice import SANDBOXES
from handrail.tools.sandbox.launch import Launcher

WANTED_AND_NOT = ("hw.ncpu", "kern.osrelease", "kern.procargs2", "kern.proc.all")


def profile_of(bench, network=False):
    launcher, seatbelt = Launcher(bench.settings, ()), SANDBOXES[-1]
    line = launcher.launch("true", replace(bench.access, network=network), seatbelt, unsandboxed=False).job.line[:-4]
    assert line[:2] == ["/usr/bin/sandbox-exec", "-p"] and line[-1] == "--"
    return line[2], dict(argument.removeprefix("-D").split("=", 1) for argument in line[3:-1])


def last_word(profile, parameters, operation, path):
    """The verdict of the last rule for `operation` over `path`."""
    rules = re.findall(r'\((allow|deny) ([^()]*) \(subpath \(param "(\w+)"\)\)\)', profile)
    return [rule for rule, names, key in rules if operation in names.split() and path.is_relative_to(parameters[key])][
        -1
    ]


def test_paths_are_parameters_and_never_profile_text(bench, tmp_path):
    folder = tmp_path / 'odd ") (name'
    folder.mkdir()
    bench.allow(workspace=folder)
    profile, parameters = profile_of(bench)
    assert str(folder) in parameters.values()
    assert "odd" not in profile and str(tmp_path) not in profile
    assert set(re.findall(r'\(param "(\w+)"\)', profile)) == set(parameters)
    assert profile.startswith("(version 1)\n(deny default)") and profile.count("(") == profile.count(")")


def test_inner_rules_come_last(bench, tmp_path, user_home):
    bench.start_run()
    bench.allow(workspace=tmp_path)
    profile, parameters = profile_of(bench)
    expected = {
        tmp_path / "a": ["allow", "allow"],
        tmp_path / ".git/config": ["allow", "deny"],
        tmp_path / ".handrail": ["allow", "deny"],
        user_home / ".ssh/id_test": ["deny", "deny"],
        bench.home / "config.toml": ["deny", "deny"],
        bench.access.run_dir: ["allow", "allow"],
        bench.access.workflow_dir: ["allow", "deny"],
    }
    operations = ("file-read-data", "file-write*")
    assert {path: [last_word(profile, parameters, name, path) for name in operations] for path in expected} == expected


def test_the_network_is_opened_only_when_granted(bench):
    assert '(remote ip "*:*")' not in profile_of(bench)[0]
    assert '(remote ip "*:*")' in profile_of(bench, network=True)[0]


def test_toolchains_get_the_services_that_they_need_and_no_process_s_environment(bench):
    closed, opened = profile_of(bench)[0], profile_of(bench, network=True)[0]
    assert "com.apple.bsd.dirhelper" in closed and '(allow network-bind network-inbound (local ip "*:*"))' in closed
    assert "com.apple.SecurityServer" in opened and "com.apple.SecurityServer" not in closed
    (readable,) = re.findall(r"\(allow [^()]*sysctl-read\s*((?:\(sysctl-name[^()]*\)\s*)*)\)", opened)
    names = re.findall(r'\(sysctl-name(-prefix)? "(.*?)"\)', readable)
    allowed = [any(it.startswith(name) if prefix else it == name for prefix, name in names) for it in WANTED_AND_NOT]
    assert allowed == [True, True, False, False]
