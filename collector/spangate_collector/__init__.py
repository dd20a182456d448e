"""The collector: receives OTLP, prices model calls, stores spans in ClickHouse and answers the typed API."""
