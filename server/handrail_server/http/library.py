"""One workflow of the library: its draft, its files and its versions."""

from handrail_server.http.routing import Routes

routes = Routes()
