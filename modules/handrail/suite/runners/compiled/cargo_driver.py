"""Runs `cargo test` in the sandbox, and writes each test's result to $TEST_REPORT. It imports nothing of Handrail's.

The arguments are those of `cargo test`, then `--`, then the test files to run, if not all.

Stable Rust has no report, and the code under test can print whatever the harness prints. So Cargo builds the tests,
runs the doc examples, and hands over each test program's folder and variables in place of running it. Each program is
then asked for its list of tests and run with `--logfile`, and nothing that it prints counts as a result.
"""

import json
import marshal
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

Case = tuple[str, str, str | None, str]

_MAX_MESSAGE = 1500
_HAND_OVER = """import marshal, os, sys
notes, built, *line = sys.argv[1:]
if not line[0].startswith(built): os.execv(line[0], line)
with open(os.path.join(notes, os.path.basename(line[0])), 'wb') as file:
    marshal.dump((os.getcwd(), {**os.environ}), file)
"""
"""Cargo's `runner`. It is given the doc examples too, which are built elsewhere, and runs those."""
_SELECTING = re.compile(r"(?:-p|--package|--exclude)=.*|--workspace|--all")
_OUTCOMES = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
_EXAMPLE = re.compile(r"(?m)^(ok|failed|ignored) ((.+?) - (.*?) ?\(line (\d+)\))")
_NOISE = re.compile(r"(?m)^note: run with `RUST_BACKTRACE.*\n?|^warning: `--logfile`.*\n?|(?<=') \(\d+\)(?= panicked)")


class Ran(NamedTuple):
    status: int
    output: str
    log: str = ""

    def messages(self) -> dict[str, str]:
        """What each failed test printed."""
        parts = re.split(r"(?m)^---- (.+) stdout ----$", self.output)
        return {
            name: _message(it.partition("\nfailures:\n")[0]) for name, it in zip(parts[1::2], parts[2::2], strict=True)
        }

    def ending(self) -> str:
        how = f"was killed by signal {-self.status}" if self.status < 0 else f"exited with status {self.status}"
        return f"The test program {how}.\n{_message(self.output[-_MAX_MESSAGE:])}"


