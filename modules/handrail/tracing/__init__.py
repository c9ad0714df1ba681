"""A run as spans of time, for timelines and for OpenTelemetry."""
