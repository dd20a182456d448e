"""A shadow's pair as a case."""

from spangate.launches import Pair
from spangate.models import TraceDetail
from spangate.recording import is_opaque
from spangate_evals.cases.from_traces import Fields, case_of
from spangate_evals.launches.review import passed
from spangate_evals.stored_runs import outcome_of


def case_of_pair(pair: Pair, production: TraceDetail, candidate: TraceDetail | None) -> Fields:
    """Production's run is the answer, unless graders or a person found the candidate's better, or both wrong.

    Raises:
        EvalError: the run's input was not recorded whole.
    """
    case = case_of(production, case_id=f"shadow-{pair.trace_id[:12]}", tags=["from-shadow"])
    before, after = passed(pair.production), pair.status == "completed" and passed(pair.candidate)
    if before is False or pair.production.forbidden_calls or pair.preferred == "candidate":
        case = {name: value for name, value in case.items() if name not in ("expect", "graders")}
        has_won = (after or (after is None and pair.preferred == "candidate")) and not pair.candidate.forbidden_calls
        answer = outcome_of(candidate).output if has_won and candidate else None
        if answer is not None and not is_opaque(answer):
            case["expect"] = answer
            case |= {"graders": [{"similar": None, "threshold": 0.6}]} if isinstance(answer, str) else {}
    if "expect" not in case and "graders" not in case:
        # A suite refuses a case with nothing to check, and with it the whole file.
        case |= {"graders": [{"max_errors": 0}], "tags": [*case["tags"], "needs-answer"]}
    return case
