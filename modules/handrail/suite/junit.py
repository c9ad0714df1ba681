"""Reading JUnit XML. It has no standard, so each rule here is for what some runner writes.

The code under test can write the report, so it is read as a stream, with limits, and with no entities.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from handrail.base.text import clip
from handrail.suite.project import Project
from handrail.suite.results import Case, Outcome, ReportError
from handrail.suite.unique import with_unique_names

MAX_BYTES = 50_000_000
MAX_ELEMENTS = 1_000_000
MAX_DEPTH = 100
_MAX_MESSAGE = 1500

_SUITES = ("testsuites", "testsuite")
_NOT_XML = re.compile(
    rb"[\x01-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*(?:1[\da-f]|[0-8bcef])|0*(?:[0-8]|1[124-9]|2\d|3[01]));", re.I
)
"""XML forbids these characters, but mocha and Node copy them from coloured messages."""
_COLOUR = re.compile(rb"(?:\x1b|&#x1[bB];|&#27;|#x1B)\[[\d;]*m")
_NOT_A_TEST = re.compile(r"|TestMain|initializationError|\S+\.[cm]?[jt]sx?")
"""The names under which runners report a package, a class or a file that could not be loaded."""


def read_junit(report: bytes, project: Project) -> list[Case]:
    """The report's tests, each under a name of its own. Raises `ReportError`, also if there is none."""
    if len(report) > MAX_BYTES:
        raise ReportError(f"The test report is larger than {MAX_BYTES // 1_000_000} MB.")
    if not report.strip():
        raise ReportError("The test report is empty.")
    reader, parser = _Reader(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = reader.text, _refuse_doctype
    try:
        parser.Parse(report if b"\0" in report[:4] else _NOT_XML.sub(b"", _COLOUR.sub(b"", report)).lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise ReportError(f"The test report is not valid XML ({clip(str(error), 100)}).") from None
    if not reader.tests:
        raise ReportError("The test report lists no tests.")
    names = _Names(project)
    return with_unique_names(names.case(test) for test in reader.tests)


def _refuse_doctype(*_: object) -> None:
    raise ReportError("The test report has a DOCTYPE, which can declare entities. JUnit XML needs none.")


@dataclass(slots=True)
class _Test:
    name: str
    group: str
    suites: tuple[str, ...]
    file: str
    outcome: Outcome = "passed"
    message: list[str] = field(default_factory=list)
    """Its summary, and then the pieces of its text."""


class _Reader:
    def __init__(self) -> None:
        self.tests: list[_Test] = []
        self._open: list[tuple[str, dict[str, str]]] = []
        self._suites: list[tuple[tuple[str, ...], str]] = [((), "")]
        """For each open suite: the names that lead to it, and its file."""
        self._open_tests: list[_Test] = []
        self._message: list[str] | None = None
        self._count = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._check(tag)
        parent = self._open[-1][0] if self._open else ""
        self._open.append((tag, attributes))
        name, (suites, file) = attributes.get("name", ""), self._suites[-1]
        file = attributes.get("file") or file
        if tag == "testsuite":
            self._suites.append(((*suites, name), file))
        elif tag == "testcase":
            self.tests.append(test := _Test(name, attributes.get("classname", ""), suites, file))
            self._open_tests.append(test)
            if attributes.get("status", "").lower() in ("notrun", "skipped", "disabled"):
                test.outcome = "skipped"
            elif "failure" in attributes or attributes.get("status", "").lower() in ("fail", "failed"):
                test.outcome = "failed"
        elif tag in ("failure", "error", "skipped") and parent == "testcase":
            self._judge(self._open_tests[-1], tag, attributes)
        elif tag in ("failure", "error") and parent in _SUITES:
            self.tests.append(test := _Test("", "", suites, file))
            self._judge(test, tag, attributes)

    def end(self, tag: str) -> None:
        self._open.pop()
        self._message = None
        if tag == "testsuite":
            self._suites.pop()
        elif tag == "testcase":
            self._open_tests.pop()

    def text(self, text: str) -> None:
        if self._message is not None:
            self._message.append(text)

    def _check(self, tag: str) -> None:
        self._count += 1
        if not self._open and tag not in _SUITES:
            raise ReportError(f"The test report is not JUnit XML: it begins with <{clip(tag, 60)}>, not <testsuites>.")
        if len(self._open) >= MAX_DEPTH:
            raise ReportError(f"The test report is nested more than {MAX_DEPTH} levels deep.")
        if self._count > MAX_ELEMENTS:
            raise ReportError(f"The test report has more than {MAX_ELEMENTS:,} elements.")

    def _judge(self, test: _Test, tag: str, attributes: dict[str, str]) -> None:
        if test.message and test.outcome != "skipped":
            return
        if tag == "skipped":
            test.outcome = "skipped"
        else:
            # Surefire gives the type of what a test threw. pytest's errors have none, and come from outside the test.
            has_run = tag == "failure" or ("type" in attributes and not test.group.startswith("unittest.loader."))
            test.outcome = "failed" if has_run and not _NOT_A_TEST.fullmatch(test.name) else "broken"
        test.message = self._message = [attributes.get("message", "")]


class _Names:
    """Makes names that are the same wherever the files are laid out."""

    def __init__(self, project: Project) -> None:
        self._paths, self._root = frozenset(project.paths), f"{project.workspace}/"
        self._files: dict[str, str | None] = {}

    def case(self, test: _Test) -> Case:
        name, group, file = map(self._relative, (test.name, test.group, test.file))
        # Node gives every test the class "test", and nests its suites.
        parts = [self._relative(it) for it in test.suites] if group in ("", "test") else [group]
        parts = [it for it in parts if it and not f"{name} ".startswith(f"{it} ") and not name.endswith(f" {it}")]
        if file and file not in (*parts, name) and not self._file_of(group):
            parts.insert(0, file)
        found = file if file in self._paths else self._file_of(group) or self._file_of(name)
        summary, text = "".join(test.message[:1]).strip(), "".join(test.message[1:]).strip()
        message = (text if summary in text else f"{summary}\n{text}").strip()
        whole = " > ".join(filter(None, [*parts, name])) or "(unnamed)"
        return Case(whole, test.outcome, found, clip(message, _MAX_MESSAGE))

    def _relative(self, text: str) -> str:
        """A view that can't be mounted has the workspace's path under a folder of its own."""
        is_path = text.startswith(("/", "file:///")) and self._root in text
        return text.rpartition(self._root)[2] if is_path else text.removeprefix("./")

    def _file_of(self, name: str) -> str | None:
        if name not in self._files:
            self._files[name] = next((it for it in _possible_files(name) if it in self._paths), None)
        return self._files[name]


def _possible_files(name: str) -> Iterator[str]:
    """For a name that is a path, or that of a Python or Java module or class."""
    yield name
    parts = name.split(".", 20) if "." in name or name.startswith("test") else []
    for end in range(len(parts), 0, -1):
        stem = "/".join(parts[:end])
        yield from (f"{stem}.py", f"src/test/java/{stem.partition('$')[0]}.java")
