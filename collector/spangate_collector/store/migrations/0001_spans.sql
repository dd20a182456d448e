-- A retry has the same key, so FINAL shows it once. Time leads the key: parts then cover separate ranges, which
-- FINAL need not merge. Unknown text is '', and an unknown number is NULL.
CREATE TABLE IF NOT EXISTS spans
(
    start_time DateTime64(9, 'UTC') CODEC(Delta, ZSTD),
    trace_id FixedString(16) CODEC(ZSTD),
    span_id FixedString(8) CODEC(NONE),
    parent_span_id String CODEC(ZSTD),
    duration_ns UInt64 CODEC(T64, ZSTD),
    ingested_at DateTime64(6, 'UTC') DEFAULT now64(6) CODEC(Delta, ZSTD),

    service LowCardinality(String),
    source LowCardinality(String),
    name LowCardinality(String),
    kind LowCardinality(String),
    finish LowCardinality(String),
    error_type LowCardinality(String),
    error_message String CODEC(ZSTD),
    session_id String CODEC(ZSTD),
    user_id String CODEC(ZSTD),
    variant LowCardinality(String),
    tags Array(LowCardinality(String)),
    agent LowCardinality(String),
    function LowCardinality(String),
    release LowCardinality(String),
    prompt_stamp LowCardinality(String),
    tools_stamp LowCardinality(String),
    index_stamp LowCardinality(String),

    operation LowCardinality(String),
    provider LowCardinality(String),
    server LowCardinality(String),
    api LowCardinality(String),
    request_model LowCardinality(String),
    served_model LowCardinality(String),
    response_id String CODEC(ZSTD),
    result_id String CODEC(ZSTD),
    stop_reasons Array(LowCardinality(String)),
    tool_calls Array(LowCardinality(String)),
    tier LowCardinality(String),
    first_chunk_s Nullable(Float64) CODEC(ZSTD),
    result_bytes Nullable(UInt64) CODEC(ZSTD),

    input_tokens Nullable(UInt64) CODEC(ZSTD),
    cache_read_tokens Nullable(UInt64) CODEC(ZSTD),
    cache_write_tokens Nullable(UInt64) CODEC(ZSTD),
    cache_write_1h_tokens Nullable(UInt64) CODEC(ZSTD),
    output_tokens Nullable(UInt64) CODEC(ZSTD),
    reasoning_tokens Nullable(UInt64) CODEC(ZSTD),
    web_searches Nullable(UInt64) CODEC(ZSTD),
    -- Whole picodollars, so that a sum is exact in any order.
    cost_picodollars Nullable(UInt64) CODEC(ZSTD),
    price_source LowCardinality(String),
    price_version LowCardinality(String),
    unpriced_reason LowCardinality(String),
    repeat Bool DEFAULT false,

    content_state LowCardinality(String),
    content_fields Array(LowCardinality(String)),
    content_hashes Array(FixedString(16)) CODEC(ZSTD),
    -- JSON: the attributes that have no column, the resource, the scope, and the rest of the OTLP span.
    attributes String CODEC(ZSTD),
    resource LowCardinality(String),
    scope LowCardinality(String),
    span_kind UInt8,
    status_code UInt8,
    flags UInt32 CODEC(ZSTD),
    details String CODEC(ZSTD),

    -- A span that is sent again with a later end replaces itself. Once it is marked as a repeat, no retry unmarks it.
    revision UInt64 MATERIALIZED bitShiftLeft(toUInt64(repeat), 63) + duration_ns CODEC(T64, ZSTD),

    INDEX by_trace trace_id TYPE bloom_filter(0.0001) GRANULARITY 1,
    INDEX by_session session_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_result result_id TYPE bloom_filter(0.0001) GRANULARITY 1,
    INDEX by_ingest ingested_at TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(start_time)
ORDER BY (start_time, trace_id, span_id)
PRIMARY KEY start_time
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    min_bytes_for_wide_part = 67108864, old_parts_lifetime = 30;

-- Each distinct message, system prompt, tool set, argument list and result, once for each day that uses it. A span
-- refers only to its own day, so dropping a day's content can break no other day's spans.
CREATE TABLE IF NOT EXISTS contents
(
    day Date,
    hash FixedString(16) CODEC(NONE),
    body String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree
PARTITION BY day
ORDER BY hash
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    index_granularity = 256, index_granularity_bytes = 262144, min_index_granularity_bytes = 1024,
    old_parts_lifetime = 30;