def _run(line: list[str], *, logged: bool = False, **how: Any) -> Ran:
    """The output goes to a file: a pipe would be held open by any server that a test leaves running."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile() as log:
        line = [*line, "--logfile", log.name] if logged else line
        status = subprocess.run(line, stdout=output, stderr=output, **how).returncode
        output.seek(0)
        return Ran(status, output.read().decode(errors="replace"), log.read().decode(errors="replace"))


def _message(text: str) -> str:
    return _NOISE.sub("", text).strip()[:_MAX_MESSAGE]


def _broken(root: str, message: str) -> Case:
    """For a whole target. If its first file holds no test, which files do is not known."""
    has_tests = os.path.isfile(root) and b"#[test]" in Path(root).read_bytes()
    return root, "broken", root if has_tests else None, message


class Program:
    """One target's tests, compiled."""

    def __init__(self, artifact: dict[str, Any], note: Path) -> None:
        self._path, self._target = artifact["executable"], artifact["target"]
        self._manifest = Path(artifact["manifest_path"])
        self._root: str = os.path.relpath(self._target["src_path"])
        self._folder, self._variables = marshal.loads(note.read_bytes())

    def cases(self) -> Iterator[Case]:
        if not self._has_harness():
            ran = self._run()
            yield self._root, "failed" if ran.status else "passed", self._root, ran.ending() if ran.status else ""
            return
        listing = self._run("--list")
        if listing.status or not re.search(r"(?m)^\d+ tests?, \d+ benchmarks?$", listing.output):
            yield _broken(self._root, f"It stopped before its tests began. {listing.ending()}")
            return
        tests = re.findall(r"(?m)^(.+): (?:test|benchmark)$", listing.output)
        if not tests:
            return
        found = self._results(whole := self._run(logged=True), tests)
        is_explained = len(found) == len(tests) and (
            not whole.status or any(it[0] == "failed" for it in found.values())
        )
        # A crash takes the other tests with it, so each of those is run alone.
        for test in [it for it in tests if it not in found]:
            alone = self._run("--exact", test, logged=True)
            if not (result := self._results(alone, [test]).get(test)):
                result, is_explained = ("failed" if alone.status < 0 else "broken", alone.ending()), True
            found[test] = result
        for test, (outcome, message) in found.items():
            yield f"{self._root}::{test}", outcome, self._file(test), message
        if not is_explained:
            yield _broken(self._root, whole.ending())

    def _run(self, *arguments: str, logged: bool = False) -> Ran:
        return _run([self._path, *arguments], logged=logged, cwd=self._folder, env=self._variables)

    def _results(self, ran: Ran, tests: list[str]) -> dict[str, tuple[str, str]]:
        """An entry of the log is the outcome, perhaps a reason of several lines, and the test's name."""
        found, messages, known = dict[str, tuple[str, str]](), ran.messages(), set(tests)
        for outcome, rest in re.findall(
            r"(?ms)^(ok|failed|ignored)([: ].*?)\n(?=ok |failed[: ]|ignored[: ]|\Z)", ran.log
        ):
            test = rest[1:] if rest[1:] in known else rest.rpartition(" ")[2]
            if test in known and found.get(test, ("passed",))[0] == "passed":
                found[test] = _OUTCOMES[outcome], messages.get(test, "") if outcome == "failed" else ""
        return found

    def _has_harness(self) -> bool:
        kind = self._target["kind"][0]
        try:
            manifest = tomllib.loads(self._manifest.read_text("utf-8-sig"))
        except ValueError:
            return True
        if kind not in ("bin", "test", "example", "bench"):
            return bool(manifest.get("lib", {}).get("harness", True))
        return all(it.get("harness", True) for it in manifest.get(kind, ()) if it.get("name") == self._target["name"])

    def _file(self, test: str) -> str:
        """The file of the innermost module around the test that has one."""
        file, folder = self._root, os.path.dirname(self._root)
        for module in test.split("::")[:-1]:
            folder = os.path.join(folder, module.removeprefix("r#"))
            file = next(filter(os.path.isfile, (f"{folder}.rs", f"{folder}/mod.rs")), file)
        return file


class Cargo:
    def __init__(self, options: list[str], metadata: dict[str, Any]) -> None:
        self._options, self._metadata = options, metadata

    def cases(self, only: list[str]) -> list[Case]:
        """One target that does not compile keeps Cargo from running any, so each is then tried alone."""
        targets = [(package, target) for package in self._packages() for target in package["targets"]]
        wanted = [it for it in targets if it[1]["kind"] == ["test"] and os.path.relpath(it[1]["src_path"]) in only]
        if only and len(wanted) == len(only) and not any(it.get("required-features") for _, it in wanted):
            targets, chosen = wanted, [f"--test={it['name']}" for _, it in wanted]
        else:
            chosen = []
        cases, error = self._test([*self._options, *chosen])
        if error:
            cases = [case for package, target in targets for case in self._alone(package, target)]
            if not any(case[1] == "broken" for case in cases):
                cases.append(("cargo build", "broken", None, error))
        return cases

    def _packages(self) -> list[dict[str, Any]]:
        def named(*options: str) -> list[str]:
            return [value for name, _, value in (it.partition("=") for it in self._options) if name in options]

        packages = [it for it in self._metadata["packages"] if it["name"] not in named("--exclude")]
        if named("--workspace", "--all"):
            return packages
        if names := named("-p", "--package"):
            return [it for it in packages if it["name"] in names]
        return [it for it in packages if it["id"] in self._metadata.get("workspace_default_members", [it["id"]])]

    def _alone(self, package: dict[str, Any], target: dict[str, Any]) -> Iterator[Case]:
        kind, root = target["kind"][0], os.path.relpath(target["src_path"])
        options = [*(it for it in self._options if not _SELECTING.fullmatch(it)), f"--package={package['id']}"]
        flag = f"--{kind}={target['name']}" if kind in ("bin", "test", "example", "bench") else "--lib"
        for part in [flag] * target["test"] + ["--doc"] * target["doctest"]:
            cases, error = self._test([*options, part])
            yield from cases
            if error and "requires the features" not in error:
                yield _broken(root, error)

    def _test(self, options: list[str]) -> tuple[list[Case], str]:
        """The results, or else why nothing could be built."""
        with tempfile.TemporaryDirectory() as notes:
            built = self._metadata.get("build_directory") or self._metadata["target_directory"]
            runner = json.dumps([sys.executable, "-I", "-S", "-c", _HAND_OVER, notes, built], ensure_ascii=False)
            line = ["cargo", "test", *options, "--message-format=json", f"--config=target.'cfg(all())'.runner={runner}"]
            ran = _run_with_examples(line if "--no-fail-fast" in line else [*line, "--no-fail-fast"])
            building, _, testing = ran.output.partition('{"reason":"build-finished","success":true}')
            events = [json.loads(it) for it in building.split("\n") if it.startswith('{"reason":')]
            if not testing and ran.status:
                return [], _build_error(events, building)
            cases = list(_examples(ran._replace(output=testing), self._metadata["workspace_root"]))
            for artifact in (it for it in events if it.get("executable") and it["profile"]["test"]):
                if not (note := Path(notes, os.path.basename(artifact["executable"]))).exists():
                    sys.exit("Cargo's settings name a `runner` for the tests, so Handrail can't run them itself.")
                cases += Program(artifact, note).cases()
            return cases, ""


