-- Finished runs that started in the period. A run is finished 5 seconds after its last span arrived, if it has its top
-- span; after an hour, if it has not. A span whose parent is marked as remote counts as a top span. It also takes
-- `score`, the hex-encoded name of the outcome score. A run's latest counts.
CREATE OR REPLACE VIEW runs AS
SELECT finished.*, succeeded FROM (
    WITH toUnixTimestamp64Nano(start_time) + toInt64(duration_ns) AS end_ns
    SELECT
        trace_id,
        min(start_time) AS started_at,
        (max(end_ns) - toUnixTimestamp64Nano(started_at)) / 1e9 AS duration_s,
        if({by:String} = '', '', argMinIf(label, start_time, label != '')) AS key,
        cityHash64(if(max(session_id) = '', toString(trace_id), max(session_id))) AS unit_hash,
        NOT max(finish IN ('error', 'truncated', 'refused') AND NOT repeat) AS is_clean,
        if(max(billed AND cost_picodollars IS NULL), NULL, sum(ifNull(billed_picodollars, 0)) / 1e12) AS cost_usd,
        countIf(billed) AS model_calls,
        -- With no decorators, tool calls show only in the model's answers.
        greatest(countIf(kind IN ('tool', 'retrieval')), sumIf(length(tool_calls), billed)) AS tool_steps
    FROM production(since = {since:Int64} - 86400, until = {until:Int64} + 86400, services = {services:String},
        models = {models:String}, variants = {variants:String}, by = {by:String})
    -- Of what came before the period, the spans still running at its start are enough to tell which runs began earlier.
    WHERE end_ns >= {since:Int64} * 1000000000
        -- After it, spans are read until those that it began have ended, and for ten minutes more.
        AND start_time < toDateTime(600 + (
            SELECT greatest({until:Int64}, intDiv(max(toUnixTimestamp64Nano(start_time) + toInt64(duration_ns)), 1000000000))
            FROM spans WHERE start_time >= toDateTime({since:Int64}) AND start_time < toDateTime({until:Int64})
                AND toUnixTimestamp64Nano(start_time) + toInt64(duration_ns) >= {until:Int64} * 1000000000
        ))
    GROUP BY trace_id
    HAVING started_at >= toDateTime({since:Int64}) AND started_at < toDateTime({until:Int64})
        AND max(in_services) AND max(in_models) AND max(in_variants)
        AND max(ingested_at) < now64(6) - if(max(parent_span_id = '' OR bitTest(flags, 9)), 5, 3600)
) AS finished
LEFT JOIN (
    SELECT trace_id, argMax(score_value, (time, ingested_at)) >= 0.5 AS succeeded FROM events
    WHERE score_name = unhex({score:String}) AND score_name != '' AND time >= toDateTime({since:Int64}) - 86400
    GROUP BY trace_id
) AS scores USING (trace_id);

-- It takes `score` as `runs` does, and `slow`, in seconds.
CREATE OR REPLACE VIEW run_metrics AS
WITH quantilesExact(0.49999999999, 0.94999999999)(duration_s) AS durations
SELECT
    key,
    toDateTime(intDivOrZero(toUInt32(started_at), {step:UInt32}) * {step:UInt32}, 'UTC') AS time,
    grouping(key, time) AS level,
    count() AS runs,
    countIf(is_clean) AS clean_runs,
    clean_runs / nullIf(runs, 0) AS clean_rate,
    count(succeeded) AS scored_runs,
    countIf(ifNull(succeeded, false)) AS successful_runs,
    successful_runs / nullIf(scored_runs, 0) AS success_rate,
    countIf(cost_usd IS NULL) AS unpriced_runs,
    avg(cost_usd) AS cost_per_run_usd,
    if(count(cost_usd) < 2, NULL, stddevSampStable(cost_usd)) AS cost_deviation_usd,
    if(runs = 0, NULL, durations[1]) AS p50_s,
    if(runs = 0, NULL, durations[2]) AS p95_s,
    if({slow:Float64} < 0, NULL, countIf(duration_s > {slow:Float64})) AS slow_runs,
    avgOrNull(model_calls) AS model_calls_per_run,
    avgOrNull(tool_steps) AS tool_calls_per_run,
    lower(hex(argMax(trace_id, cost_usd))) AS dearest_trace_id,
    lower(hex(argMaxOrNull(trace_id, duration_s))) AS slowest_trace_id,
    lower(hex(anyIfOrNull(trace_id, NOT is_clean))) AS unclean_trace_id
FROM runs(since = {since:Int64}, until = {until:Int64}, services = {services:String}, models = {models:String},
    variants = {variants:String}, by = {by:String}, score = {score:String})
GROUP BY ROLLUP (key, time);

-- A tool's span names no model, so the filter on models picks the runs that used one.
CREATE OR REPLACE VIEW tool_metrics AS
WITH spans_in_period AS (
    SELECT * FROM production(since = {since:Int64}, until = {until:Int64}, services = {services:String},
        models = {models:String}, variants = {variants:String}, by = {by:String})
),
tools AS (
    SELECT * FROM spans_in_period
    WHERE kind IN ('tool', 'retrieval') AND in_services AND in_variants
        AND ({models:String} = '*' OR trace_id IN (SELECT trace_id FROM spans_in_period WHERE {models:String} != '*' AND in_models))
),
-- Only a run with a failure can have a retry, and sorting those alone is quick.
with_failures AS (
    SELECT trace_id FROM spans
    WHERE start_time >= toDateTime({since:Int64}) AND start_time < toDateTime({until:Int64})
        AND kind IN ('tool', 'retrieval') AND finish = 'error'
)
SELECT
    label AS key,
    toDateTime(intDivOrZero(toUInt32(start_time), {step:UInt32}) * {step:UInt32}, 'UTC') AS time,
    grouping(key, time) AS level,
    count() AS calls,
    countIf(failed) AS errors,
    errors / nullIf(calls, 0) AS error_rate,
    countIf(is_retry) AS retries,
    countIf(is_retry AND NOT failed) AS recoveries,
    countIf(failed AND NOT is_retry AND is_recovered) / nullIf(countIf(failed AND NOT is_retry), 0) AS recovery_rate,
    quantileExactOrNull(0.94999999999)(duration_ns) / 1e9 AS p95_s,
    lower(hex(anyIfOrNull(trace_id, failed))) AS failed_trace_id
FROM (
    SELECT label, start_time, duration_ns, trace_id, finish = 'error' AS failed, false AS is_retry, false AS is_recovered
    FROM tools WHERE trace_id NOT IN with_failures
    UNION ALL
    SELECT label, start_time, duration_ns, trace_id, finish = 'error' AS failed,
        -- A call that began before the failure had ended ran beside it, and is no answer to it.
        max(failed) OVER previous AND min(start_time + toIntervalNanosecond(duration_ns)) OVER previous <= start_time,
        maxIf(start_time, NOT failed) OVER (PARTITION BY trace_id, tool) >= start_time + toIntervalNanosecond(duration_ns)
    FROM tools WHERE trace_id IN with_failures
    WINDOW previous AS (PARTITION BY trace_id, tool ORDER BY start_time, span_id ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING)
)
GROUP BY ROLLUP (key, time)
SETTINGS ignore_data_skipping_indices = 'by_trace';
