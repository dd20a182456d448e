-- Each launch's latest pair for each recorded run that started from `since` to before `until`, in seconds since 1970.
-- `record` is the pair as JSON, and holds no content. `launch` is an id, or `*` for all.
CREATE OR REPLACE VIEW launch_pairs AS
SELECT
    lower(hex(span_id)) AS launch_id, trace_id, max(JSONExtractInt(attributes, 'spangate.shadow.saved_us')) AS saved_us,
    argMax((time, service, resource, attributes, content_hashes), JSONExtractInt(attributes, 'spangate.shadow.saved_us')) AS latest,
    latest.1 AS started_at, latest.2 AS service_name,
    JSONExtractString(latest.3, 'attributes', 'spangate.shadow.launch') AS described,
    JSONExtractString(latest.4, 'spangate.shadow.record') AS record,
    JSONExtractString(record, 'status') AS status
FROM events
WHERE name = 'gen_ai.spangate.pair.v1' AND time >= toDateTime64({since:Int64}, 0) AND time < toDateTime64({until:Int64}, 0)
    AND ({launch:String} = '*' OR lower(hex(span_id)) = {launch:String})
GROUP BY span_id, trace_id;

-- Counts and plain means. Intervals and verdicts come from the pairs, in `spangate_evals.launches`.
CREATE OR REPLACE VIEW launch_metrics AS
WITH JSONExtract(record, 'Tuple(
        production Tuple(cost_usd Nullable(Float64), model_s Nullable(Float64)),
        candidate Tuple(cost_usd Nullable(Float64), matched_cost_usd Nullable(Float64), model_s Nullable(Float64), forbidden_calls UInt32),
        judge_cost_usd Nullable(Float64)
    )') AS pair,
    pair.1 AS old, pair.2 AS new,
    status = 'completed' AND old.1 IS NOT NULL AND new.1 IS NOT NULL AS is_priced,
    status = 'completed' AND old.2 IS NOT NULL AND new.3 IS NOT NULL AS is_timed
SELECT
    launch_id, any(service_name) AS service, argMax(described, saved_us) AS definition,
    JSONExtractString(definition, 'candidate') AS candidate, fromUnixTimestamp64Micro(max(saved_us), 'UTC') AS updated_at,
    count() AS runs,
    countIf(status = 'completed') AS completed, countIf(status = 'diverged') AS diverged, countIf(status = 'blocked') AS blocked,
    countIf(status = 'skipped') AS skipped, countIf(status = 'failed') AS failed, countIf(status = 'missing') AS missing,
    sum(new.4) AS forbidden_calls,
    avgIfOrNull(old.1, is_priced) AS production_cost_usd, avgIfOrNull(ifNull(new.2, new.1), is_priced) AS candidate_cost_usd,
    avgIfOrNull(old.2, is_timed) AS production_model_s, avgIfOrNull(new.3, is_timed) AS candidate_model_s,
    sum(ifNull(new.1, 0) + ifNull(pair.3, 0)) AS spend_usd,
    countIf(pair.3 IS NULL OR (new.1 IS NULL AND status NOT IN ('skipped', 'missing'))) AS unpriced_runs
FROM launch_pairs(since = {since:Int64}, until = {until:Int64}, launch = '*')
GROUP BY launch_id;

-- An assignment is a JSON list that starts with three strings. Splitting it is quicker than parsing it.
CREATE OR REPLACE VIEW experiment_variants AS
SELECT
    JSONExtractString(concat(head, '"]'), 1) AS experiment, JSONExtractString(concat('"', arm, '"')) AS variant,
    service, runs, units, last_run
FROM (
    WITH splitByString('","', entry, 3) AS parts
    SELECT parts[1] AS head, parts[2] AS arm, service, uniq(trace_id) AS runs, uniq(substring(parts[3], 1, 17)) AS units,
        max(start_time) AS last_run
    FROM spans ARRAY JOIN assignments AS entry
    WHERE source = 'production' AND start_time >= toDateTime64({since:Int64}, 0) AND start_time < toDateTime64({until:Int64}, 0)
    GROUP BY head, arm, service
)
WHERE experiment != '';
