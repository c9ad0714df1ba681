"""Runs as OpenTelemetry traces. Nothing here is imported unless `otel_endpoint` is set."""
