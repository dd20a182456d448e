-- A tool's span names no model, so the filter on models picks the runs that used one, which takes the spans themselves.
CREATE OR REPLACE VIEW tool_metrics AS
WITH $period, if({models:String} = '*', minute_grain, '') AS wanted_grain,
start_time >= toDateTime({since:Int64}) AND start_time < toDateTime({until:Int64}) AND source = 'production' AS in_period,
tools AS (
    SELECT $label AS key, moment, spans, durations, failures, finish FROM ($facts)
    WHERE source = 'production' AND NOT billed AND kind IN ('tool', 'retrieval') AND in_services AND in_variants
        AND if({models:String} = '*', true, slowest IN (WITH $billing SELECT trace_id FROM spans WHERE in_period AND in_models))
)
SELECT
    key,
    toDateTime(intDivOrZero(toUInt32(moment), {step:UInt32}) * {step:UInt32}, 'UTC') AS time,
    grouping(key, time) AS level,
    sum(spans) AS calls,
    sumIf(spans, failed) AS errors,
    errors / nullIf(calls, 0) AS error_rate,
    countIf(is_retry) AS retries,
    countIf(is_retry AND NOT failed) AS recoveries,
    countIf(failed AND NOT is_retry AND is_recovered) / nullIf(errors - countIf(failed AND is_retry), 0) AS recovery_rate,
    if(calls = 0, NULL, quantileExactArray(0.94999999999)(durations) / 1e9) AS p95_s,
    lower(hex(anyIfOrNull(trace_id, failed))) AS failed_trace_id
FROM (
    SELECT key, moment, spans, durations, failures[1] AS trace_id, finish = 'error' AS failed, false AS is_retry,
        false AS is_recovered
    FROM tools
    UNION ALL
    -- Only a run with a failure can have a retry, and sorting those alone is quick.
    WITH $billing
    SELECT $label, toDateTime(start_time, 'UTC'), 0, [], trace_id, finish = 'error' AS failed,
        -- A call that began before the failure had ended ran beside it, and is no answer to it.
        max(failed) OVER previous AND min(start_time + toIntervalNanosecond(duration_ns)) OVER previous <= start_time,
        maxIf(start_time, NOT failed) OVER (PARTITION BY trace_id, tool) >= start_time + toIntervalNanosecond(duration_ns)
    FROM spans FINAL
    WHERE in_period AND kind IN ('tool', 'retrieval') AND in_services AND in_variants
        AND trace_id IN (SELECT arrayJoin(failures) FROM tools WHERE finish = 'error')
    WINDOW previous AS (PARTITION BY trace_id, tool ORDER BY start_time, span_id ROWS BETWEEN 1 PRECEDING AND 1 PRECEDING)
)
GROUP BY ROLLUP (key, time)
SETTINGS ignore_data_skipping_indices = 'by_trace';
