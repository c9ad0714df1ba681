"""Reading the `stages` of a file, each by the model of its kind."""

import posixpath
import re
from pathlib import Path
from typing import Any

from handrail.workflow.files import FILE_NAME, MAX_FOLDER_BYTES, read_text
from handrail.workflow.hidden import hidden_fault, hidden_folders, is_inside
from handrail.workflow.hints import code, did_you_mean, listing, nearest
from handrail.workflow.keys import build, build_rest, tidy
from handrail.workflow.kinds import DEFAULT_KIND, STAGE_KINDS, AnyStage, GatedStage
from handrail.workflow.outlines import Outline, outline_of
from handrail.workflow.parts import fields_of, is_false
from handrail.workflow.problems import Findings, Place, Unreadable
from handrail.workflow.terms import name_fault

_OF_AGENTS = ("template", "model", "temperature", "memory", "labels", "schema", "history", "min_confidence")
_DECIDING = {"next", "idempotent", "seconds", "until", "for_each", "goal", "agent", "allow_self", "branches", "join"}
"""While one of these keys has an error, a stage's checks of its other keys would mislead."""
_OWN_FILE = re.compile(r"\$\{?WORKFLOW_DIR\}?\"?/([\w./-]+\.\w+)(?=[\s\"';|&)]|$)")


def renderer_file(name: str) -> str:
    return f"renderers/{name}.vue"


