"""What users did, as scores: escalating, asking again, and leaving. Every run that could have a 1 gets a 1 or a 0."""

import re
import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import Any

from xxhash import xxh3_128_digest

from spangate import names
from spangate.messages import parts_of, preview
from spangate.models import FinishedQuery, SignalSettings
from spangate.score_names import ABANDONED, ESCALATED, REPEATED_QUESTION
from spangate_collector.online import runs
from spangate_collector.online.drawing import changing
from spangate_collector.online.runs import SUSPICIOUS_SCORES, Parameters, has_score
from spangate_collector.queries.contents import read_contents
from spangate_collector.queries.finished import read_finished
from spangate_collector.queries.values import END, RANK, moment
from spangate_collector.store.columns import Row
from spangate_collector.store.cursors import earliest, read_cursors, write_cursors
from spangate_collector.store.database import Database
from spangate_collector.store.writer import Rows, Writer

_LEAST_LETTERS = 10
"""Anything shorter, such as "yes" or "thank you", is said again without being asked again."""
_PREVIEW_CHARACTERS = 200
_QUESTION_BYTES = 1 << 20

_FEEDBACK = "score_name IN {feedback:Array(String)} AND ifNull(score_value, 1) >= 0.5"
_WENT_BADLY = " OR ".join(f"({SUSPICIOUS_SCORES[name]})" for name in ("failed", "thumbs_down", "repeated_question"))
_BAD_FINISH = "finish IN ('error', 'truncated', 'refused', 'abandoned')"
_RUN = f"""
trace_id, toUnixTimestamp64Nano(min(start_time)) AS start_ns, max({END}) AS end_ns,
argMin(service, {RANK}) AS run_service, argMinIf(session_id, {RANK}, session_id != '') AS session
"""
_RUNS = f"""
SELECT {_RUN}, argMin(span_id, {RANK}) AS top_id,
    max(tool IN {{tools:Array(String)}} OR hasAny(tool_calls, {{tools:Array(String)}})) OR {has_score(_FEEDBACK)}
        AS escalated,
    argMin({_BAD_FINISH}, {RANK}) OR argMaxIf({_BAD_FINISH}, start_time, kind = 'model')
        OR {has_score(_WENT_BADLY)} AS went_badly
FROM spans FINAL WHERE source = 'production' AND {runs.LISTED} GROUP BY trace_id
HAVING {runs.ARRIVED} > {{began_us:Int64}}
"""
_NEIGHBOURS = f"""
WITH content_hashes[arrayLastIndex(field -> field IN ('input', 'arguments'), content_fields)] AS given
SELECT {_RUN}, argMinIf((toUInt16(toDate(start_time)), given), {RANK}, given != toFixedString('', 16)) AS question
FROM spans WHERE source = 'production' AND start_time BETWEEN {moment("first")} AND {moment("last")} AND trace_id IN (
    SELECT trace_id FROM spans
    WHERE start_time BETWEEN {moment("first")} AND {moment("last")} AND session_id IN {{sessions:Array(String)}}
)
GROUP BY trace_id ORDER BY start_ns
"""
_SESSION_BYTES_A_QUERY = 50_000


