# The collector's settings: see docs/operations.md and docs/alerts.md. Secrets go in .env.
alerts:
  rules:
    - kind: truncation_rate
    - kind: refusal_rate
    - kind: tool_error_rate
    - kind: model_alias
    - kind: unpriced_model
