import tomllib

import pytest

from handrail.tools.sandbox import toolchains

FILES = [
    (
        ".npmrc",
        "registry=https://me:planted@r.invalid/\n//r.invalid/:_authToken=planted\n_auth = planted\n; was planted\n"
        "//r.invalid/:_password=planted\nkey=planted\ninit-author-name=A\n",
        "registry=https://r.invalid/\ninit-author-name=A\n",
    ),
    (
        ".config/pip/pip.conf",
        "[global]\nindex-url = https://planted@r.invalid/simple\nextra-index-url =\n  https://me:pl@nted@s.invalid/\n",
        "[global]\nindex-url = https://r.invalid/simple\nextra-index-url =\n  https://s.invalid/\n",
    ),
    (
        ".cargo/config.toml",
        '[registries]\nown = { index = "x", token = "planted" }\n[registry]\ntoken = "planted"\ndefault = "own"\n',
        '[registries]\nown = { index = "x" }\n[registry]\ndefault = "own"\n',
    ),
    (
        ".cargo/config.toml",
        '[env]\nANYTHING = "planted"\n[build]\njobs = 2 # was planted\n[a]\nsecret = """\nplanted\n"""\n',
        "[build]\njobs = 2\n[a]\n",
    ),
    (
        ".m2/settings.xml",
        "<settings><servers>\n<server><id>a</id><password>planted</password></server></servers><!-- planted -->"
        "<mirrors><url>https://r.invalid</url></mirrors><sonar.token>planted</sonar.token></settings>",
        "<settings><mirrors><url>https://r.invalid</url></mirrors></settings>",
    ),
]


@pytest.mark.parametrize(("name", "text", "kept"), FILES, ids=[it[0] for it in FILES])
@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
def test_settings_are_kept_and_logins_are_not(tmp_path, name, text, kept, mark, ending):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(mark + text, "utf-8", newline=ending)
    (copy,) = dict(toolchains.settings_copies(tmp_path)).values()
    if name.endswith(".toml"):
        assert tomllib.loads(copy) == tomllib.loads(kept) and "planted" not in copy
    else:
        assert copy == kept
