CREATE OR REPLACE VIEW runs AS $runs;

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
FROM ($runs)
GROUP BY ROLLUP (key, time);
