-- Every span once.
CREATE OR REPLACE VIEW figures AS SELECT *, call_site, $billing FROM spans FINAL;

-- What the metric views have in common. They all take these parameters:
--   since, until               seconds since 1970; `until` is not included
--   services, models, variants hex-encoded names with commas between them, or `*` for all. Hex, because Grafana
--                              cannot escape a backslash, and the names come from whoever sends spans.
--   by                         what `key` is: service, agent, model, variant, release, user, call_site, tool or nothing
--   step                       the seconds in each `time`, or 0 for the whole period
-- Each gives rows at three `level`s: 0 for each key and time, 1 for each key, and 3 for everything.
CREATE OR REPLACE VIEW production AS
SELECT *, call_site, $billing, $chosen, $label AS label
FROM spans FINAL
WHERE source = 'production' AND start_time >= toDateTime({since:Int64}) AND start_time < toDateTime({until:Int64});

CREATE OR REPLACE VIEW alert_list AS
SELECT
    id, fired_at, resolved_at, kind, service, if(resolved_at IS NULL, 'firing', 'resolved') AS state,
    JSONExtractString(body, 'subject') AS subject, JSONExtractString(body, 'summary') AS summary,
    JSONExtract(body, 'usd_per_day', 'Nullable(Float64)') AS usd_per_day
FROM alerts FINAL;
