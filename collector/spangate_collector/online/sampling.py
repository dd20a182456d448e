"""Which finished runs a judge gets, and with what probability.

Every run has one fixed draw, from its trace id. It is in the sample while that is under its probability, which depends
only on what is known of the run. So when late feedback raises the probability, looking again keeps the sample right.
"""

from spangate.models import Sampling, Suspicion
from spangate_collector.online.runs import ARRIVED, FINISHED, SUSPICIOUS_SCORES, Parameters, has_score
from spangate_collector.queries.values import END, RANK, moment

# Hashed, because some senders' ids begin with the time, and others have already been sampled by their low bits.
DRAW = "bitShiftRight(xxh3(trace_id), 11) / 9007199254740992"

_FILTERS = {
    "service": "[service]",
    "agent": "[agent]",
    "variant": "[variant]",
    "release": "[release]",
    "model": "[request_model, served_model]",
    "tag": "tags",
}
_SUSPICIONS: dict[Suspicion, str] = {
    "not_clean": "max(finish IN ('error', 'truncated', 'refused') AND NOT repeat)",
    "dear": "sum(ifNull(billed_picodollars, 0)) / 1e12 > {dear_usd:Float64}",
    "slow": f"(max({END}) - start_ns) / 1e9 > {{slow_s:Float64}}",
    **{name: has_score(condition) for name, condition in SUSPICIOUS_SCORES.items()},
}

HAS_ROW = f"""trace_id IN (
    SELECT trace_id FROM sampled_runs WHERE judge = {{judge:String}}
        AND start_time BETWEEN {moment("first")} - INTERVAL 1 DAY AND {moment("last")} + INTERVAL 1 DAY
)"""


def runs_sql(sampling: Sampling, spans: str) -> tuple[str, Parameters]:
    """The runs, among those `spans`, that began from `first` to `last` and had finished by `until_us`."""
    filters = {name: values for name, values in sampling.where if values}
    matches = " AND ".join(f"max(hasAny({_FILTERS[name]}, {{{name}:Array(String)}}))" for name in filters)
    raised = sorted(sampling.suspicious.items(), key=lambda entry: -entry[1])
    cause = "'random'"
    for name, _ in reversed(raised):
        cause = f"if({_SUSPICIONS[name]}, '{name}', {cause})"
    shares = ", ".join(f"'{name}', toFloat64({share!r})" for name, share in [*raised, ("random", sampling.sample)])
    labels = ", ".join(
        f"argMinIf({name}, {RANK}, {name} != '') AS run_{name}"
        for name in ("service", "variant", "release", "session_id")
    )
    sql = f"""
        SELECT trace_id, toUnixTimestamp64Nano(min(start_time)) AS start_ns, {ARRIVED} AS arrived_us, {labels},
            toUInt32(groupBitXor(cityHash64(span_id, duration_ns))) AS shape, {matches or "true"} AS matches,
            {cause} AS sampled_for, map({shares})[sampled_for] AS probability,
            matches AND {DRAW} < probability AS is_drawn
        FROM figures WHERE source = 'production' AND {spans} GROUP BY trace_id
        HAVING start_ns BETWEEN {{first:Int64}} AND {{last:Int64}} AND {FINISHED} <= {{until_us:Int64}}
    """
    return sql, filters | {"dear_usd": sampling.dear_usd or 0, "slow_s": sampling.slow_s or 0}


def late_scores(sampling: Sampling) -> str:
    """SQL for the scores that change a run's probability, or nothing."""
    return " OR ".join(f"({condition})" for name, condition in SUSPICIOUS_SCORES.items() if name in sampling.suspicious)
