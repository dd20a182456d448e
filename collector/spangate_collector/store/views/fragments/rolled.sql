-- The hours between `first_s` and `last_s` whose rollups are good, if `may_roll`: their builds, their range, and the gaps
-- in it. They are read once for a query, so that every span is counted on one side or the other.
(
    SELECT groupArray((hour, build)), toUInt32(min(hour)) AS first, toUInt32(if(count() = 0, 0, toUInt32(max(hour)) + 3600)) AS last,
        CAST(arrayExcept(range(first, last, 3600), groupArray(toUInt32(hour))), 'Array(DateTime(\'UTC\'))')
    FROM (
        SELECT hour, max(built).1 AS build FROM rollup_hours
        WHERE may_roll AND toInt64(hour) BETWEEN first_s AND last_s - 3600
        GROUP BY hour HAVING max(built).2 = sum(changes) AND max(built).5
    )
) AS rolled
