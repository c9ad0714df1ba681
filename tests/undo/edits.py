"""Random edits by a run and by its user, as shell commands. Nothing here uses Handrail's code.

The run's edits may go anywhere. Each one claims what it touches, and the user's edits keep clear of those claims, so by
construction nothing overlaps until `overlap` is called. A text file has a top, a gap and an end. One of the two has
the top, the other has the end, and so both can edit one file.
"""

import os
import re
from itertools import count
from typing import NamedTuple

from tests.undo.trees import SIGNALS, quoted, read_tree

_NAMES = (
    *(b"plain", b"code.py", b"Makefile", b"with space", b" edges ", b"-dash", b'quo"te', b"back\\slash", b"tab\there"),
    *(b"line\nbreak", b"esc\x1b[31m", b"*[glob]?", b"#hash", b"!bang", b".hidden", b"caf\xe9", b"\xff\xfe"),
    *("é".encode(), "e\u0301".encode(), "中文".encode(), b"$RUN_DIR", b"x" * 200),
)
_MODES = (0o600, 0o640, 0o644, 0o664, 0o700, 0o755)
_SOMETIMES_IGNORED = (b"draft.txt", b"private.txt")
"""Lines come and go in .gitignore for these. The second is ignored at first."""


class Edit(NamedTuple):
    script: str
    claims: dict[bytes, str]
    """What it changes of each path: `lines`, `mode` or `all`."""
    tool: tuple[str, dict[str, str]] | None = None
    """A call of a file tool that does the same."""


def _is_under(path, folder):
    return path.startswith(folder + b"/")


def _word(path):
    return quoted(b"./" + path)


def _put(path, data):
    text = re.sub(rb"\W", lambda it: b"\\n" if it[0] == b"\n" else b"\\x%02x" % ord(it[0]), data).decode()
    return f"printf '{text}' > {_word(path)}"


