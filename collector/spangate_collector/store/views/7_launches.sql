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
