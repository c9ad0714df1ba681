"""The reports that a run has written."""

import asyncio

from handrail.base.values import Value
from handrail.reports.run_reports import RunReport, reports_of
from handrail_server.http.routing import Call, Routes

routes = Routes()


class RunReports(Value):
    reports: list[RunReport]


@routes("GET", "/api/runs/{run_id}/reports", cost=0.2)
async def get_reports(call: Call, run_id: str) -> RunReports:
    """The latest report of each `report` stage in this revision, with its evidence and what its check found."""
    _, run = await call.run(run_id)
    return RunReports(reports=await asyncio.to_thread(reports_of, run))
