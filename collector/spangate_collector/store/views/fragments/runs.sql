-- Finished runs that started in the period. A run is finished 5 seconds after its last span arrived, if it has its top
-- span; after an hour, if it has not. It also takes `score`, the hex-encoded name of the outcome score. A run's latest counts.
SELECT finished.*, succeeded FROM (
    WITH {since:Int64} AS first_s, {until:Int64} AS last_s, true AS may_roll, $rolled,
        -- Of what came before the period, the spans still running at its start are enough to tell which runs began earlier.
        -- After it, spans are read until those that it began have ended, and for ten minutes more.
        start_time >= toDateTime(first_s - 86400) AND toUnixTimestamp64Nano(start_time) + toInt64(duration_ns) >= first_s * 1000000000
        AND start_time < toDateTime(least(last_s + 86400, 600 + (
            SELECT greatest(last_s, intDiv(max(toUnixTimestamp64Nano(start_time) + toInt64(duration_ns)), 1000000000))
            FROM spans WHERE start_time >= toDateTime(first_s) AND start_time < toDateTime(last_s)
                AND toUnixTimestamp64Nano(start_time) + toInt64(duration_ns) >= last_s * 1000000000
        ))) AND $is_unrolled AS is_wanted,
        stored AS (SELECT * EXCEPT (hour, build, is_split) FROM run_rollups WHERE (hour, build) IN (rolled.1)),
        -- Most rollups are whole runs, which need no joining.
        in_parts AS (
            SELECT trace_id FROM run_rollups WHERE is_split AND (hour, build) IN (rolled.1)
            UNION ALL SELECT trace_id FROM spans WHERE notEmpty(rolled.1) AND is_wanted
        )
    SELECT
        trace_id,
        started_at,
        (end_ns - toUnixTimestamp64Nano(started_at)) / 1e9 AS duration_s,
        $label AS key,
        cityHash64(if(session_id = '', toString(trace_id), session_id)) AS unit_hash,
        NOT has_problem AS is_clean,
        if(is_unpriced, NULL, picodollars / 1e12) AS cost_usd,
        model_calls,
        -- With no decorators, tool calls show only in the model's answers.
        greatest(tool_spans, tool_requests) AS tool_steps
    FROM (
        SELECT $run_sums FROM (
            SELECT * EXCEPT (start_time, duration_ns) FROM ($run_facts) WHERE is_wanted
            UNION ALL SELECT * FROM stored WHERE trace_id IN in_parts
        ) AS part GROUP BY trace_id
        UNION ALL SELECT * FROM stored WHERE trace_id NOT IN in_parts
    )
    WHERE started_at >= toDateTime(first_s) AND started_at < toDateTime(last_s)
        AND ingested_at < now64(6) - if(has_top, 5, 3600)
        AND if({services:String} = '*', true, hasAny(arrayMap(unhex, splitByChar(',', {services:String})), services))
        AND if({models:String} = '*', true, hasAny(arrayMap(unhex, splitByChar(',', {models:String})), models))
        AND if({variants:String} = '*', true, hasAny(arrayMap(unhex, splitByChar(',', {variants:String})), variants))
) AS finished
LEFT JOIN (
    SELECT trace_id, toNullable(toUInt8(max($score_order)) % 2 = 1) AS succeeded FROM events
    WHERE score_value IS NOT NULL AND score_name = unhex({score:String}) AND score_name != '' AND time >= toDateTime({since:Int64}) - 86400
    GROUP BY trace_id
) AS scores USING (trace_id)
