"""The path that a run took, and dry runs."""

from handrail_server.http.routing import Routes

routes = Routes()