class Signals:
    def __init__(self, database: Database, writer: Writer, settings: SignalSettings, quiet_s: float) -> None:
        self._database, self._writer, self._quiet_s = database, writer, quiet_s
        self._gap_ns = round(settings.session_gap_s * 1e9)
        self._began = earliest(database, "signals began", writer.now_us()) or 0
        self._tells_escalation = bool(settings.escalation_tools or settings.escalation_feedback)
        self._parameters: Parameters = {
            "tools": settings.escalation_tools,
            "feedback": [ESCALATED, *settings.escalation_feedback],
            "began_us": self._began,
        }
        self._read: dict[str, int] = {}

    def step(self, settled_us: int) -> bool:
        """Takes one page for each job. True if there is more."""
        stored, has_more = read_cursors(self._database, "signals:"), False
        # Whether the user came back is known only once the gap has passed, so that job runs so far behind.
        for job, delay_ns, score in (("signals:run", 0, self._of_runs), ("signals:end", self._gap_ns, self._of_ends)):
            after = max(stored.get(job, self._began), self._read.get(job, 0))
            until = settled_us - delay_ns // 1000
            if not runs.has_arrivals(self._database, after, until, self._quiet_s):
                self._read[job] = max(after, until)
                continue
            page = read_finished(self._database.upkeep, until, FinishedQuery(cursor=after, quiet_s=self._quiet_s))
            due = list(runs.listed(page.runs))
            if self._tells_escalation and not delay_ns:
                late = f"({_FEEDBACK}) AND NOT from_span"
                due += runs.scored_between(self._database, late, self._parameters, after, page.cursor)
            for some in due:
                with changing(self._database, self._writer):
                    if scores := score(self._database.upkeep.rows(_RUNS, self._parameters | some)):
                        self._writer.write(Rows(events=scores)).result()
            if due:
                write_cursors(self._database, [job], page.cursor)
            self._read[job], has_more = page.cursor, has_more or page.has_more
        return has_more

    def _of_runs(self, found: list[Row]) -> list[Row]:
        scores = [_score(run, ESCALATED, run["escalated"]) for run in found if self._tells_escalation]
        sessions = self._sessions(found, before_ns=self._gap_ns, after_ns=0)
        keys = {run["trace_id"]: tuple(run["question"].values()) for session in sessions for run in session}
        pieces = read_contents(self._database, keys.values(), max_bytes=_QUESTION_BYTES)
        questions = {digest: _question(digest, piece) for digest, piece in pieces.items()}
        repeated = {}
        for session in sessions:
            asked: dict[str, int] = {}
            for run in session:
                if (question := questions.get(keys[run["trace_id"]][1])) is not None:
                    # One that began before the earlier had ended ran beside it, and is no reply to its answer.
                    waited = run["start_ns"] - asked[question] if question in asked else -1
                    repeated[run["trace_id"]] = len(question) >= _LEAST_LETTERS and 0 <= waited <= self._gap_ns
                    asked[question] = run["end_ns"]
        return scores + [
            _score(run, REPEATED_QUESTION, repeated[run["trace_id"]]) for run in found if run["trace_id"] in repeated
        ]

    def _of_ends(self, found: list[Row]) -> list[Row]:
        bad = [run for run in found if run["went_badly"] and not run["escalated"]]
        left = {run["trace_id"] for run in bad}
        for session in self._sessions(bad, before_ns=0, after_ns=self._gap_ns):
            pairs = pairwise(session)
            left -= {run["trace_id"] for run, later in pairs if later["start_ns"] - run["end_ns"] <= self._gap_ns}
        return [_score(run, ABANDONED, run["trace_id"] in left) for run in found if run["session"]]

    def _sessions(self, found: list[Row], *, before_ns: int, after_ns: int) -> list[list[Row]]:
        """The runs of these runs' sessions, around their time and in order. Services do not share sessions."""
        if not (found := [run for run in found if run["session"]]):
            return []
        period = {
            "first": min(run["start_ns"] for run in found) - before_ns,
            "last": max(run["end_ns"] for run in found) + after_ns,
        }
        ids = sorted({run["session"].decode() for run in found})
        size = max(_SESSION_BYTES_A_QUERY // max(len(one.encode()) for one in ids), 1)
        sessions: defaultdict[tuple[bytes, bytes], dict[bytes, Row]] = defaultdict(dict)
        for at in range(0, len(ids), size):
            for run in self._database.upkeep.rows(_NEIGHBOURS, period | {"sessions": ids[at : at + size]}):
                sessions[run["run_service"], run["session"]][run["trace_id"]] = run
        return [list(session.values()) for session in sessions.values()]


def _question(digest: bytes, piece: Any) -> str | None:
    """Its letters and digits. None for what no user asked, such as a tool's result that goes back to the model."""
    is_message = isinstance(piece, dict) and "role" in piece
    if is_message and (piece["role"] != "user" or any(one.get("type") != "text" for one in parts_of(piece))):
        return None
    if (words := preview(piece)) is None:
        return None
    if len(words) >= _PREVIEW_CHARACTERS:  # Long questions that only begin alike are not the same.
        return digest.hex()
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", words).casefold())


def _score(run: Row, name: str, happened: bool) -> Row:
    """A run's latest score counts, so a 1 comes just after a 0, and the application's own feedback after both."""
    return {
        "time": run["start_ns"] + bool(happened),
        "trace_id": run["trace_id"],
        "span_id": run["top_id"],
        "digest": xxh3_128_digest(run["trace_id"] + name.encode(), bool(happened)),
        "from_span": True,  # It follows from the spans, so an export leaves it out.
        "service": run["run_service"],
        "name": names.EVALUATION,
        "score_name": name,
        "score_value": float(bool(happened)),
    }
