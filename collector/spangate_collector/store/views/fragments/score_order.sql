-- Orders a run's scores by when they were given, with whether each is at least 0.5 as its lowest bit. The `max` of these
-- takes less than half the time of `argMax`.
bitShiftLeft(toUInt128(toUnixTimestamp64Nano(time)), 64)
    + (toUInt64(toUnixTimestamp64Micro(ingested_at)) * 2 + (assumeNotNull(score_value) >= 0.5))
