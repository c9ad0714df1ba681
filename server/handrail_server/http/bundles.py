"""Bundles, into and out of the library."""

from handrail_server.http.routing import Routes

routes = Routes()
