"""An OTLP/HTTP receiver on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def _values(attributes):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in attributes}


def _spans(body):
    for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
        for it in (span for scope in resource.scope_spans for span in scope.spans):
            yield SimpleNamespace(
                name=it.name,
                trace=it.trace_id,
                id=it.span_id,
                parent=it.parent_span_id,
                began=it.start_time_unix_nano,
                ended=it.end_time_unix_nano,
                failed=it.status.code == it.status.STATUS_CODE_ERROR,
                attributes=_values(it.attributes),
                service=_values(resource.resource.attributes)["service.name"],
            )


@contextmanager
def collector():
    """While `answering` is clear, it takes requests and leaves them hanging."""
    seen = SimpleNamespace(spans=[], bodies=[], headers=[], answering=threading.Event(), asked=threading.Event())
    seen.answering.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.asked.set()
            seen.answering.wait()
            if self.path == "/v1/traces":
                seen.bodies.append(body)
                seen.headers.append(self.headers)
                seen.spans.extend(_spans(body))
            self.send_response(200 if self.path == "/v1/traces" else 404)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield seen
        finally:
            seen.answering.set()
            server.shutdown()
