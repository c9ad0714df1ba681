"""Writing tests that must fail, in the manner of the file that they are added to.

There is one for each kind of assertion that the file makes, since code under test could disarm just one kind.
"""

import re
import zlib
from collections.abc import Iterator

SOURCE = re.compile(r"\.[cm]?[jt]sx?$")

_EQUAL = "equal equals isEqual is strictEqual strictEquals deepEqual deepEquals deepStrictEqual same isEquivalent"
_UNEQUAL = "notEqual notEquals isNot not notStrictEqual notDeepEqual notDeepStrictEqual notSame notLooseEqual"
_THROWS = "function () { throw new Error('$a'); }"
_ASSERTIONS = {
    **dict.fromkeys([*_EQUAL.split(), "looseEqual", "deepLooseEqual"], "$a, $b"),
    **dict.fromkeys(_UNEQUAL.split(), "$a, $a"),
    **dict.fromkeys(["ok", "true", "assert", "isTrue", "isOk"], "$a > $b"),
    **dict.fromkeys(["notOk", "false", "isFalse"], "$a < $b"),
    **dict.fromkeys(["error", "ifError"], "new Error('$a')"),
    "throws": "function () { return $a; }",
    "doesNotThrow": _THROWS,
    "match": "'$a', /$b/",
    "doesNotMatch": "'$a', /$a/",
    "include": "[$a], $b",
    "rejects": "Promise.resolve($a)",
    "fail": "'$a'",
}
"""Arguments with which each method of `assert`, chai's `assert` or tape's `t` fails. `$a` is less than `$b`."""
_NOT_IN_TAPE = {"rejects", "include", "isTrue", "isOk", "isFalse", "deepStrictEqual", "notDeepStrictEqual"}

_MATCHERS = {
    **dict.fromkeys(["toBe", "toEqual", "toStrictEqual", "toBeCloseTo", "toBeGreaterThan"], ("$a", "$b")),
    **dict.fromkeys(["toBeFalsy", "toBeNull", "toBeUndefined", "toMatchSnapshot"], ("$a", "")),
    **dict.fromkeys(["toContain", "toContainEqual", "toHaveLength"], ("[$a]", "$b")),
    **dict.fromkeys(["toThrow", "toThrowError", "to.throw"], ("function () { return $a; }", "")),
    **dict.fromkeys(["to.equal", "to.eql", "to.deep.equal", "to.be.equal", "to.be.above"], ("$a", "$b")),
    **dict.fromkeys(["to.include", "to.contain", "to.have.length", "to.have.lengthOf"], ("[$a]", "$b")),
    **dict.fromkeys(["to.be.true", "to.be.ok"], ("$a > $b", None)),
    **dict.fromkeys(["to.be.false", "to.be.null", "to.be.undefined"], ("$a", None)),
    **dict.fromkeys(["not.toBe", "not.toEqual", "to.not.equal"], ("$a", "$a")),
    "toBeTruthy": ("$a > $b", ""),
    "toBeDefined": ("undefined", ""),
    "toBeLessThan": ("$b", "$a"),
    "toMatch": ("'$a'", "/$b/"),
    "toMatchObject": ("{ id: $a }", "{ id: $b }"),
    "toHaveProperty": ("{ id: $a }", "'id', $b"),
    "toMatchInlineSnapshot": ("$a", "`$b`"),
}
"""For each matcher of `expect`, a value and arguments with which it fails. None for a matcher that is not called."""

_ASSERT_MODULE = r"(?:node:)?assert(?:/strict)?|chai|vitest"
_TEST_MODULE = r"tape|node:test"
_CALL = r"^[ \t]*(?:await |void )?((?:test\.)?(?:{}))(?:\.\w+)*[(`]"


def imports(source: str, module: str) -> list[str]:
    """What each top-level import of the module binds, such as `assert` or `{ equal, ok }`."""
    named = rf"""['"](?:{module})['"]"""
    bound = r"([\w$\s,*]{0,200}?(?:\{[^{}]{0,2000}\})?)"
    forms = rf"^import {bound}\s*from {named}|^(?:const|let|var|import|[ \t]*,) {bound} ?= ?require\({named}\)"
    return ["".join(it).strip() for it in re.findall(forms, source, re.MULTILINE)]


