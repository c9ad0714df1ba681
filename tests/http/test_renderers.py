import shutil

from tests.support.engine import engine
from tests.support.rig import workflow_text
from tests.support.served import served


async def test_a_runs_renderer_is_its_pinned_one_and_only_its_owner_gets_it(rig):
    folder = rig.home / "users/one/workflows/job"
    (folder / "renderers").mkdir(parents=True)
    (folder / "renderers/card.vue").write_text("<template>Mine</template>")
    stages = [engine("set", "a", "b", vars={"n": "1"}), engine("end", "b", renderer="card")]
    (folder / "WORKFLOW.md").write_text(workflow_text(stages))
    async with served(rig, multi_user=True) as api:
        one, two = [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]
        run = f"/api/runs/{(await one.post('/api/runs', workflow='job'))['run_id']}"
        shutil.rmtree(folder)
        assert (await one.get(f"{run}/renderers"))["stages"] == ["b"]
        assert (await one.get(f"{run}/renderer", stage="a"))["renderer"] is None
        assert (await one.get(f"{run}/renderer", stage="b"))["renderer"]["source"] == "<template>Mine</template>"
        for path in ("renderers", "renderer"):
            assert (await two.get(f"{run}/{path}", stage="b")).refusal == (404, "not_found")
        shutil.rmtree(rig.home / "pins")
        assert "gone or damaged" in (await one.get(f"{run}/renderer", stage="b")).message
