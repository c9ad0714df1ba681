"""The renderers that a workflow ships."""

from handrail_server.http.routing import Routes

routes = Routes()
