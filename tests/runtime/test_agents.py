import json

import pytest

from handrail.authoring.agent_library import AgentLibrary
from handrail.authoring.library import Library
from handrail.base.errors import UsageError
from tests.support.rig import report
from tests.support.scripted import PROTOCOLS, call, fail
from tests.support.served import served

SORTER = "---\ntemplate: router\nlabels:\n  1: One\n  no: Not at all\ntemperature: 0.5\n---\nSort it.\n\nQuickly.\n"


def define(home, name, text):
    (home / "agents").mkdir(parents=True, exist_ok=True)
    (home / "agents" / f"{name}.md").write_bytes(text if isinstance(text, bytes) else text.encode())


def by(name, agent, *routes):
    return {"id": name, "kind": "agent", "agent": agent, "next": list(routes)}


async def test_a_name_follows_a_number_pins_and_the_workflows_own_wins(rig):
    rig.model.script = lambda seen: report()
    define(rig.home, "writer", "Write tersely.")
    define(rig.home, "editor", "The library's editor.")
    rig.workflow(by("a", "writer"))
    await rig.start()
    define(rig.home, "writer", "Write at length.")
    stages = by("a", "writer", "b"), by("b", "writer@1", "c"), by("c", "editor", "d"), by("d", "editor@1")
    rig.workflow(*stages, agents={"editor": {"instructions": "Its own editor."}})
    assert (await rig.start(conversation="c2")).status == "done"
    said = ["Write tersely.", "Write at length.", "Write tersely.", "Its own editor.", "The library's editor."]
    assert [words in seen.system for words, seen in zip(said, rig.model.requests, strict=True)] == [True] * 5
    started = (await rig.events("workflow_progress", "c2"))[0].data
    assert started["agent_versions"] == {"writer": 2, "writer@1": 1, "editor@1": 1}
    assert "Agents: writer@2, writer@1, editor@1" in rig.cli("log", "c2").stdout


async def test_a_run_keeps_its_version_when_the_file_changes(rig):
    rig.model.script = lambda seen: report()
    define(rig.home, "writer", "Write tersely.")
    rig.workflow({"id": "ask", "kind": "human", "next": "a"}, by("a", "writer"))
    waiting = await rig.start()
    define(rig.home, "writer", "---\nbroken")
    assert (await rig.answer(waiting, True)).status == "done"
    assert "Write tersely." in rig.model.requests[0].system


def test_an_undefined_agent_is_a_warning_until_a_run_starts(rig):
    folder = rig.workflow(by("a", "writer", "b"), by("b", "editor@4", "c"), by("c", "critic"))
    define(rig.home, "editor", "Edit.")
    assert [it["level"] for it in rig.json("validate", str(folder))[0]["problems"]] == ["warning"] * 3
    rig.json("agents")
    refused = rig.cli("run", "job")
    assert refused.returncode == 2 and rig.model.requests == []
    for words in (str(rig.home / "agents/writer.md"), "agents/critic.md", "`editor@4`: name one of its versions, `1`"):
        assert words in refused.stderr
    define(rig.home, "writer", "Write.")
    assert len(rig.json("validate", str(folder))[0]["problems"]) == 2
    assert len(Library(rig.home, rig.workspace).get("job").loaded.problems) == 2


async def test_a_broken_agent_or_one_that_does_not_fit_stops_the_start(rig):
    switch = {
        "id": "b",
        "kind": "switch",
        "cases": [{"if": "steps.a.output.label == 'yes'", "to": "c"}],
        "default": "c",
    }
    rig.workflow(by("a", "sorter", "b"), switch, {"id": "c", "kind": "end"})
    define(rig.home, "sorter", "---\ntemplate: router\nlables: {yes: Fine}\n---\n")
    with pytest.raises(UsageError, match=r"sorter\.md:3: error: `lables` is not a key"):
        await rig.start()
    define(rig.home, "sorter", SORTER)
    with pytest.raises(UsageError, match=r"job/WORKFLOW\.md:\d+: error: .*`yes`, which that value never is"):
        await rig.start()


