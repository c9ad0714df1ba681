"""The Markdown export of a run that the engine does."""

from markdown_it import MarkdownIt

from tests.support.engine import agent, command, engine, routes, script
from tests.support.rig import report
from tests.support.scripted import call, calls, say

HOSTILE = "<img src=x>\n\n# Heading\n```"


async def test_the_export_tells_who_did_what_and_all_of_it_stays_text(rig, api):
    (rig.workspace / "hostile").write_text(HOSTILE)
    text = {"with_": {"text": "steps.read.output.text"}}
    rig.workflow(
        command("read", "cat hostile", "sort"),
        agent("sort", "work", agent="triage"),
        agent("work", "break", agent="writer", isolate_messages=False, **text),
        command("break", "cat hostile; exit 1", "ask", on_error="skip"),
        engine("human", "ask", "pay", form={"amount": "number"}, **text),
        command("pay", "cat", with_={"amount": "steps.ask.output.amount"}, idempotency_key="'A_17'"),
        agents={"triage": {"template": "router", "labels": {"<b>": "Bold."}}, "writer": {"instructions": "Write."}},
    )
    looking = calls(say("Let me look."), call("read_file", path="hostile"))
    script(rig, sort=[routes("<b>", 0.8, HOSTILE)], work=[looking, report("Written.")])
    name = await api.new()
    await api.say(name, "/workflow job Go.")
    waiting = await api.settled(name)
    await api.post(f"/api/requests/{waiting['requests'][0]['id']}", fields={"amount": "12"})
    assert (await api.settled(name))["status"] == "done"

    exported = (await api.get(f"/api/conversations/{name}/export")).body
    html = MarkdownIt().render(exported)
    told = [
        "Stage read:</strong> Ran cat hostile",
        "Stage sort decided:</strong> &lt;b&gt;, confidence 0.8, on to work",
        "Let me look.",
        "Agent writer: read_file",
        "<h2>Agent writer</h2>",
        "Stage break failed, and was skipped",
        "&quot;amount&quot;: 12",
        "Stage pay runs</strong> with the key A_17",
        "Workflow done",
    ]
    places = [html.index(text) for text in told]
    assert places == sorted(places)
    assert not any(text in html for text in ("<img", "<b>", "<h1>Heading", "Reviewer", "set_router_state"))
