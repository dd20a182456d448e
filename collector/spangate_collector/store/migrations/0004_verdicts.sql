-- One row for each judge and each run that was drawn for it. It is also the judges' queue. It holds no content.
CREATE TABLE IF NOT EXISTS verdicts
(
    start_time DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    trace_id FixedString(16) CODEC(ZSTD),
    judge LowCardinality(String),
    updated_at DateTime64(6, 'UTC') CODEC(Delta, ZSTD),
    kind LowCardinality(String),
    binding LowCardinality(String),
    model LowCardinality(String),

    service LowCardinality(String),
    variant LowCardinality(String),
    release LowCardinality(String),
    session_id String CODEC(ZSTD),
    shape UInt32 CODEC(ZSTD),

    probability Float64 CODEC(ZSTD),
    sampled_for LowCardinality(String),
    state LowCardinality(String),
    reason LowCardinality(String),
    passed Nullable(Bool),
    criteria Array(LowCardinality(String)),
    scores Array(Float64) CODEC(ZSTD),
    cost_usd Nullable(Float64) CODEC(ZSTD),
    -- A hash of all that the model was asked, so that the same question is not paid for again.
    request String CODEC(ZSTD),

    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_request request TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_update updated_at TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(updated_at)
PARTITION BY toDate(start_time)
ORDER BY (start_time, trace_id, judge)
PRIMARY KEY start_time
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    cleanup_delay_period = 10, max_cleanup_delay_period = 20;

-- A verdict's words may quote the run. They are apart so that Grafana cannot read them, and they expire as content.
CREATE TABLE IF NOT EXISTS reasonings
(
    start_time DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    trace_id FixedString(16) CODEC(ZSTD),
    judge LowCardinality(String),
    updated_at DateTime64(6, 'UTC') CODEC(Delta, ZSTD),
    reasoning String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(updated_at)
PARTITION BY toDate(start_time)
ORDER BY (start_time, trace_id, judge)
PRIMARY KEY start_time
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    cleanup_delay_period = 10, max_cleanup_delay_period = 20, index_granularity = 1024;

-- Feedback that arrives late is followed by ingest time.
ALTER TABLE events ADD INDEX IF NOT EXISTS by_ingest ingested_at TYPE minmax GRANULARITY 1;
