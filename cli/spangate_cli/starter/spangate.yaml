# The collector's settings: spangate serve --config spangate.yaml
# Tokens, and webhooks whose address is a secret, go in variables such as SPANGATE_ALERTS_WEBHOOKS.

alerts:
  # Each alert is posted here when it fires, and when it resolves.
  # webhooks:
  #   - https://ops.example.com/hooks/spangate
  #   - {url: "https://chat.example.com/services/T000/B000", format: slack}

  # Broken prompt caches need no rule.
  rules:
    - {kind: truncation_rate, above: 5%}
    - {kind: refusal_rate, above: 5%}
    - {kind: tool_error_rate, above: 5%}
    - {kind: model_alias}
    - {kind: unpriced_model}
    # - {kind: cost_per_run, above: 0.25}   # dollars
    # - {kind: p95_latency, above: 30}      # seconds

# Everything is kept until you set a period.
# retention: {days: 400, content_days: 30}

# For a model with no list price, in dollars for a million tokens.
# prices:
#   - {model: my-llama, input: 0.2, output: 0.6}