@pytest.mark.parametrize("text", ["\ufeff" + SORTER, SORTER.replace("\n", "\r\n"), f"\n\n{SORTER}\n\n"])
def test_saving_a_file_another_way_makes_no_version(home, text):
    library = AgentLibrary(home)
    define(home, "sorter", SORTER)
    first = library.use("sorter")
    assert (first.agent.labels, first.agent.instructions) == ({"1": "One", "no": "Not at all"}, "Sort it.\n\nQuickly.")
    define(home, "sorter", text)
    assert library.use("sorter") == first


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "is empty"),
        ("\ntools: [read_file]\n---\nLook.", 2, "outside frontmatter"),
        ("---\ninstructions: One.\n---\nTwo.", 2, "both"),
        ("---\ntemplate: router\n---\nSort.", 1, "needs `labels`"),
        ("---\ntemperature: 0,5\n---\nWrite.", 2, "must be a number"),
        ("Schreibe kurz.".encode("utf-16"), 1, "not UTF-8"),
    ],
)
def test_a_broken_file_is_listed_with_its_problem_and_gets_no_version(home, text, line, words):
    define(home, "broken", text)
    define(home, "sound", "---\n# No fields yet.\n---\nWrite.")
    broken, sound = AgentLibrary(home).entries()
    assert (broken.version, broken.versions, broken.problems[0].line) == (None, [], line)
    assert words in broken.problems[0].message and sound.agent.instructions == "Write."


def test_processes_agree_on_a_number_and_versions_outlive_the_file(rig):
    define(rig.home, "writer", "First.")
    rig.json("agents")
    define(rig.home, "writer", "Second.")
    processes = [rig.spawn("agents", "--json") for _ in range(4)]
    assert [json.loads(it.communicate()[0])[0]["versions"] for it in processes] == [[1, 2]] * 4
    assert "1 to 2" in rig.cli("agents").stdout
    (rig.home / "agents/writer.md").unlink()
    library = AgentLibrary(rig.home)
    assert (library.use("writer"), library.use("writer@1").agent.instructions) == (None, "First.")
    define(rig.home, "writer", "First.")
    assert library.use("writer").number == 3


def test_a_name_is_never_a_path(home):
    define(home, "writer", "Write.")
    (home / "outside.md").write_text("Not an agent.")
    assert [AgentLibrary(home).use(name) for name in ("../outside", str(home / "outside"), "*")] == [None] * 3


async def test_each_user_has_agents_of_their_own(rig):
    rig.model.script = lambda seen: report()
    rig.workflow(by("a", "writer"))
    define(rig.home, "writer", "The operator's.")
    define(rig.home / "users/one", "writer", "The first user's.")
    async with served(rig, multi_user=True) as api:
        one, two = [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]
        for name in ("one", "two"):
            (folder := rig.home / "users" / name / "workflows").mkdir(parents=True)
            (folder / "job.md").write_text((rig.workspace / ".handrail/workflows/job/WORKFLOW.md").read_text())
        assert [(it["name"], it["version"]) for it in (await one.get("/api/agents"))["agents"]] == [("writer", 1)]
        assert (await two.get("/api/agents"))["agents"] == []
        assert "not defined" in (await two.steer("activate", await two.new(), name="job")).message
        await one.steer("activate", name := await one.new(), name="job")
        assert (await one.settled(name))["status"] == "done" and "The first user's." in rig.model.requests[0].system
        templates = {it["name"]: it for it in (await two.get("/api/agent-templates"))["templates"]}
    assert list(templates["router"]["output"]) == ["label", "confidence", "reason"]
    assert [name for name, it in templates.items() if "labels" in it["fields"]] == ["router"] and len(templates) == 5


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
@pytest.mark.parametrize("refuses", [False, True])
async def test_a_temperature_is_sent_unless_the_model_refuses_it(rig, refuses):
    def answer(seen):
        if refuses and "temperature" in seen.body:
            return fail(400, "This model takes no `temperature`.")
        return call("give_answer", summary="Short.")

    rig.model.script = answer
    define(rig.home, "cold", "---\ntemplate: summarizer\ntemperature: 0\n---\n")
    define(rig.home, "plain", "---\ntemplate: summarizer\n---\n")
    rig.workflow(by("a", "cold", "b"), by("b", "plain", "c"), by("c", "cold"))
    assert (await rig.start()).status == "done"
    sent = [seen.body.get("temperature") for seen in rig.model.requests]
    assert sent == ([0, None, None, None] if refuses else [0, None, 0])
