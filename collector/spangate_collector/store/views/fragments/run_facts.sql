-- Every production span, in the form of a part of a run. A span whose parent is marked as remote counts as a top span.
WITH $billing
SELECT
    start_time, duration_ns, trace_id, start_time AS started_at, toUnixTimestamp64Nano(start_time) + toInt64(duration_ns) AS end_ns,
    ingested_at, service, agent, call_site, model, variant, release, tool, user_id, session_id,
    [service] AS services, [model] AS models, [variant] AS variants,
    parent_span_id = '' OR bitTest(flags, 9) AS has_top, finish IN ('error', 'truncated', 'refused') AND NOT repeat AS has_problem,
    billed AND cost_picodollars IS NULL AS is_unpriced, ifNull(billed_picodollars, 0) AS picodollars,
    toUInt64(billed) AS model_calls, toUInt64(kind IN ('tool', 'retrieval')) AS tool_spans,
    if(billed, length(tool_calls), 0) AS tool_requests
FROM spans FINAL WHERE source = 'production'
