"""The pairwise judge, as a pass of its own over stored pairs: adding one, or licensing it, calls no candidate."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from spangate.launches import Detail, Judged, Pair, Winner
from spangate.recording import Recording, without_secrets
from spangate_evals import user_code
from spangate_evals.calling import connect
from spangate_evals.errors import EvalError
from spangate_evals.hashing import fingerprint
from spangate_evals.judges.cache import cache_for
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import FIRST, SECOND, TIE
from spangate_evals.judges.licence import current_of, labels_now, read_licence
from spangate_evals.judges.prompt import Item, as_text, binding_of
from spangate_evals.judges.standing import standing_of
from spangate_evals.judges.verdicts import Asker, Verdict
from spangate_evals.pricing import Bill, Pricer, total_of
from spangate_evals.runner.attempt import MISCONFIGURED
from spangate_evals.runner.spans import billed
from spangate_evals.shadow.attempt import is_partial

_OUTAGE = "outage"
_WINNERS: dict[str | None, Winner] = {FIRST: "production", SECOND: "candidate", TIE: "tie"}


def objection_to(judge: Judge, pair: Pair, models: Collection[str] = ()) -> str | None:
    licence = read_licence(judge.licence_path)
    return standing_of(
        judge,
        licence,
        models=models,
        labels=labels_now(licence, judge.licence_path),
        sides=(pair.production.stamps.get("model", []), pair.candidate.stamps.get("model", [])),
        source=judge.source or "JUDGE",
    ).objection


class Judging:
    def __init__(self, judge: Judge, pricer: Pricer) -> None:
        if "expect" in judge.material:
            raise EvalError(f"judge {judge.name} compares with `expect`, and a recorded run has none")
        connect(judge)
        self._judge, self._pricer, licence = judge, pricer, read_licence(judge.licence_path)
        self._asker = Asker(judge, current_of(licence), cache_for(judge.home, words=False))
        self._version = fingerprint([binding_of(judge), licence and licence.issued_at])

    def is_due(self, pair: Pair) -> bool:
        is_done = pair.judged and pair.judged.version == self._version and pair.judged.unscored != _OUTAGE
        return pair.status == "completed" and not (is_done or is_partial(pair))

    def judge(self, pair: Pair, given: Any, answers: tuple[Any, Any], marks: Mapping[str, str]) -> Bill:
        """Fills in the pair's verdict, and gives what that cost."""
        recording, unscored = Recording("judging", marks), None
        try:
            with recording.entered():
                verdict = self._verdict(given, *answers)
        except EvalError:
            raise
        except Exception as error:
            if type(error).__name__ in MISCONFIGURED:
                raise EvalError(f"judge {self._judge.name} failed: {without_secrets(str(error))}") from None
            verdict, unscored = Verdict(reasoning=user_code.describe(error)), _OUTAGE
        finally:
            bill = self._pricer.bill(billed(recording.end()))
        pair.judged = Judged(
            judge=self._judge.name,
            version=self._version,
            orders=(_WINNERS.get(verdict.orders[0]), _WINNERS.get(verdict.orders[1])),
            unscored=unscored or verdict.unscored,
            objection=objection_to(self._judge, pair, verdict.models),
            lengths=(len(as_text(answers[0])), len(as_text(answers[1]))),
        )
        pair.judge_cost_usd = total_of([pair.judge_cost_usd, bill.cost_usd])
        pair.detail = (pair.detail or Detail()).model_copy(update={"reasoning": verdict.reasoning})
        pair.finished_at = datetime.now(UTC)
        return bill

    def _verdict(self, given: Any, production: Any, candidate: Any) -> Verdict:
        if production is None or candidate is None:
            return Verdict(unscored="incomplete", reasoning="One side has no recorded answer.")
        if production == candidate:
            return Verdict(orders=(TIE, TIE), reasoning="The answers are the same, so the judge was not asked.")
        return self._asker.preference(Item(input=given, output=production), candidate)
