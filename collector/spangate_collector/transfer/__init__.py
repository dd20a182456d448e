"""Moving data in and out: OTLP files, and backups."""
