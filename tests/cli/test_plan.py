from tests.support.rig import report, stage
from tests.support.scripted import call


def test_a_script_plans_saves_and_confirms_by_id(rig):
    rig.workflow(stage("a"), inputs={"count": "integer"})
    candidates = [{"title": f"[bold]{name}", "reason": "It fits.", "workflow": name} for name in ("hello", "job")]
    rig.script(call("propose_plans", candidates=candidates, recommended=2), report())
    shown = rig.cli("plan", "Count them.").stdout
    assert "2. [bold]job (recommended)" in shown and "Missing  count" in shown and len(rig.model.requests) == 1
    again = shown.splitlines()[-1].split("handrail ")[1].split()
    assert rig.json(*again[:3], "--save", "2=mine")["path"] == str(rig.home / "workflows/mine")
    done = rig.json(*again, "--input", "count=3")
    assert (done["workflow"], done["status"]) == ("job", "done")
