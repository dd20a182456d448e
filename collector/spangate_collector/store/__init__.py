"""ClickHouse: connections, the schema, and durable writes."""
