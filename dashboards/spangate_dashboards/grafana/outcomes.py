"""Grafana's queries of outcomes. They pick from what the collector stored, which the rule on licences has passed."""

from spangate_dashboards.boards import SIMULATED_NOTE

NOTE = (
    "Over the period chosen at the top, and not the dashboard's time range. Intervals are 95%. "
    "A licensed judge's rate is its own, bias included; a corrected one rests on people's labels."
)

_VARIANT = "if(level = 3, '(all)', if(key = '', '(none)', key))"
_BASIS = f"concat(basis, if(simulated, ', {SIMULATED_NOTE}', ''))"
_CHOSEN = """FROM outcome_metrics WHERE period = '${period:csv}'
  AND ('${outcome:csv}' = '*' OR has(splitByChar(',', '${outcome:csv}'), hex(score)))
  AND if('${service:csv}' = '*', service = '', has(splitByChar(',', '${service:csv}'), hex(service)))
  AND ('${variant:csv}' = '*' OR has(splitByChar(',', '${variant:csv}'), hex(key)))"""

TABLES = {
    "Pass rate": {
        "rate": "Pass rate (0 to 1)",
        "rate_low": "From",
        "rate_high": "To",
        "runs": "Runs",
        "labels": "Labels",
        "refusal": "Why there is none",
        "computed_at": "As of",
    },
    "Cost of an outcome": {
        "cost_per_attempt_usd": "An attempt (USD)",
        "cost_per_acceptable_usd": "An acceptable outcome (USD)",
        "cost_per_acceptable_low": "From",
        "cost_per_acceptable_high": "To",
        "against_limit": "Limit",
        "net_value_usd": "Net value (USD)",
        "net_value_low": "Net value from",
        "net_value_high": "Net value to",
        "cost_refusal": "Why there is none",
    },
    "Label error": {
        "tolerable_error": "Tolerable (0 to 1)",
        "false_rejects": "False rejects (0 to 1)",
        "false_accepts": "False accepts (0 to 1)",
    },
}
"""By title, each column's heading."""

SCORES = "SELECT DISTINCT hex(score) AS id, score FROM outcome_metrics ORDER BY score"
SERIES = f"""SELECT assumeNotNull(time) AS time,
  concat(score, ' ', if(service = '', '', concat(service, ' ')), {_VARIANT}, ': ', {_BASIS}) AS series,
  rate AS "Pass rate", rate_low AS "From", rate_high AS "To"
{_CHOSEN} AND level = 0 AND rate IS NOT NULL ORDER BY time"""


def table(columns: dict[str, str]) -> str:
    shown = ", ".join(f'{column} AS "{heading}"' for column, heading in columns.items())
    return f"""SELECT score AS "Score", if(service = '', '(all)', service) AS "Service", {_VARIANT} AS "Variant",
  {_BASIS} AS "Basis", {shown}
{_CHOSEN} AND level > 0 ORDER BY score, service, level DESC, runs DESC LIMIT 500"""
