"""Handing finished spans to OpenTelemetry's SDK, which sends them in batches and drops what it can't send."""

import os
import threading
from collections.abc import Iterable

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from handrail.tracing.otel.attributes import ERROR, OPERATION
from handrail.tracing.otel.follower import EndedSpan

_PATH = "/v1/traces"
_SPANS_WAITING = 20_000
_LAST_SECONDS = 1.0
"""How long a process that is ending waits for the collector."""
_SCOPE = InstrumentationScope("handrail")


class Sender:
    """It installs no global provider, so a program that has Handrail within it keeps its own tracing."""

    def __init__(self, endpoint: str) -> None:
        self._resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME") or "handrail"})
        self._exporter = OTLPSpanExporter(endpoint.rstrip("/").removesuffix(_PATH) + _PATH)
        self._processor = BatchSpanProcessor(self._exporter, max_queue_size=_SPANS_WAITING, schedule_delay_millis=500)

    def send(self, spans: Iterable[EndedSpan]) -> None:
        for it in spans:
            span = ReadableSpan(
                it.name,
                _context(it.trace_id, it.span_id),
                _context(it.trace_id, it.parent_id) if it.parent_id else None,
                self._resource,
                it.attributes,
                kind=SpanKind.CLIENT if it.attributes.get(OPERATION) == "chat" else SpanKind.INTERNAL,
                status=Status(StatusCode.ERROR if ERROR in it.attributes else StatusCode.UNSET),
                start_time=round(it.started_at * 1e9),
                end_time=round(it.ended_at * 1e9),
                instrumentation_scope=_SCOPE,
            )
            self._processor.on_end(span)

    def close(self) -> None:
        """The SDK's own shutdown would wait half a minute for a collector that is down."""
        flush = threading.Thread(target=self._processor.shutdown, daemon=True)
        flush.start()
        flush.join(_LAST_SECONDS)
        if flush.is_alive():
            self._exporter.shutdown()  # type: ignore[no-untyped-call]


def _context(trace_id: int, span_id: int) -> SpanContext:
    return SpanContext(trace_id, span_id, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))
