-- What was reported as spent on each run that started at `since` or later. Each name's latest counts, and they add up.
SELECT trace_id, sum(usd) AS reported_usd FROM (
    SELECT trace_id, argMax(score_value, (time, ingested_at)) AS usd FROM events
    WHERE time >= toDateTime({since:Int64}) - 86400 AND (score_name = 'cost_usd' OR endsWith(score_name, '_cost_usd'))
    GROUP BY trace_id, score_name
)
GROUP BY trace_id
