"""The reports that a run has written."""

import asyncio

from handrail.base.values import Value
from handrail.reports.run_reports import RunReport, reports_of
from handrail_server.http.routing import Call, Routes
from handrail_server.serving.runs import view_of_run

routes = Routes()


class RunReports(Value):
    reports: list[RunReport]


@routes("GET", "/api/runs/{run_id}/reports", cost=0.2)
async def get_reports(call: Call) -> RunReports:
    """The latest report of each `report` stage in this revision, with its evidence and what its check found."""
    name = call.request.match_info["run_id"]
    view = await view_of_run(call.service, name, call.user.owner)
    return RunReports(reports=await asyncio.to_thread(reports_of, view.summary.runs.all[name]))
