-- Every span, in the form of a rollup of one.
WITH $billing, kind IN ('tool', 'retrieval') AS is_tool,
    -- A batch or background result's span times the reading of it, and not the model.
    billed AND finish NOT IN ('error', 'abandoned') AND result_id = '' AS is_timed
SELECT
    start_time, toDateTime(start_time, 'UTC') AS moment, source, service, agent, call_site, provider, model, variant,
    release, tool, user_id, session_id, kind, finish, billed,
    $counts,
    toUInt128(cost_parts[1]) AS input_picodollars, toUInt128(cost_parts[2]) AS cache_read_picodollars,
    toUInt128(cost_parts[3]) AS cache_write_picodollars, toUInt128(cost_parts[4]) AS output_picodollars,
    billed_input_tokens, billed_cache_read_tokens, billed_cache_write_tokens, billed_output_tokens,
    billed_picodollars AS most_picodollars, trace_id AS dearest,
    if(is_timed, duration_ns, NULL) AS longest_ns, trace_id AS slowest,
    if(is_timed OR is_tool, [duration_ns], []) AS durations,
    if(is_timed AND first_chunk_s IS NOT NULL, [assumeNotNull(first_chunk_s)], []) AS first_chunks,
    if(is_tool AND finish = 'error', [trace_id], []) AS failures
FROM spans FINAL
