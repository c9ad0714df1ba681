"""A multi-user server whose user `clerk` starts runs, and whose other users approve them."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from handrail.base.folders import own_folder
from tests.support.rig import workflow_text
from tests.support.served import served

ROLES = ("clerk", "lead", "finance", "intern")
FORM = {"amount": {"type": "number", "max": 100}, "why": {"enum": ["late", "broken"]}}


def human(name="ask", *routes, **fields):
    return {"id": name, "kind": "human", "next": list(routes), **fields}


def give_workflow(rig, *stages, name="job", **fields):
    folder = own_folder(rig.home, "clerk") / "workflows" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "WORKFLOW.md").write_text(workflow_text(list(stages), name, **fields))


async def add_users(rig):
    async with rig.open() as handrail:
        return {name: await handrail.store.users.add(name) for name in ROLES}


def team_at(api, tokens):
    clients = {name: api.with_token(token) for name, token in tokens.items()}
    return SimpleNamespace(**clients, nobody=api.with_token(None), api=api, tokens=tokens)


@asynccontextmanager
async def team_of(rig, tokens=None):
    tokens = tokens or await add_users(rig)
    async with served(rig, multi_user=True) as api:
        yield team_at(api, tokens)


async def started(user, workflow="job", **more):
    """The snapshot, once the run waits or has ended."""
    return await user.settled((await user.post("/api/runs", workflow=workflow, **more))["conversation_id"])


def address(snapshot):
    return f"/api/requests/{snapshot['requests'][0]['id']}"


async def link_of(user, snapshot):
    return (await user.ask("PUT", f"{address(snapshot)}/link"))["url"].removeprefix(user.url)


async def eventually(look):
    async with asyncio.timeout(60):
        while not (found := look()):
            await asyncio.sleep(0.02)
    return found
