"""How far each job has read, and how far back. A job's position is the highest that was ever stored for it."""

from spangate_collector.store.database import Database


def read_cursors(database: Database, prefix: str) -> dict[str, int]:
    sql = "SELECT job, max(position_us) AS us FROM cursors WHERE startsWith(job, {prefix:String}) GROUP BY job"
    return {row["job"].decode(): row["us"] for row in database.upkeep.rows(sql, {"prefix": prefix})}


def write_cursors(database: Database, jobs: list[str], position_us: int) -> None:
    sql = "INSERT INTO cursors SELECT arrayJoin({jobs:Array(String)}), {us:Int64}"
    database.upkeep.execute(sql, {"jobs": jobs, "us": position_us})


def earliest(database: Database, job: str, moment_us: int | None = None) -> int | None:
    """The earliest moment that the job was ever given, which is stored negated."""
    stored = read_cursors(database, job).get(job)
    if moment_us is not None and (stored is None or -moment_us > stored):
        write_cursors(database, [job], stored := -moment_us)
    return None if stored is None else -stored