def _as_text(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


class Edits:
    def __init__(self, random, workspace):
        self._random, self._workspace, self._numbers = random, workspace, count()
        self._runs_zone, self._users_zone = random.sample([b"top", b"end"], 2)
        self.claims, self.tracked = {}, set()
        self.has_mixed = False
        """The run has replaced or moved a file that both had edited, so no patch can hold the run's part alone."""
        self._shared = set()
        self._new_folders = set()
        """Those that the run made where there was nothing. The user may put files in them."""

    def first_files(self):
        """The script that fills an empty workspace."""
        folders = [b"", b"", b"src/", b"src/deep/", b"lib/", b"lib/", b"own/", b"docs/"]
        files = [folder + self._name() for folder in folders]
        texts = [*_SOMETIMES_IGNORED, b"notes", b"src/main", b"lib/main"]
        return "\n".join(
            [
                f"mkdir -p src/deep lib own docs empty/inner {SIGNALS.decode()}; chmod 700 own",
                *(f"{_put(it, self._content())}; chmod {self._random.choice(_MODES):o} {_word(it)}" for it in files),
                *(_put(it, self._text()) for it in texts),
                "ln -s notes link; ln -s src folder-link; ln -s nowhere broken-link",
                _put(b".gitignore", b"/%s/\n#draft.txt\nprivate.txt\n" % SIGNALS),
            ]
        )

    def by_run(self, limit):
        """Up to `limit` edits for one call. They touch different paths, so each works whatever became of the others."""
        tree, edits, taken = self._tree(), [], set()
        ignored = set(tree[b".gitignore"].data.split(b"\n")) & set(_SOMETIMES_IGNORED)
        while len(edits) < limit:
            edit = self._any(tree, self._runs_zone)
            if edit is None:
                continue
            # git ignores no file that it tracks.
            tracked = self.tracked if "all" not in edit.claims.values() else set()
            if not any(self._meets(path, [*taken, *(ignored - (tracked & {path}))]) for path in edit.claims):
                edits.append(edit)
                taken |= set(edit.claims)
        for edit in edits:
            for path, what in edit.claims.items():
                if self._meets(path, self._new_folders, above=False):
                    self._new_folders -= {it for it in self._new_folders if it == path or _is_under(it, path)}
                elif edit.script.startswith("mkdir") and not self._meets(path, self.claims):
                    self._new_folders.add(path)
                self.has_mixed |= what == "all" and self._meets(path, self._shared, above=False)
                self.claims.setdefault(path, set()).add(what)
        return edits

    def by_user(self, busy=()):
        """An edit that overlaps with none of the run's. It also keeps off the `busy` paths, which a call is writing."""
        tree = self._tree()
        shared = [it for it, what in self.claims.items() if "all" not in what and it in tree]
        while True:
            dice = self._random.random()
            if dice < 0.1 and (folders := sorted(self._new_folders & set(tree))):
                folder = self._random.choice(folders)
                if not self._meets(folder, busy):
                    return f"mkdir -p {_word(folder)}; {_put(folder + b'/' + self._name(), self._content())}"
            if dice < 0.5 and shared:
                path = self._random.choice(shared)
                edit = self._random.choice([self._line, self._line, self._chmod])(tree, path, self._users_zone)
            else:
                edit = self._any(tree, self._users_zone)
            if edit and all(self._is_free(*it) and not self._meets(it[0], busy) for it in edit.claims.items()):
                self._shared |= edit.claims.keys() & self.claims.keys()
                return edit.script

    def beside(self, busy):
        """One of the `busy` files, and a script that edits it elsewhere than the run does. None if there is none."""
        tree = self._tree()
        edits = (self._line(tree, it, self._users_zone) for it in busy if it in tree and self._is_free(it, "lines"))
        return next(((*it.claims, it.script) for it in edits if it), None)

    def overlap(self, users_tree):
        """A path that the run has changed, and a script that changes the same thing again. None if there is none."""
        tree, choices = self._tree(), []
        for path in sorted({*tree, *users_tree} - {b".gitignore"}):
            now, before, parent = tree.get(path), users_tree.get(path), os.path.dirname(path)
            parents = [it.get(parent) for it in (tree, users_tree)] if parent else []
            kinds = {it.kind for it in (now, before) if it}
            if now == before or "folder" in kinds or not all(it and it.kind == "folder" for it in parents):
                continue
            if now and before and now.data == before.data:
                choices.append((path, f"chmod 604 {_word(path)}"))
            elif self.claims.get(path) == {"lines"} and (own := self._lines(now) - self._lines(before)):
                choices += [(path, f"sed -i s/{min(own).decode()}/overlap/ {_word(path)}")] * 3
            else:
                choices.append((path, f"rm -f {_word(path)}; {_put(path, b'overlap')}"))
        return self._random.choice(choices) if choices else None

    def _tree(self):
        """Without what Handrail keeps there while it works: an empty `.handrail` folder, and drafts."""
        return {path: it for path, it in read_tree(self._workspace).items() if b"handrail" not in path}

    def _is_free(self, path, what):
        own = self.claims.get(path, set())
        clash = {"lines": own & {"all"}, "mode": own - {"lines"}, "all": own}[what]
        return not (clash or self._meets(path, set(self.claims) - {path}))

    @staticmethod
    def _meets(path, others, *, above=True):
        return any(it == path or _is_under(it, path) or (above and _is_under(path, it)) for it in others)

    def _any(self, tree, zone):
        """None if the edit that was drawn does not fit the path that was drawn."""
        ways = (
            *(self._line, self._line, self._line, self._line, self._chmod, self._create, self._create, self._rewrite),
            *(self._remove, self._rename, self._rename, self._change_kind, self._make_folder, self._ignore),
        )
        return self._random.choice(ways)(tree, self._random.choice(sorted(tree)), zone)

    def _line(self, tree, path, zone):
        if tree[path].kind != "file" or not (lines := sorted(it for it in self._lines(tree[path]) if zone in it)):
            return None
        old, new = self._random.choice(lines).decode(), self._token(zone).decode()
        end = "\\r" if b"\r" in tree[path].data else ""
        script, text = self._random.choice([(f"s/{old}/{new}/", new), (f"s/{old}/{new}{end}\\n&/", f"{new}\n{old}")])
        tool = (name := _as_text(b"./" + path)) and ("edit_file", {"path": name, "old": old, "new": text})
        return Edit(f"sed -i '{script}' {_word(path)}", {path: "lines"}, tool or None)

    def _chmod(self, tree, path, _):
        if tree[path].kind == "file":
            return Edit(f"chmod {self._random.choice(_MODES):o} {_word(path)}", {path: "mode"})
        return None

    def _create(self, tree, near, _):
        path, data = self._near(tree, near), self._content()
        if self._random.random() < 0.2:
            target = self._random.choice([near, b"..", b"gone", self._name()])
            return Edit(f"ln -s -- {quoted(target)} {_word(path)}", {path: "all"})
        name, text = _as_text(b"./" + path), _as_text(data)
        tool = ("write_file", {"path": name, "content": text}) if name and text and "\0" not in text else None
        return Edit(_put(path, data), {path: "all"}, tool)

    def _make_folder(self, tree, near, _):
        folder, (name, text) = self._near(tree, near), (b"/inner/" + self._name(), self._text())
        if self._random.random() < 0.4:
            return Edit(f"mkdir {_word(folder)}", {folder: "all"})
        tool = (given := _as_text(b"./" + folder + name)) and ("write_file", {"path": given, "content": text.decode()})
        script = f"mkdir -p {_word(folder + b'/inner')}; {_put(folder + name, text)}"
        return Edit(script, {folder: "all"}, tool or None)

    def _rewrite(self, tree, path, _):
        if tree[path].kind == "file" and self._may_go(path):
            return Edit(_put(path, self._content()), {path: "all"})
        return None

    def _remove(self, _, path, __):
        return Edit(f"rm -r {_word(path)}", {path: "all"}) if self._may_go(path) else None

    def _rename(self, tree, path, _):
        other = self._random.choice(sorted(tree))
        replaces = self._random.random() < 0.2 and "folder" not in (tree[path].kind, tree[other].kind)
        target = other if replaces else self._near(tree, other)
        if not (self._may_go(path) and self._may_go(target)) or self._meets(path, [target]):
            return None
        return Edit(f"mv -T {_word(path)} {_word(target)}", {path: "all", target: "all"})

    def _change_kind(self, tree, path, _):
        becomes = {
            "file": _put(path, self._content()),
            "link": f"ln -s {self._random.choice(['lib', 'notes', 'gone'])} {_word(path)}",
            "folder": f"mkdir {_word(path)}; {_put(path + b'/' + self._name(), self._content())}",
        }
        kind = self._random.choice([it for it in becomes if it != tree[path].kind or it == "link"])
        return Edit(f"rm -r {_word(path)}; {becomes[kind]}", {path: "all"}) if self._may_go(path) else None

    def _ignore(self, tree, *_):
        name = self._random.choice(_SOMETIMES_IGNORED).decode()
        change = f"s/^#{name}/{name}/" if f"#{name}".encode() in tree[b".gitignore"].data else f"s/^{name}/#&/"
        return Edit(f"sed -i '{change}' .gitignore", {b".gitignore": "all"})

    def _may_go(self, path):
        """Repositories stay where they are, so that each `.git` can be compared."""
        repositories = (os.path.dirname(it) for it in read_tree(self._workspace, git=True) if it.endswith(b".git"))
        return not (path.startswith(b".git") or self._meets(path, repositories, above=False))

    def _near(self, tree, path):
        return os.path.join(path if tree[path].kind == "folder" else os.path.dirname(path), self._name())

    def _name(self):
        name = self._random.choice(_NAMES)
        return name[:1] + b"n%dn" % next(self._numbers) + name[1:]

    def _token(self, zone):
        return b"%s%d_" % (zone, next(self._numbers))

    @staticmethod
    def _lines(node):
        return set(re.findall(rb"(?:top|end)\d+_", node.data)) if node else set()

    def _text(self):
        end = self._random.choice([b"\n", b"\n", b"\r\n"])
        lines = [self._token(zone) for zone, size in ((b"top", 3), (b"gap", 8), (b"end", 3)) for _ in range(size)]
        return end.join(lines) + self._random.choice([end, end, b""])

    def _content(self):
        odd = [b"", b"\0" + self._random.randbytes(40), b"caf\xe9 %d\n" % next(self._numbers), b"a\rb\x0cc\n-- \n\\ d"]
        return self._random.choice([self._text()] * 4 + odd)
