CREATE OR REPLACE VIEW call_metrics AS
SELECT
    label AS key,
    toDateTime(intDivOrZero(toUInt32(start_time), {step:UInt32}) * {step:UInt32}, 'UTC') AS time,
    grouping(key, time) AS level,
    count() AS calls,
    countIf(cost_picodollars IS NULL) AS unpriced_calls,
    -- A sum of picodollars would overflow 64 bits at 18 million dollars.
    sum(toUInt128(cost_picodollars)) / 1e12 AS cost_usd,
    if(cost_usd IS NULL, NULL, sum(toUInt128(cost_parts[1])) / 1e12) AS input_usd,
    if(cost_usd IS NULL, NULL, sum(toUInt128(cost_parts[2])) / 1e12) AS cache_read_usd,
    if(cost_usd IS NULL, NULL, sum(toUInt128(cost_parts[3])) / 1e12) AS cache_write_usd,
    if(cost_usd IS NULL, NULL, sum(toUInt128(cost_parts[4])) / 1e12) AS output_usd,
    sum(toInt128(cost_picodollars - arraySum(cost_parts))) / 1e12 AS other_usd,
    sum(billed_input_tokens) AS input_tokens,
    sum(billed_cache_read_tokens) AS cache_read_tokens,
    sum(billed_cache_write_tokens) AS cache_write_tokens,
    input_tokens - ifNull(cache_read_tokens, 0) - ifNull(cache_write_tokens, 0) AS uncached_tokens,
    sum(billed_output_tokens) AS output_tokens,
    cache_read_tokens / nullIf(input_tokens, 0) AS cache_hit_rate,
    countIf(finish = 'truncated') AS truncated_calls,
    countIf(finish = 'refused') AS refused_calls,
    countIf(finish = 'error') AS failed_calls,
    truncated_calls / nullIf(calls, 0) AS truncation_rate,
    refused_calls / nullIf(calls, 0) AS refusal_rate,
    failed_calls / nullIf(calls, 0) AS failure_rate,
    lower(hex(argMax(trace_id, cost_picodollars))) AS dearest_trace_id,
    lower(hex(anyIfOrNull(trace_id, finish = 'truncated'))) AS truncated_trace_id,
    lower(hex(anyIfOrNull(trace_id, finish = 'refused'))) AS refused_trace_id
FROM production(since = {since:Int64}, until = {until:Int64}, services = {services:String}, models = {models:String},
    variants = {variants:String}, by = {by:String})
WHERE billed AND in_services AND in_models AND in_variants
GROUP BY ROLLUP (key, time);

-- Just under the level, `quantileExact` gives the nearest rank.
CREATE OR REPLACE VIEW latency_metrics AS
WITH quantilesExact(0.49999999999, 0.94999999999)(duration_ns) AS durations,
    quantilesExact(0.49999999999, 0.94999999999)(first_chunk_s) AS first_chunks
SELECT
    label AS key,
    toDateTime(intDivOrZero(toUInt32(start_time), {step:UInt32}) * {step:UInt32}, 'UTC') AS time,
    grouping(key, time) AS level,
    count() AS calls,
    if(calls = 0, NULL, durations[1] / 1e9) AS p50_s,
    if(calls = 0, NULL, durations[2] / 1e9) AS p95_s,
    count(first_chunk_s) AS streamed_calls,
    if(streamed_calls = 0, NULL, first_chunks[1]) AS first_chunk_p50_s,
    if(streamed_calls = 0, NULL, first_chunks[2]) AS first_chunk_p95_s,
    lower(hex(argMaxOrNull(trace_id, duration_ns))) AS slowest_trace_id
FROM production(since = {since:Int64}, until = {until:Int64}, services = {services:String}, models = {models:String},
    variants = {variants:String}, by = {by:String})
-- A batch or background result's span times the reading of it, and not the model.
WHERE billed AND in_services AND in_models AND in_variants AND finish NOT IN ('error', 'abandoned') AND result_id = ''
GROUP BY ROLLUP (key, time);
