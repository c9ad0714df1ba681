from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from handrail.authoring.library import Library
from handrail.base.settings import load_settings
from handrail.workflow.parser import load_workflow
from handrail_server.serving.model_setup import NoModelError, require_model


@pytest.mark.parametrize(
    ("stage", "top", "needs"),
    [
        ("kind: command, run: x", "", False),
        ("kind: command, run: x", "end_conditions: Done.", True),
        ("goal: g", "model: openai:x", True),
        ("kind: agent, goal: g", "", True),
        ("kind: agent, goal: g", "model: openai:x", False),
        ("kind: agent, goal: g, review: true", "model: openai:x", True),
        ("kind: agent, agent: own", "", False),
        ("kind: review", "", True),
        ("kind: workflow, workflow: refund-ticket", "", True),
    ],
)
def test_only_a_workflow_that_would_use_the_main_model_needs_one(home, workspace, stage, top, needs):
    library = Library(home, workspace)
    library.agents.file("own").parent.mkdir(parents=True, exist_ok=True)
    library.agents.file("own").write_text("---\nmodel: openai:x\n---\nHelp.\n")
    file = workspace / "job.md"
    file.write_text(f"---\nname: job\ndescription: d\nentry: a\nstages: [{{id: a, {stage}}}]\n{top}\n---\n")
    unset = SimpleNamespace(models=SimpleNamespace(configured=None, saved=None), settings=load_settings())
    with pytest.raises(NoModelError) if needs else nullcontext():
        require_model(unset, load_workflow(file).require(), library)
