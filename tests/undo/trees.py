"""Folders to undo in, and how to compare them. Nothing here uses Handrail's code."""

import os
import stat
import subprocess
from typing import NamedTuple

LAYOUTS = ("no repository", "repository", "empty repository", "nested repositories", "submodule")
SIGNALS = b"signals"
"""An ignored folder, through which a command and the test wait for each other."""
_GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_GIT = "git -c user.name=u -c user.email=u@example.org -c protocol.file.allow=always -c maintenance.auto=false"
_COMMIT = f"{_GIT} init -q --template= && {_GIT} add . && {_GIT} commit -qm first --allow-empty"
_REPOSITORIES = {
    "no repository": ":",
    "repository": _COMMIT,
    "empty repository": f"{_GIT} init -q --template=",
    "nested repositories": f"{_COMMIT} && (cd lib && {_COMMIT}) && {_GIT} init -q --template= src/deep",
    "submodule": f"(cd lib && {_COMMIT}) && {_GIT} init -q --template= && {_GIT} submodule -q add ./lib lib"
    f" && {_GIT} submodule -q absorbgitdirs && {_COMMIT}",
}


class Node(NamedTuple):
    kind: str
    mode: int
    data: bytes


def read_tree(root, *, git=False):
    """Every file, link and folder by its path, but for what is in a `.git`. With `git`, only that."""
    found, root = {}, os.fsencode(root)
    for parent, folders, files in os.walk(root):
        for whole in (os.path.join(parent, name) for name in folders + files):
            path, mode = whole[len(root) + 1 :], os.lstat(whole).st_mode
            if (b".git" in path.split(b"/")) != git or path.startswith(SIGNALS):
                continue
            if stat.S_ISLNK(mode):
                found[path] = Node("link", 0, os.readlink(whole))
            elif stat.S_ISDIR(mode):
                found[path] = Node("folder", stat.S_IMODE(mode), b"")
            else:
                with open(whole, "rb") as file:
                    found[path] = Node("file", stat.S_IMODE(mode), file.read())
    return dict(sorted(found.items()))


def differences(actual, expected):
    """By path, what is there and what should be."""
    pairs = {path: (actual.get(path), expected.get(path)) for path in sorted({*actual, *expected})}
    return {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}


def as_git_sees(tree):
    """A patch knows no folders, and of a mode only whether its owner may run the file."""
    return {path: it._replace(mode=it.mode & 0o100) for path, it in tree.items() if it.kind != "folder"}


def quoted(data):
    """Any bytes but NUL, as one word for bash."""
    return "$'" + "".join(chr(it) if 32 <= it < 127 and it not in b"'\\" else f"\\x{it:02x}" for it in data) + "'"


def shell(script, *folders):
    """Runs the script in each folder."""
    everywhere = "\n".join(f"cd {quoted(os.fsencode(folder))}\n{script}" for folder in folders)
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C", **_GIT_SETTINGS}
    ran = subprocess.run(["bash", "-e"], input=everywhere.encode(), env=env, capture_output=True)
    assert ran.returncode == 0, (script, ran.stderr)


def copy_tree(source, target):
    shell(f"cp -a . {quoted(os.fsencode(target))}", source)
    return target


def make_repositories(layout, workspace):
    shell(_REPOSITORIES[layout], workspace)


def patched(source, patch, scratch):
    """What `git apply` makes of a copy of the folder."""
    copy_tree(source, scratch)
    tidy = "find . -name .git -prune -exec rm -rf {} +; find . -mindepth 1 -type d -empty -delete"
    apply = f"GIT_CEILING_DIRECTORIES=$(dirname $PWD) git apply --allow-empty {quoted(os.fsencode(patch))}"
    shell(f"{tidy}; {apply}", scratch)
    return read_tree(scratch)
