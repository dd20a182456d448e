ALTER TABLE spans ADD COLUMN IF NOT EXISTS scope_name LowCardinality(String)
    DEFAULT JSONExtractString(scope, 'name') AFTER scope;

-- Finds the spans that were running at some moment, however long before it they started.
ALTER TABLE spans ADD INDEX IF NOT EXISTS by_end toUnixTimestamp64Nano(start_time) + toInt64(duration_ns)
    TYPE minmax GRANULARITY 1;

ALTER TABLE spans ADD INDEX IF NOT EXISTS by_user user_id TYPE bloom_filter(0.01) GRANULARITY 1;

-- Erased data stays in replaced parts until they are cleaned up, which by default can take five minutes and more.
ALTER TABLE spans MODIFY SETTING cleanup_delay_period = 10, max_cleanup_delay_period = 20;

ALTER TABLE contents MODIFY SETTING cleanup_delay_period = 10, max_cleanup_delay_period = 20;

-- Content and evaluation results that arrived apart from their span. They are joined to it when it is read.
CREATE TABLE IF NOT EXISTS events
(
    time DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    trace_id FixedString(16) CODEC(ZSTD),
    span_id FixedString(8) CODEC(ZSTD),
    digest FixedString(16) CODEC(NONE),
    position UInt32 CODEC(ZSTD),
    ingested_at DateTime64(6, 'UTC') DEFAULT now64(6) CODEC(Delta, ZSTD),
    from_span Bool,
    service LowCardinality(String),
    name LowCardinality(String),
    response_id String CODEC(ZSTD),
    score_name LowCardinality(String),
    score_value Nullable(Float64) CODEC(ZSTD),
    score_label String CODEC(ZSTD),
    content_fields Array(LowCardinality(String)),
    content_hashes Array(FixedString(16)) CODEC(ZSTD),
    attributes String CODEC(ZSTD),
    resource LowCardinality(String),
    scope LowCardinality(String),
    details String CODEC(ZSTD),

    INDEX by_trace trace_id TYPE bloom_filter(0.0001) GRANULARITY 1,
    INDEX by_response response_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (time, trace_id, digest)
PRIMARY KEY time
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    cleanup_delay_period = 10, max_cleanup_delay_period = 20;

-- The most spans that each process of the SDK has said it lost.
CREATE TABLE IF NOT EXISTS drops (service String, instance String, spans UInt64)
ENGINE = ReplacingMergeTree(spans) ORDER BY (service, instance)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 30;

-- How far each background job has read, by ingest time.
CREATE TABLE IF NOT EXISTS cursors (job String, position_us Int64)
ENGINE = ReplacingMergeTree(position_us) ORDER BY job
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 10;

-- The heartbeats of collectors that share a server. An embedded store has none.
CREATE TABLE IF NOT EXISTS collectors (id String, joined_us Int64, seen_us Int64, settled_us Int64, erasing Bool, gone Bool)
ENGINE = ReplacingMergeTree(seen_us) ORDER BY id
TTL toDateTime(intDiv(seen_us, 1000000)) + INTERVAL 1 DAY
SETTINGS old_parts_lifetime = 10;
