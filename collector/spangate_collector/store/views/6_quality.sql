CREATE OR REPLACE VIEW run_costs AS $reported_costs;

-- The latest thumb and implicit signals of each run that started at `since` or later. A thumb may be a word.
CREATE OR REPLACE VIEW run_signals AS
WITH $score_order AS score_order
SELECT
    trace_id,
    toUInt8(maxOrNullIf(score_order, score_name = 'thumbs')) % 2 AS is_liked,
    toUInt8(maxOrNullIf(score_order, score_name = 'escalated')) % 2 AS is_escalated,
    toUInt8(maxOrNullIf(score_order, score_name = 'repeated_question')) % 2 AS is_repeated,
    toUInt8(maxOrNullIf(score_order, score_name = 'abandoned')) % 2 AS is_abandoned
FROM (
    SELECT trace_id, score_name, time, ingested_at, multiIf(
        given.score_value IS NOT NULL OR score_name != 'thumbs', given.score_value,
        lower(score_label) IN ('up', 'thumbs_up', 'thumbs-up', 'positive', 'good', 'yes', 'like', '👍'), 1,
        lower(score_label) IN ('down', 'thumbs_down', 'thumbs-down', 'negative', 'bad', 'no', 'dislike', '👎'), 0,
        NULL
    ) AS score_value
    FROM events AS given
    WHERE time >= toDateTime({since:Int64}) - 86400 AND score_name IN ('thumbs', 'escalated', 'repeated_question', 'abandoned')
)
WHERE score_value IS NOT NULL
GROUP BY trace_id;

CREATE OR REPLACE VIEW signal_metrics AS
SELECT
    key,
    toDateTime(intDivOrZero(toUInt32(started_at), {step:UInt32}) * {step:UInt32}, 'UTC') AS time,
    grouping(key, time) AS level,
    count() AS runs,
    count(is_liked) AS thumbs,
    avg(is_liked) AS thumbs_up_rate,
    avg(is_escalated) AS escalation_rate,
    avg(is_repeated) AS repeated_question_rate,
    avg(is_abandoned) AS abandonment_rate,
    sum(reported_usd) AS reported_cost_usd
FROM runs(since = {since:Int64}, until = {until:Int64}, services = {services:String}, models = {models:String},
    variants = {variants:String}, by = {by:String}, score = '') AS finished
LEFT JOIN run_signals(since = {since:Int64}) AS signals ON signals.trace_id = finished.trace_id
LEFT JOIN ($reported_costs) AS costs ON costs.trace_id = finished.trace_id
GROUP BY ROLLUP (key, time);

-- The API's outcomes, as the collector last stored them. Nothing is worked out here, so nothing can get past the rule
-- on licences. `service` is '' for all services, `key` is the variant, and `level` is as in the metric views.
-- Figures that no collector has renewed for an hour are gone.
CREATE OR REPLACE VIEW outcome_metrics AS
SELECT
    score, period, computed_at,
    JSONExtractString(report, 'service') AS service,
    point.1 AS level,
    JSONExtractString(point.2, 'key') AS key,
    parseDateTimeBestEffortOrNull(JSONExtractString(point.2, 'time'), 'UTC') AS time,
    JSONExtractString(point.2, 'basis') AS basis,
    JSONExtractBool(point.2, 'simulated') AS simulated,
    JSONExtractString(point.2, 'refusal') AS refusal,
    JSONExtractString(point.2, 'cost_refusal') AS cost_refusal,
    JSONExtractUInt(point.2, 'runs') AS runs,
    JSONExtractUInt(point.2, 'labels') AS labels,
    JSONExtract(point.2, 'rate', 'Nullable(Float64)') AS rate,
    JSONExtract(point.2, 'rate_ci', 1, 'Nullable(Float64)') AS rate_low,
    JSONExtract(point.2, 'rate_ci', 2, 'Nullable(Float64)') AS rate_high,
    JSONExtract(point.2, 'cost_per_attempt_usd', 'Nullable(Float64)') AS cost_per_attempt_usd,
    JSONExtract(point.2, 'cost_per_acceptable_usd', 'Nullable(Float64)') AS cost_per_acceptable_usd,
    JSONExtract(point.2, 'cost_per_acceptable_ci', 1, 'Nullable(Float64)') AS cost_per_acceptable_low,
    JSONExtract(point.2, 'cost_per_acceptable_ci', 2, 'Nullable(Float64)') AS cost_per_acceptable_high,
    JSONExtract(point.2, 'net_value_usd', 'Nullable(Float64)') AS net_value_usd,
    JSONExtract(point.2, 'net_value_ci', 1, 'Nullable(Float64)') AS net_value_low,
    JSONExtract(point.2, 'net_value_ci', 2, 'Nullable(Float64)') AS net_value_high,
    JSONExtractString(point.2, 'against_limit') AS against_limit,
    JSONExtract(point.2, 'tolerable_error', 'Nullable(Float64)') AS tolerable_error,
    JSONExtract(point.2, 'false_accepts', 'Nullable(Float64)') AS false_accepts,
    JSONExtract(point.2, 'false_rejects', 'Nullable(Float64)') AS false_rejects
FROM (
    SELECT score, period, computed_at, arrayJoin(JSONExtractArrayRaw(body)) AS report FROM outcome_reports FINAL
    WHERE computed_at > now() - INTERVAL 1 HOUR
)
ARRAY JOIN arrayConcat(
    [(3, JSONExtractRaw(report, 'total'))],
    arrayMap(one -> (1, one), JSONExtractArrayRaw(report, 'groups')),
    arrayMap(one -> (0, one), JSONExtractArrayRaw(report, 'series'))
) AS point;
