-- Picodollars for fresh input, cache reads, cache writes and output. Empty where the rates are not known.
ALTER TABLE spans ADD COLUMN IF NOT EXISTS cost_parts Array(UInt64) CODEC(T64, ZSTD) AFTER cost_picodollars;

ALTER TABLE spans ADD COLUMN IF NOT EXISTS call_site String
    ALIAS if(agent = '' OR function = '', concat(agent, function), concat(agent, ' > ', function));

ALTER TABLE spans ADD COLUMN IF NOT EXISTS tool LowCardinality(String) DEFAULT if(
    kind IN ('tool', 'retrieval'),
    ifNull(nullIf(JSONExtractString(attributes, 'gen_ai.tool.name'), ''), replaceRegexpOne(name, '^(execute_tool|retrieval) ', '')),
    ''
) AFTER tool_calls;

-- `body` is the whole alert as JSON. It holds no content.
CREATE TABLE IF NOT EXISTS alerts
(
    id String,
    revision Int64,
    fired_at DateTime64(6, 'UTC'),
    resolved_at Nullable(DateTime64(6, 'UTC')),
    kind LowCardinality(String),
    service LowCardinality(String),
    body String CODEC(ZSTD)
)
ENGINE = ReplacingMergeTree(revision) ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 30;
