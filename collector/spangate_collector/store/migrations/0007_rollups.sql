-- Rollups are sums of past hours of `spans`, and can always be made again from them. `changes` counts the inserts
-- that touched an hour. `built` is its newest rollup: an id; the changes, spans and picodollars that it saw; and
-- whether it has rows.
CREATE TABLE IF NOT EXISTS rollup_hours
(
    hour DateTime('UTC'),
    changes SimpleAggregateFunction(sum, UInt64),
    built SimpleAggregateFunction(max, Tuple(Int64, UInt64, UInt64, UInt128, Bool))
)
ENGINE = AggregatingMergeTree ORDER BY hour
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10;

-- The present hour has no rollup, so ordinary ingest writes nothing here.
CREATE MATERIALIZED VIEW IF NOT EXISTS hour_changes TO rollup_hours AS
SELECT DISTINCT toStartOfHour(start_time) AS hour, toUInt64(1) AS changes FROM spans
WHERE start_time < toStartOfHour(now('UTC'));

CREATE TABLE IF NOT EXISTS span_rollups
(
    grain LowCardinality(String),
    hour DateTime('UTC'),
    build Int64 CODEC(ZSTD),
    moment DateTime('UTC') CODEC(Delta, ZSTD),
    source LowCardinality(String),
    service LowCardinality(String),
    agent LowCardinality(String),
    call_site LowCardinality(String),
    provider LowCardinality(String),
    model LowCardinality(String),
    variant LowCardinality(String),
    release LowCardinality(String),
    tool LowCardinality(String),
    user_id String,
    kind LowCardinality(String),
    finish LowCardinality(String),
    billed Bool,
    spans UInt64 CODEC(T64, LZ4),
    priced UInt64 CODEC(T64, LZ4),
    without_usage UInt64 CODEC(T64, LZ4),
    picodollars UInt128,
    input_picodollars UInt128,
    cache_read_picodollars UInt128,
    cache_write_picodollars UInt128,
    output_picodollars UInt128,
    billed_input_tokens Nullable(UInt64),
    billed_cache_read_tokens Nullable(UInt64),
    billed_cache_write_tokens Nullable(UInt64),
    billed_output_tokens Nullable(UInt64),
    most_picodollars Nullable(UInt64),
    dearest FixedString(16),
    longest_ns Nullable(UInt64),
    slowest FixedString(16),
    -- Every value, so that quantiles stay exact.
    durations Array(UInt64) CODEC(T64, LZ4),
    first_chunks Array(Float64),
    failures Array(FixedString(16))
)
ENGINE = MergeTree PARTITION BY toDate(hour) ORDER BY (grain, billed, hour, build, moment)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    cleanup_delay_period = 10, max_cleanup_delay_period = 20;

-- The part of a run that lies in one hour. Of two hours that share a run, the one rolled later marks it `is_split`.
CREATE TABLE IF NOT EXISTS run_rollups
(
    hour DateTime('UTC'),
    build Int64 CODEC(ZSTD),
    is_split Bool,
    trace_id FixedString(16) CODEC(NONE),
    started_at DateTime64(9, 'UTC') CODEC(Delta, LZ4),
    end_ns Int64 CODEC(Delta, LZ4),
    ingested_at DateTime64(6, 'UTC') CODEC(Delta, LZ4),
    service LowCardinality(String),
    agent LowCardinality(String),
    call_site LowCardinality(String),
    model LowCardinality(String),
    variant LowCardinality(String),
    release LowCardinality(String),
    tool LowCardinality(String),
    user_id String,
    session_id String,
    services Array(LowCardinality(String)),
    models Array(LowCardinality(String)),
    variants Array(LowCardinality(String)),
    has_top Bool,
    has_problem Bool,
    is_unpriced Bool,
    picodollars UInt64 CODEC(T64, LZ4),
    model_calls UInt64 CODEC(T64, LZ4),
    tool_spans UInt64 CODEC(T64, LZ4),
    tool_requests UInt64 CODEC(T64, LZ4)
)
ENGINE = MergeTree PARTITION BY toDate(hour) ORDER BY (is_split, hour, build, started_at)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    cleanup_delay_period = 10, max_cleanup_delay_period = 20;

CREATE TABLE IF NOT EXISTS stamp_rollups
(
    hour DateTime('UTC'),
    build Int64 CODEC(ZSTD),
    service LowCardinality(String),
    site LowCardinality(String),
    release LowCardinality(String),
    prompt_stamp LowCardinality(String),
    tools_stamp LowCardinality(String),
    served_model LowCardinality(String),
    index_stamp LowCardinality(String),
    earliest Int64 CODEC(Delta, LZ4),
    latest Int64 CODEC(Delta, LZ4),
    spans UInt64 CODEC(T64, LZ4)
)
ENGINE = MergeTree PARTITION BY toDate(hour) ORDER BY (hour, build, earliest)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30;
