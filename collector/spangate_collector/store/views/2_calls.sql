CREATE OR REPLACE VIEW call_metrics AS
WITH $period, if({by:String} = 'user' AND {step:UInt32} % 3600 = 0, 'user', minute_grain) AS wanted_grain,
    if(sum(priced) = 0, NULL, 1e12) AS in_a_dollar
SELECT
    $label AS key,
    toDateTime(intDivOrZero(toUInt32(moment), {step:UInt32}) * {step:UInt32}, 'UTC') AS time,
    grouping(key, time) AS level,
    sum(spans) AS calls,
    toUInt64(calls - sum(priced)) AS unpriced_calls,
    sum(picodollars) / in_a_dollar AS cost_usd,
    sum(input_picodollars) / in_a_dollar AS input_usd,
    sum(cache_read_picodollars) / in_a_dollar AS cache_read_usd,
    sum(cache_write_picodollars) / in_a_dollar AS cache_write_usd,
    sum(output_picodollars) / in_a_dollar AS output_usd,
    (sum(picodollars) - sum(input_picodollars) - sum(cache_read_picodollars) - sum(cache_write_picodollars)
        - sum(output_picodollars)) / in_a_dollar AS other_usd,
    sum(billed_input_tokens) AS input_tokens,
    sum(billed_cache_read_tokens) AS cache_read_tokens,
    sum(billed_cache_write_tokens) AS cache_write_tokens,
    input_tokens - ifNull(cache_read_tokens, 0) - ifNull(cache_write_tokens, 0) AS uncached_tokens,
    sum(billed_output_tokens) AS output_tokens,
    cache_read_tokens / nullIf(input_tokens, 0) AS cache_hit_rate,
    sumIf(spans, finish = 'truncated') AS truncated_calls,
    sumIf(spans, finish = 'refused') AS refused_calls,
    sumIf(spans, finish = 'error') AS failed_calls,
    truncated_calls / nullIf(calls, 0) AS truncation_rate,
    refused_calls / nullIf(calls, 0) AS refusal_rate,
    failed_calls / nullIf(calls, 0) AS failure_rate,
    lower(hex(argMax(dearest, most_picodollars))) AS dearest_trace_id,
    lower(hex(anyIfOrNull(dearest, finish = 'truncated'))) AS truncated_trace_id,
    lower(hex(anyIfOrNull(dearest, finish = 'refused'))) AS refused_trace_id
FROM ($facts)
WHERE source = 'production' AND billed AND in_services AND in_models AND in_variants
GROUP BY ROLLUP (key, time);

-- Just under the level, `quantileExact` gives the nearest rank.
CREATE OR REPLACE VIEW latency_metrics AS
WITH $period, minute_grain AS wanted_grain,
    quantilesExactArray(0.49999999999, 0.94999999999)(durations) AS whole,
    quantilesExactArray(0.49999999999, 0.94999999999)(first_chunks) AS to_first_chunk
SELECT
    $label AS key,
    toDateTime(intDivOrZero(toUInt32(moment), {step:UInt32}) * {step:UInt32}, 'UTC') AS time,
    grouping(key, time) AS level,
    sum(length(durations)) AS calls,
    if(calls = 0, NULL, whole[1] / 1e9) AS p50_s,
    if(calls = 0, NULL, whole[2] / 1e9) AS p95_s,
    sum(length(first_chunks)) AS streamed_calls,
    if(streamed_calls = 0, NULL, to_first_chunk[1]) AS first_chunk_p50_s,
    if(streamed_calls = 0, NULL, to_first_chunk[2]) AS first_chunk_p95_s,
    lower(hex(argMax(slowest, longest_ns))) AS slowest_trace_id
FROM ($facts)
WHERE source = 'production' AND billed AND in_services AND in_models AND in_variants AND longest_ns IS NOT NULL
GROUP BY ROLLUP (key, time);
