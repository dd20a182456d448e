-- What one span adds to a total.
toUInt64(1) AS spans, toUInt64(billed_picodollars IS NOT NULL) AS priced, toUInt64(lacks_usage) AS without_usage,
-- A sum of picodollars would overflow 64 bits at 18 million dollars.
toUInt128(ifNull(billed_picodollars, 0)) AS picodollars