class StageReader:
    """Reads and checks stages one by one. `files` is what their folder holds, or None if it could not be listed."""

    def __init__(self, files: dict[str, Path] | None, findings: Findings) -> None:
        self.stages: list[AnyStage] = []
        self.outlines: list[Outline] = []
        self._files = files
        self._findings = findings
        self._instructions_size = 0
        self._instruction_files: dict[Place, str] = {}

    def read(self, data: object, place: Place) -> None:
        if not isinstance(data, dict):
            self._findings.error(place, "it must have keys of its own. Write `- id: NAME`, with `goal:` below `id`.")
            return
        model = self._model(data, place)
        if model is None:
            if isinstance(data.get("id"), str):
                self.outlines.append(Outline(place, str(data["id"]), has_unknown_exits=True))
            return
        data = tidy(model, self._without_foreign_keys(model, data, place), place, self._findings)
        if isinstance(written := data.get("on_error"), dict) and list(written) == ["goto"]:
            data["on_error"] = f"goto:{written['goto']}"
        if issubclass(model, GatedStage):
            if data.get("review_prompt"):
                data.setdefault("review", True)
            self._read_instructions(data, place)
        stage = build(model, data, place, self._findings)
        if stage:
            self._check_keys(stage, place)
            self._check_own_files(stage, place)
            self._check_hidden(stage, place)
            self.stages.append(stage)
        else:
            rest, faulty = build_rest(model, data)
            if rest and _DECIDING.isdisjoint(faulty):
                self._check_keys(rest, place)
        self._check_renderer(data.get("renderer"), (*place, "renderer"))
        if isinstance(data.get("id"), str):
            self.outlines.append(outline_of(model, data, stage, place))
        self._check_output(data.get("output"), (*place, "output"))

    def _check_keys(self, stage: AnyStage, place: Place) -> None:
        for where, message in stage.errors():
            self._findings.error((*place, *where), message)
        for where, message in stage.warnings():
            self._findings.warning((*place, *where), message)

    def _model(self, data: dict[str, Any], place: Place) -> type[AnyStage] | None:
        kind = str(data.get("kind") or DEFAULT_KIND)
        if kind in STAGE_KINDS:
            return STAGE_KINDS[kind]
        remedy = did_you_mean(kind, STAGE_KINDS) or f" Use {listing(STAGE_KINDS, 'or', len(STAGE_KINDS))}."
        self._findings.error((*place, "kind"), f"{code(kind)} is not a kind of stage.{remedy}")
        return None

    def _without_foreign_keys(self, model: type[AnyStage], data: dict[str, Any], place: Place) -> dict[str, Any]:
        """Reports and drops each key that belongs to another kind, since ignoring it would lose a gate or a limit."""
        kept = {}
        for key, value in data.items():
            owners = [] if key in fields_of(model) else [it for it in STAGE_KINDS if key in fields_of(STAGE_KINDS[it])]
            if key in _OF_AGENTS and "override" in fields_of(model):
                self._findings.error((*place, key), f"{code(key)} belongs to an agent. Move it under `override`.")
            elif owners and not nearest(key, fields_of(model)):
                self._findings.error(
                    (*place, key),
                    f"{code(key)} would do nothing in a stage of the kind {code(model.kind_name())}. "
                    f"Remove it, or set `kind` to {listing(owners, 'or')}.",
                )
            else:
                kept[key] = value
        return kept

    def _read_instructions(self, data: dict[str, Any], place: Place) -> None:
        written, place = data.get("instructions_file"), (*place, "instructions_file")
        if not isinstance(written, str) or self._files is None:
            return
        name = self._instruction_files[place] = posixpath.normpath(written.replace("\\", "/"))
        if "instructions" in data:
            self._findings.error(place, "it has both `instructions` and `instructions_file`. Keep one.")
        elif name not in self._files:
            remedy = did_you_mean(name, self._files) or f" Keep it in the folder of a file called {FILE_NAME}."
            self._findings.error(place, f"`instructions_file` {code(written)} is not in the workflow's folder.{remedy}")
        else:
            try:
                data["instructions"] = read_text(self._files[name]).strip()
            except Unreadable as error:
                self._findings.error(place, str(error))
        self._instructions_size += len(str(data.get("instructions")))
        if self._instructions_size > MAX_FOLDER_BYTES:
            raise Unreadable(
                "The stages' instructions come to more than 20 MB. Shorten them.", self._findings.line(place)
            )

    def _check_renderer(self, name: object, place: Place) -> None:
        if not isinstance(name, str) or name_fault(name) or self._files is None:
            return
        if (file := renderer_file(name)) in self._files:
            try:
                read_text(self._files[file])
            except Unreadable as error:
                self._findings.error(place, str(error))
        else:
            shipped = [Path(it).stem for it in self._files if it == renderer_file(Path(it).stem)]
            remedy = did_you_mean(name.removesuffix(".vue"), shipped) or " Add it, or remove `renderer`."
            self._findings.error(place, f"`renderer` needs {code(file)}, which the folder lacks.{remedy}")

    def _check_output(self, fields: object, place: Place) -> None:
        for name, spec in fields.items() if isinstance(fields, dict) else ():
            if isinstance(spec, dict) and not is_false(spec.get("secret", False)):
                message = f"the output {code(name)} can't be `secret`, because the model writes it. Remove `secret`."
                self._findings.error((*place, name, "secret"), message)

    def _check_hidden(self, stage: AnyStage, place: Place) -> None:
        if not (isinstance(stage, GatedStage) and (tests := stage.tests)) or tests.hidden is None:
            return
        place = (*place, "tests", "hidden")
        if self._files is not None and (fault := hidden_fault(tests.hidden, self._files)):
            self._findings.error(place, fault)
        elif tests.expect == "red":
            self._findings.warning(place, "with `expect: red`, hidden tests are not run. Give them to a later stage.")

    def check_instructions(self) -> None:
        """Once all are read: no stage's instructions may come from among the hidden tests."""
        hidden = hidden_folders(self.stages)
        for place, name in self._instruction_files.items():
            if is_inside(name, hidden):
                self._findings.error(place, f"{code(name)} is among the hidden tests. Move it out of their folder.")

    def _check_own_files(self, stage: AnyStage, place: Place) -> None:
        warn = self._findings.warning
        for where, command in stage.commands.items():
            for name in map(posixpath.normpath, _OWN_FILE.findall(command)):
                if self._files is not None and name not in self._files:
                    warn((*place, *where), f"a command uses {code(name)}, which the folder lacks. Add it.")