def failing_tests(source: str, name: str, *, is_tape: bool) -> tuple[str, list[str]] | None:
    """Code to put at the end of a file, and the titles of its tests. None if the file declares no test."""
    if not (declare := _declaring_function(source)):
        return None
    low = zlib.crc32(name.encode()) % 400 + 2
    bodies = [*dict.fromkeys(_tape_bodies(source) if is_tape else _bodies(source))] or ["throw new Error('$a');"]
    titles = [f"{name} {number:02}" for number in range(1, len(bodies) + 1)]
    code = ""
    for title, body in zip(titles, bodies, strict=True):
        body = body.replace("$a", str(low)).replace("$b", str(low + len(name)))
        code += (
            f"\n{declare}('{title}', function ({'t' if re.match(r'(return )?t[.]', body) else ''}) {{\n  {body}\n}});\n"
        )
    # Mocha runs a test outside any group first, and so before code that the other tests load.
    if not is_tape and (group := re.search(_CALL.format("describe|suite|context"), source, re.MULTILINE)):
        code = f"\n{group[1]}('{name}', function () {{{code}}});\n"
    return code, titles


def _declaring_function(source: str) -> str | None:
    if found := re.search(_CALL.format("it|test|specify"), source, re.MULTILINE):
        # In a file of shared tests, the function may be an argument, which is unknown at the file's end.
        word = found[1].partition(".")[0]
        called = rf"^(await |void )?({word}|describe|suite|context)\b"
        bound = rf"^(import|const|let|var|[ \t]*,) ?[\w\s,{{:]{{0,500}}\b{word}\b"
        return found[1] if re.search(f"{called}|{bound}", source, re.MULTILINE) else None
    for binding in imports(source, _TEST_MODULE):
        for word in re.findall(r"[\w$]+", binding.partition("{")[0]):
            if found := re.search(rf"^[ \t]*({re.escape(word)}(?:\.test|\.it)?)\(", source, re.MULTILINE):
                return found[1]
    return None


def _tape_bodies(source: str) -> Iterator[str]:
    used = {"equal", *re.findall(r"\b(?:\w?\w?t\d?|assert|test)\.(\w+)\(", source)} - _NOT_IN_TAPE
    yield from (f"t.{it}({_ASSERTIONS[it]});\n  t.end();" for it in _ASSERTIONS if it in used)
    yield from (f"t.plan(1);\n  {it}\n  t.pass();" for it in _bodies(source) if not it.startswith(("return", "t.")))


def _bodies(source: str) -> Iterator[str]:
    def asserting(callee: str, method: str) -> str:
        return f"{'return ' if method == 'rejects' else ''}{callee}({_ASSERTIONS[method]});"

    objects = {"t.assert"} if re.search(r"\bt\.assert\.", source) else set()
    for binding in imports(source, _ASSERT_MODULE):
        whole, _, parts = binding.partition("{")
        objects |= {f"{it}{inner}" for it in re.findall(r"[\w$]+", whole) for inner in ("", ".strict", ".assert")}
        for original, alias in re.findall(r"(\w+)(?:(?: as |: ?)([\w$]+))?", parts):
            if original in ("assert", "strict"):
                objects.add(alias or original)
            elif original in _ASSERTIONS:
                yield asserting(alias or original, original)
    for it in sorted(objects):
        for method in re.findall(rf"(?<![\w$.]){re.escape(it)}(?:\.(\w+))?\(", source):
            if method in _ASSERTIONS or (not method and it.rpartition(".")[2] != "chai"):
                yield asserting(f"{it}.{method}" if method else it, method or "ok")
    expect = re.search(r"(?<![\w$.])((?:chai\.)?expect)\(", source)
    for matcher, (value, arguments) in _MATCHERS.items():
        call = "" if arguments is None else f"({arguments})"
        if expect and re.search(rf"\.{re.escape(matcher)}\b", source):
            yield f"{expect[1]}({value}).{matcher}{call};"
        if matcher.startswith("to.") and re.search(rf"\.should{re.escape(matcher[2:])}\b", source):
            yield f"void ({value}).should{matcher[2:]}{call};"
