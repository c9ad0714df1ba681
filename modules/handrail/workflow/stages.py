"""Reading the `stages` of a file, each by the model of its kind."""

import posixpath
import re
from pathlib import Path
from typing import Any

from handrail.workflow.building import build
from handrail.workflow.files import FILE_NAME, MAX_FOLDER_BYTES, read_text
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.keys import fields_of, tidy
from handrail.workflow.parts import as_list
from handrail.workflow.problems import Findings, Place, Unreadable
from handrail.workflow.schema import ENGINE_KINDS, STAGE_KINDS, Stage, is_stage_id
from handrail.workflow.validator import Exit, Outline

_ENGINE_KEYS = {
    *("with", "agent", "override", "isolate_messages", "timeout", "retries", "on_error", "unsandboxed", "reject_to"),
    *("run", "args", "idempotent", "idempotency_key", "confirm", "cases", "vars", "form", "approvers", "quorum"),
    *("allow_self", "seconds", "until", "branches", "join", "max_concurrency", "max_loops", "for_each", "workflow"),
}
_OWN_FILE = re.compile(r"\$\{?WORKFLOW_DIR\}?\"?/([\w./-]+\.\w+)(?=[\s\"';|&)]|$)")


class StageReader:
    """`files` is what the workflow's folder holds, or None when that could not be listed."""

    def __init__(self, files: dict[str, Path] | None, findings: Findings) -> None:
        self.stages: list[Stage] = []
        self.outlines: list[Outline] = []
        self._files = files
        self._findings = findings
        self._instructions_size = 0

    def read(self, data: object, place: Place) -> None:
        if not isinstance(data, dict):
            self._findings.error(place, "it must have keys of its own. Write `- id: NAME`, with `goal:` below `id`.")
            return
        model = self._model(data, place)
        if model is None:
            if isinstance(data.get("id"), str):
                self.outlines.append(Outline(place, str(data["id"]), has_unknown_exits=True))
            return
        data = tidy(model, self._without_engine_keys(model, data, place), place, self._findings)
        if data.get("review_prompt"):
            data.setdefault("review", True)
        self._read_instructions(data, place)
        stage = build(model, data, place, self._findings)
        if stage:
            self._advise(stage, place)
            self.stages.append(stage)
        if isinstance(data.get("id"), str):
            self.outlines.append(_outline(data, stage, place))
        self._check_output(data.get("output"), (*place, "output"))

    def _model(self, data: dict[str, Any], place: Place) -> type[Stage] | None:
        kind = str(data.get("kind") or "chat")
        if kind in STAGE_KINDS:
            return STAGE_KINDS[kind]
        if kind in ENGINE_KINDS:
            message = f"this version of Handrail does not run stages of the kind {code(kind)}."
        else:
            message = f"{code(kind)} is not a kind of stage.{did_you_mean(kind, STAGE_KINDS)}"
        self._findings.error((*place, "kind"), f"{message} Remove `kind` and give it a `goal`, and the agent does it.")
        return None

    def _without_engine_keys(self, model: type[Stage], data: dict[str, Any], place: Place) -> dict[str, Any]:
        keys = [key for key in data if key in _ENGINE_KEYS and key not in fields_of(model)]
        if keys:
            self._findings.error(
                (*place, keys[0]),
                f"this version of Handrail does not run {listing(keys)}, which only engine stages have. "
                f"Remove {'it' if len(keys) == 1 else 'them'}.",
            )
        return {key: value for key, value in data.items() if key not in keys}

    def _read_instructions(self, data: dict[str, Any], place: Place) -> None:
        written, place = data.get("instructions_file"), (*place, "instructions_file")
        if not isinstance(written, str) or self._files is None:
            return
        name = posixpath.normpath(written.replace("\\", "/"))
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

    def _check_output(self, fields: object, place: Place) -> None:
        for name, spec in fields.items() if isinstance(fields, dict) else ():
            if isinstance(spec, dict) and not _is_false(spec.get("secret", False)):
                message = f"the output {code(name)} can't be `secret`, because the model writes it. Remove `secret`."
                self._findings.error((*place, name, "secret"), message)

    def _advise(self, stage: Stage, place: Place) -> None:
        warn = self._findings.warning
        if stage.review_prompt and not stage.review:
            warn((*place, "review"), "`review` is false, so `review_prompt` is not used. Remove one of them.")
        if stage.if_ and stage.next and stage.next[0].to == stage.id:
            warn((*place, "if"), "a skipped stage takes its first route, which leads back here. Put another first.")
        for index, check in enumerate(stage.checks):
            for name in map(posixpath.normpath, _OWN_FILE.findall(check.run)):
                if self._files is not None and name not in self._files:
                    warn((*place, "checks", index), f"a check uses {code(name)}, which the folder lacks. Add it.")


def _is_false(value: object) -> bool:
    return str(value).lower() in ("false", "f", "no", "n", "off", "0")


def _outline(data: dict[str, Any], stage: Stage | None, place: Place) -> Outline:
    routes = as_list(data.get("next", []))
    exits, has_unknown_exits = [], not isinstance(routes, list)
    for index, route in enumerate(routes if isinstance(routes, list) else ()):
        keys = route if isinstance(route, dict) else {"to": route}
        if isinstance(to := keys.get("to"), str) and is_stage_id(to):
            exits.append(Exit((*place, "next", index), str(to), gate=not _is_false(keys.get("gate"))))
        else:
            has_unknown_exits = True
    output, condition = data.get("output", {}), data.get("if")
    return Outline(
        place,
        str(data["id"]),
        tuple(exits),
        has_unknown_exits,
        has_gates=stage is None or bool(stage.gates),
        outputs=tuple(output) if isinstance(output, dict) else None,
        expressions=(((*place, "if"), str(condition)),) if isinstance(condition, str) and condition.strip() else (),
    )
