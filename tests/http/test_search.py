from tests.support.rig import passes, report, stage


async def test_a_task_a_report_a_verdict_and_an_answer_are_all_found(rig, api):
    rig.workflow(stage("a", approve=True), end_conditions="It holds.")
    rig.script(report("Fixed the 登录超时 fault."), reviewer=[passes("The walrus test covers it.")])
    name, _ = await api.new(), await api.new()
    await api.say(name, "/workflow job mend the heron")
    [request] = (await api.settled(name))["requests"]
    await api.post(f"/api/requests/{request['id']}", approve=False, text="Not before Easter.")
    await api.until(name)

    for words in ("heron", "超时", "WALRUS", "east", "walrus heron"):
        found = (await api.get("/api/conversations", q=words))["conversations"]
        assert [it["conversation_id"] for it in found] == [name], words
    assert not (await api.get("/api/conversations", q="walrus otter"))["conversations"]
