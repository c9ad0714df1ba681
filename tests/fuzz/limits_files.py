"""Workflows, imports and bundles of a given size. Each function gives the refusal, or nothing if there was none."""

import io
import json
import zipfile

from handrail.authoring.bundles.bundle import unpack
from handrail.authoring.bundles.importing import import_bundle
from handrail.authoring.importers.formats import read
from handrail.authoring.library import Library
from handrail.workflow.expressions import evaluate
from handrail.workflow.parser import load_workflow
from tests.authoring.importers.test_agentflow import flow, put
from tests.fuzz.keeping import unless_refused
from tests.support.engine import engine
from tests.support.rig import stage, workflow_text

SMALL = workflow_text([stage("a")])


def _loaded(rig, text=SMALL, files=()):
    folder = rig.workspace / "job"
    for name, content in {"WORKFLOW.md": text, **dict(files)}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    load_workflow(folder).require()


def _stages(rig, *stages, **fields):
    head = {"name": "job", "description": "d", "entry": stages[0]["id"], "stages": stages, **fields}
    _loaded(rig, f"---\n{json.dumps(head, separators=(',', ': '))}\n---\n")


def file_size(rig, n):
    _loaded(rig, SMALL.ljust(n, "x"))


def instructions_file(rig, n):
    _loaded(rig, workflow_text([stage("a", instructions_file="a.md")]), {"a.md": "x" * n})


def all_instructions(rig, n):
    """One file, named again and again."""
    full, rest = divmod(n, 2**20)
    names = ["full.md"] * full + ["rest.md"] * bool(rest)
    stages = [stage(f"s{at}", instructions_file=name) for at, name in enumerate(names)]
    _loaded(rig, workflow_text(stages), {"full.md": "x" * 2**20, "rest.md": "x" * rest})


def folder_size(rig, n):
    _loaded(rig, files={"data": "x" * (n - len(SMALL))})


def folder_entries(rig, n):
    _loaded(rig, files={str(number): "" for number in range(n - 1)})


def folder_depth(rig, n):
    _loaded(rig, files={"d/" * (n - 1) + "file": ""})


def stage_count(rig, n):
    _stages(rig, *(stage(f"s{at}", *[f"s{at + 1}"] * (at < n - 1)) for at in range(n)))


def values(rig, n):
    """The file's own mapping counts, as does each list, mapping and scalar in it."""
    _stages(rig, {"id": "a", "goal": "g"}, **{"x-list": [0] * (n - 9)})


def depth(rig, n):
    _loaded(rig, SMALL.replace("---\n", f"---\nx-deep: {'[' * n}{']' * n}\n", 1))


def errors(rig, n):
    text = workflow_text([stage("a", checks=[[]] * n)])
    return next((it.message for it in load_workflow(rig.workspace, text=text).problems if "errors" in it.message), None)


def warnings(rig, n):
    _stages(rig, stage("a"), **{f"k{at}": 0 for at in range(n)})


def name(rig, n):
    _stages(rig, stage("a"), name="n" * n)


def stage_id(rig, n):
    _stages(rig, stage("a" * n))


def glob(rig, n):
    _stages(rig, stage("a", protect=["a" * n]))


def wildcards(rig, n):
    _stages(rig, stage("a", protect=["a*" * n]))


def branches(rig, n):
    names = [f"b{at}" for at in range(n)]
    _stages(rig, engine("parallel", "a", branches=names), *(engine("wait", it, seconds=0) for it in names))


def concurrency(rig, n):
    _stages(rig, engine("loop", "a", body="b", for_each="[1]", max_concurrency=n), engine("wait", "b", seconds=0))


def retries(rig, n):
    _stages(rig, engine("command", "a", run="true", retries=n, idempotent=True))


def quorum(rig, n):
    _stages(rig, engine("human", "a", prompt="Go on?", quorum=n))


def expression_length(_, n):
    evaluate(repr("x" * (n - 2)), {})


def expression_parts(_, n):
    evaluate(f"[{'1,' * n}]", {})


def pattern(_, n):
    """Its size is the count, its own characters, and one."""
    evaluate(f"'a' is matches('a{{{n - 4 - len(str(n))}}}')", {})


def searching(_, n):
    evaluate("text is matches('[ab]{989}c')", {"text": "a" * -(-n // 1000)})


def _imported(rig, name, text):
    (path := rig.workspace / name).write_text(text)
    with unless_refused(rig):
        read(path).install(Library(rig.home, rig.workspace))


def procedure_size(rig, n):
    _imported(rig, "job.md", ("Do the next thing well. " * 40 + "\n\n") * 20 + " " * (n - 962 * 20))


def procedure_lines(rig, n):
    _imported(rig, "job.md", "Do it.\n" * n)


def header_lines(rig, n):
    _imported(rig, "job.md", "---\n" + "".join(f"k{at}: v\n" for at in range(n)) + "---\nDo it.\n")


def nodes(rig, n):
    """With its start and its end."""
    names = [f"n{at}" for at in range(n - 2)]
    edges = " ".join(map("{}>{}".format, ["start", *names], [*names, "end"]))
    _imported(rig, "job.json", json.dumps(json.loads(flow([put(it) for it in names], edges))))


def _zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path, size in files.items():
            with archive.open(path, "w") as file:
                for start in range(0, size, 2**20):
                    file.write(b"x" * min(2**20, size - start))
        archive.writestr("manifest.json", '{"format": 1}')
        archive.writestr("workflow/WORKFLOW.md", SMALL)
    return buffer.getvalue()


def _unpacked(rig, data):
    with unless_refused(rig):
        import_bundle(unpack(data), Library(rig.home, rig.workspace))


def archive_size(rig, n):
    """A zip file may have anything before its first entry."""
    _unpacked(rig, _zipped({}).rjust(n, b"\0"))


def unpacked_size(rig, n):
    _unpacked(rig, _zipped({"workflow/data": n - len(SMALL)}))


def unpacked_entries(rig, n):
    _unpacked(rig, _zipped({f"workflow/{at}": 0 for at in range(n - 1)}))


def unpacked_agents(rig, n):
    _unpacked(rig, _zipped({"agents/big.md": n}))
