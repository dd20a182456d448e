-- One row for each rater's label of each item, in each queue. `label` is JSON, and null for an item that was skipped.
CREATE TABLE IF NOT EXISTS labels
(
    name String,
    item String,
    rater String,
    drawn String,
    -- Zeros where the item is not a run.
    trace_id FixedString(16),
    revised_at DateTime64(6, 'UTC'),
    -- When it first had a value, and when a value was last changed or withdrawn. A licence issued between them lapses.
    first_at Nullable(DateTime64(6, 'UTC')),
    changed_at Nullable(DateTime64(6, 'UTC')),
    is_withdrawn Bool,
    label String,
    verdict String,
    provenance LowCardinality(String),
    inclusion_probability Nullable(Float64),
    labelled_at String,
    -- JSON: the note, and whatever was imported of the item itself. It expires as content.
    content String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(revised_at) ORDER BY (name, item, rater, drawn)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    cleanup_delay_period = 10, max_cleanup_delay_period = 20;

-- Each run that a random queue has served, with what it was drawn from. That fixes every run's chance of a label.
CREATE TABLE IF NOT EXISTS label_draws
(
    name String,
    trace_id FixedString(16),
    drawn_at DateTime64(6, 'UTC'),
    rater String,
    service String,
    variant String,
    since DateTime64(6, 'UTC'),
    until DateTime64(6, 'UTC'),
    threshold Float64
)
ENGINE = ReplacingMergeTree ORDER BY (name, trace_id, drawn_at)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30,
    cleanup_delay_period = 10, max_cleanup_delay_period = 20;

-- `body` is a licence's file. It holds no content, and outlives the labels that earned it.
CREATE TABLE IF NOT EXISTS licences (judge String, issued_at DateTime64(6, 'UTC'), body String CODEC(ZSTD))
ENGINE = ReplacingMergeTree ORDER BY (judge, issued_at)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 30;

-- What the API last said of each score over each period, for Grafana. `body` is a JSON list, with an entry for all
-- services and for each. It is one row so that it is replaced whole. It names no run, and is made afresh at each start.
CREATE TABLE IF NOT EXISTS outcome_reports
(
    score String,
    period String,
    computed_at DateTime64(6, 'UTC'),
    body String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(computed_at) ORDER BY (score, period)
TTL toDateTime(computed_at) + INTERVAL 1 DAY
SETTINGS old_parts_lifetime = 10;