def _run_with_examples(line: list[str]) -> Ran:
    """Each run of rustdoc would empty a log that is a file, so theirs is a pipe."""
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as copier:
            pipe = copier.stdin.fileno() if copier.stdin else 0
            ran = _run([*line, "--", "--logfile", f"/dev/fd/{pipe}"], pass_fds=[pipe])
        log.seek(0)
        return ran._replace(log=log.read().decode(errors="replace"))


def _examples(ran: Ran, top: str) -> Iterator[Case]:
    """A doc example is numbered among those of its item, since its line changes with every edit above it."""
    counts, messages, has_failed = Counter[tuple[str, str]](), ran.messages(), False
    for outcome, title, file, item, _ in sorted(_EXAMPLE.findall(ran.log), key=lambda it: int(it[4])):
        file = os.path.relpath(os.path.join(top, file))
        counts[file, item] += 1
        name = f"{file}::{item}{' ' * bool(item)}(example {counts[file, item]})"
        message, has_failed = messages.get(title, ""), has_failed or outcome == "failed"
        is_broken = outcome == "failed" and message.startswith("error")
        yield name, "broken" if is_broken else _OUTCOMES[outcome], file, message
    if ran.status and not has_failed:
        yield "doc examples", "broken", None, _message(ran.output[-_MAX_MESSAGE:])


def _build_error(events: Iterable[dict[str, Any]], output: str) -> str:
    said = (it["message"] for it in events if it["reason"] == "compiler-message")
    errors = dict.fromkeys(it["rendered"] for it in said if it["level"].startswith("error"))
    return _message("".join(errors) or output[max(output.find("error:"), 0) :]) or "Cargo failed."


def main() -> None:
    report, end = os.environ.pop("TEST_REPORT"), sys.argv.index("--")
    os.environ |= {"RUST_BACKTRACE": "0", "CARGO_TERM_COLOR": "never"}
    try:
        listing = _run(["cargo", "metadata", "--no-deps", "--format-version=1"])
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    if metadata := re.search(r'(?m)^\{"packages":.*', listing.output):
        cases = Cargo(sys.argv[1:end], json.loads(metadata[0])).cases(sys.argv[end + 1 :])
    else:
        cases = [("Cargo.toml", "broken", None, _message(listing.output))]
    with open(report, "w") as file:
        json.dump(cases, file)


if __name__ == "__main__":
    main()
