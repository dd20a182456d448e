-- Every span once. A `billed_*` column is NULL unless this is the span that its model call is billed to.
CREATE OR REPLACE VIEW figures AS
SELECT
    *,
    if(served_model = '', request_model, served_model) AS model,
    call_site,
    kind = 'model' AND NOT repeat AS billed,
    if(billed, input_tokens, NULL) AS billed_input_tokens,
    if(billed, cache_read_tokens, NULL) AS billed_cache_read_tokens,
    if(billed, cache_write_tokens, NULL) AS billed_cache_write_tokens,
    if(billed, output_tokens, NULL) AS billed_output_tokens,
    if(billed, cost_picodollars, NULL) AS billed_picodollars,
    billed AND (input_tokens IS NULL OR (output_tokens IS NULL AND operation != 'embeddings')) AS lacks_usage
FROM spans FINAL;

-- What the metric views have in common. They all take these parameters:
--   since, until               seconds since 1970; `until` is not included
--   services, models, variants hex-encoded names with commas between them, or `*` for all. Hex, because Grafana
--                              cannot escape a backslash, and the names come from whoever sends spans.
--   by                         what `key` is: service, agent, model, variant, release, user, call_site, tool or nothing
--   step                       the seconds in each `time`, or 0 for the whole period
-- Each gives rows at three `level`s: 0 for each key and time, 1 for each key, and 3 for everything.
CREATE OR REPLACE VIEW production AS
SELECT
    *,
    {services:String} = '*' OR has(arrayMap(unhex, splitByChar(',', {services:String})), service) AS in_services,
    {models:String} = '*' OR has(arrayMap(unhex, splitByChar(',', {models:String})), model) AS in_models,
    {variants:String} = '*' OR has(arrayMap(unhex, splitByChar(',', {variants:String})), variant) AS in_variants,
    CAST(multiIf(
        {by:String} = 'service', service, {by:String} = 'agent', agent, {by:String} = 'model', model,
        {by:String} = 'variant', variant, {by:String} = 'release', release, {by:String} = 'user', user_id,
        {by:String} = 'call_site', call_site, {by:String} = 'tool', tool, ''
    ), 'String') AS label
FROM figures
WHERE source = 'production' AND start_time >= toDateTime({since:Int64}) AND start_time < toDateTime({until:Int64});

CREATE OR REPLACE VIEW alert_list AS
SELECT
    id, fired_at, resolved_at, kind, service, if(resolved_at IS NULL, 'firing', 'resolved') AS state,
    JSONExtractString(body, 'subject') AS subject, JSONExtractString(body, 'summary') AS summary,
    JSONExtract(body, 'usd_per_day', 'Nullable(Float64)') AS usd_per_day
FROM alerts FINAL;
