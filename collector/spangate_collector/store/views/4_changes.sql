-- Each stamp's changes in the period, looking a week further back for what came before. It takes `since`, `until` and
-- `services` as the metric views do.
CREATE OR REPLACE VIEW stamp_changes AS
WITH {since:Int64} - 7 * 86400 AS first_s, {until:Int64} AS last_s, true AS may_roll, $rolled,
minutes AS (
    SELECT * FROM (
        SELECT $stamp_sums FROM spans
        WHERE source = 'production' AND NOT repeat
            AND start_time >= toDateTime(first_s) AND start_time < toDateTime(last_s) AND $is_unrolled
        GROUP BY service, agent, function, release, prompt_stamp, tools_stamp, served_model, index_stamp, toStartOfMinute(start_time)
        UNION ALL SELECT * EXCEPT (hour, build) FROM stamp_rollups WHERE (hour, build) IN (rolled.1)
    )
    WHERE {services:String} = '*' OR has(arrayMap(unhex, splitByChar(',', {services:String})), service)
),
versions AS (
    SELECT service, stamp, value, if(stamp = 'release', '', site) AS call_site, min(earliest) AS first, max(latest) AS last,
        argMin(release, earliest) AS first_release, if(sum(spans) < 10, [], groupArray((earliest, latest))) AS uses
    FROM minutes
    ARRAY JOIN ['release', 'prompt', 'tools', 'model', 'index'] AS stamp,
        [release, prompt_stamp, tools_stamp, served_model, index_stamp] AS value
    WHERE value != ''
    GROUP BY service, stamp, value, call_site
),
-- A clock in a prompt makes a version for every call. More than five in a day and a release are told as one.
days AS (
    SELECT service, stamp, call_site, count() AS n,
        CAST(if(n > 5 AND stamp != 'release',
            [(min(first), max(last), argMin(value, first), n, argMax(value, last), [])],
            groupArray(100)((first, last, value, 1, value, uses))
        ), 'Array(Tuple(first Int64, last Int64, value String, versions UInt64, last_value String, uses Array(Tuple(Int64, Int64))))') AS of_day
    FROM versions
    GROUP BY service, stamp, call_site, intDiv(first, 86400000000000), if(stamp = 'release', '', first_release)
),
sites AS (
    SELECT service, stamp, call_site, arraySort(v -> v.first, arrayFlatten(groupArray(of_day))) AS history FROM days GROUP BY ALL
),
-- What a version took over from is the one that went out of use nearest to its coming.
pairs AS (
    SELECT service, stamp, call_site, history[1].first AS site_began, new,
        arraySort(v -> abs(v.last - new.first), arrayFilter(v -> v.first < new.first, history))[1] AS old,
        -- It was rolled back if an older version fell silent when it came, and spoke again when it went.
        new.first + intDiv(new.last - new.first, 2) AS middle,
        arrayFirst(hole -> notEmpty(new.uses) AND hole.2 < middle AND middle < hole.3
                AND greatest(abs(hole.2 - new.first), abs(hole.3 - new.last)) < (new.last - new.first) / 4,
            arrayMap(v -> (v.value, arrayMax(arrayMap(use -> if(use.1 <= middle, use.2, 0), v.uses)),
                    arrayMin(arrayFilter(start -> start > middle, arrayMap(use -> use.1, v.uses)))),
                arrayFilter(v -> v.first < new.first AND v.last > new.last, history))) AS back
    FROM sites ARRAY JOIN arrayFilter(v -> v.first > history[1].first AND v.last >= ({since:Int64} - 86400) * 1000000000, history) AS new
)
SELECT fromUnixTimestamp64Nano(change.1, 'UTC') AS time, service, stamp, call_site, change.2 AS before, change.3 AS after,
    change.4 AS versions, fromUnixTimestamp64Nano(change.5, 'UTC') AS before_last_seen, CAST(change.6, 'Bool') AS replaced
FROM pairs
ARRAY JOIN [
    if(back.1 = '', (new.first, old.last_value, new.value, new.versions, old.last, 
            old.last - new.first <= least(new.last - old.last, new.first - old.first)),
        (new.first, back.1, new.value, new.versions, back.2, 1)),
    (back.3, new.last_value, back.1, 1, new.last, 1)
] AS change
-- A call site with several prompts shows them one by one when it starts, and that is no change.
WHERE after != '' AND time >= toDateTime({since:Int64}) AND (replaced OR stamp = 'release' OR change.1 > site_began + 3600000000000);
