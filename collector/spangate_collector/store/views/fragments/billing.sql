-- A `billed_*` column is NULL unless this is the span that its model call is billed to.
if(served_model = '', request_model, served_model) AS model,
kind = 'model' AND NOT repeat AS billed,
if(billed, input_tokens, NULL) AS billed_input_tokens,
if(billed, cache_read_tokens, NULL) AS billed_cache_read_tokens,
if(billed, cache_write_tokens, NULL) AS billed_cache_write_tokens,
if(billed, output_tokens, NULL) AS billed_output_tokens,
if(billed, cost_picodollars, NULL) AS billed_picodollars,
billed AND (input_tokens IS NULL OR (output_tokens IS NULL AND operation != 'embeddings')) AS lacks_usage
