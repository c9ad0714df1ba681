from handrail.workflow.kinds import STAGE_KINDS

DATA = {"with": {"amount": "vars.n"}}
STAGES = {
    "chat": ({"goal": "Plan it."}, "Plan it."),
    "set": ({"vars": {"n": "1 + 1"}}, "`n` is `1 + 1`"),
    "agent": ({"agent": "sorter", "retries": 2}, "Choose the label `urgent`: It burns"),
    "review": ({"review_prompt": "Is it sound?", "reject_to": "chat", "agent": "critic"}, "is not in this skill"),
    "human": ({"prompt": "May we?", "form": {"why": "string"}, **DATA}, "Ask for: `why` (string)"),
    "command": ({"run": "./pay", "confirm": True, "idempotency_key": "vars.n", **DATA}, "only once for each value"),
    "tool": ({"tool": "read_file", "args": {"path": "a"}, "on_error": "goto:end"}, "for good, go to step 16 (end)"),
    "wait": ({"seconds": 5}, "Wait 5 s."),
    "parallel": ({"branches": ["inner"]}, "begin at step 17 (inner)"),
    "loop": ({"body": "inner", "for_each": "[1, 2]"}, "For each `item` of `[1, 2]`"),
    "workflow": ({"workflow": "other"}, "Follow the procedure `other`"),
    "evidence": ({"from": "chat"}, "Number the findings of step 1 (chat)"),
    "report": ({"spec": {"sections": "Causes"}}, '"sections": ["Causes"]'),
    "report_qa": ({"rules": {"forbidden": "sorry"}, "reject_to": "report"}, '"forbidden": ["sorry"]'),
    "switch": ({"cases": [{"if": "vars.n > 1", "to": "chat"}], "default": "end"}, "If `vars.n > 1`, go to step 1"),
    "end": ({"status": "failed"}, "as failed"),
}


def test_a_skill_describes_every_kind_and_names_what_stays_behind(rig, tmp_path):
    assert set(STAGES) == set(STAGE_KINDS)
    onward = dict(zip(list(STAGES)[:-2], list(STAGES)[1:], strict=False))
    stages = [{"id": kind, "kind": kind, **it, "next": onward.get(kind, [])} for kind, (it, _) in STAGES.items()]
    rig.workflow(*stages, {"id": "inner", "kind": "wait", "seconds": 0})
    (rig.home / "agents").mkdir()
    (rig.home / "agents/sorter.md").write_text("---\ntemplate: router\nlabels: {urgent: It burns}\n---\nSort it.")
    said = rig.cli("export", "job", str(tmp_path / "job"), "--skill").stderr
    assert "do not go along: `sorter` and `critic`" in said and "do not go along: `other`" in said
    *sections, inner = (tmp_path / "job/SKILL.md").read_text().split("\n## ")[1:]
    assert [words for (_, words), text in zip(STAGES.values(), sections, strict=True) if words not in text] == []
    assert "Sort it." in sections[2] and "This branch or pass ends here." in inner
    assert rig.cli("import", str(tmp_path / "job"), "--name", "back").returncode == 0
    assert rig.json("show", "back")["stages"] == rig.json("show", "job")["stages"]
