"""One schema for one machine and for a cluster.

On a cluster each table `x` is a replicated table `x_local` on every node, under a distributed table `x`. Queries and
inserts use `x` everywhere, so only DDL differs. Replica paths come from the server's own `default_replica_path`.
"""

import re

# A trace's spans and events share a shard. So do the copies of any row, which is what lets FINAL remove them.
_SHARD_KEYS = {"spans": "cityHash64(trace_id)", "events": "cityHash64(trace_id)", "contents": "cityHash64(hash)"}
_SHARD_KEYS |= dict.fromkeys(("verdicts", "reasonings"), "cityHash64(trace_id)")
_HEAD = re.compile(
    r"(CREATE TABLE IF NOT EXISTS|ALTER TABLE|CREATE OR REPLACE VIEW|CREATE DATABASE IF NOT EXISTS) (\w+)"
)
_TRIGGER = re.compile(r"CREATE MATERIALIZED VIEW IF NOT EXISTS \w+")
_LOCAL = r"FROM \1_local"

SETTINGS = {
    # A 200 must mean on the shard's disks, not in a queue on the node that took the insert.
    "distributed_foreground_insert": 1,
    "insert_quorum": "auto",
    # A block may rightly be inserted again, as after an erasure. Repeated rows are removed by their key instead.
    "insert_deduplicate": 0,
    "prefer_global_in_and_join": 1,
    "distributed_product_mode": "global",
}


def on_cluster(statement: str, cluster: str, database: str) -> list[str]:
    if trigger := _TRIGGER.match(statement):
        # Rows reach a node's own table, however they were sent.
        return [f"{trigger[0]} ON CLUSTER '{cluster}'{re.sub(r'FROM ([a-z]+)', _LOCAL, statement[trigger.end() :])}"]
    head = _HEAD.match(statement)
    if head is None:
        return [statement]
    verb, name, rest = head[1], head[2], statement[head.end() :]
    whole, local = (f"{verb} {table} ON CLUSTER '{cluster}'" for table in (name, f"{name}_local"))
    if verb == "ALTER TABLE":
        return [local + rest, *([whole + rest] if rest.lstrip().startswith("ADD COLUMN") else [])]
    if verb.startswith("CREATE TABLE"):
        key = _SHARD_KEYS.get(name, "toUInt8(0)")
        return [
            local + rest.replace("ENGINE = ", "ENGINE = Replicated"),
            f"{whole} AS {name}_local ENGINE = Distributed('{cluster}', '{database}', '{name}_local', {key})",
        ]
    return [whole + rest]
