-- What `spangate.assign` recorded, one JSON list for each experiment. Only a span with a variant is parsed.
ALTER TABLE spans ADD COLUMN IF NOT EXISTS assignments Array(String) DEFAULT if(
    variant = '' OR position(attributes, '"spangate.experiment.') = 0,
    [],
    arrayMap(kv -> kv.2, arrayFilter(kv -> startsWith(kv.1, 'spangate.experiment.'), JSONExtractKeysAndValues(attributes, 'String')))
) CODEC(ZSTD) AFTER variant;
