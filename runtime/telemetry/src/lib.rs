//! Runs as OpenTelemetry traces.
