-- The spans from `since_ns` to `until_ns`, summed where that has been done. `wanted_grain` says which sums will serve:
-- `minute`, which have no user or session; `user`, which are hours of billed calls; or none.
WITH intDiv(since_ns - 1, 1000000000) + 1 AS first_s, intDiv(until_ns, 1000000000) AS last_s, wanted_grain != '' AS may_roll, $rolled
SELECT * EXCEPT (start_time, session_id), session_id FROM ($span_facts)
WHERE start_time >= fromUnixTimestamp64Nano(since_ns, 'UTC') AND start_time < fromUnixTimestamp64Nano(until_ns, 'UTC')
    AND $is_unrolled
UNION ALL
SELECT * EXCEPT (grain, hour, build), '' FROM span_rollups WHERE grain = wanted_grain AND (hour, build) IN (rolled.1)
