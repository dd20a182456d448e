"""What each judge of live traffic may be used for in an experiment."""

import functools
from collections.abc import Collection, Iterable

import orjson

from spangate.models import Licences, LicenceStatus, LiveJudge
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.licence import parse_licence
from spangate_evals.judges.standing import standing_of
from spangate_evals.launches.feedback import Warrant


def warrants_of(judges: Iterable[LiveJudge], licences: Licences) -> dict[str, Warrant]:
    statuses = {one.judge: one for one in licences.licences}
    return {
        judge.name: Warrant(judge.binding, functools.partial(_objection, judge, status), status.simulated)
        for judge in judges
        if judge.kind == "model" and (status := statuses.get(judge.name))
    }


def _objection(
    judge: LiveJudge, status: LicenceStatus, models: Collection[str], sides: tuple[Collection[str], Collection[str]]
) -> str | None:
    """The collector has checked the licence against the judge and its labels. That leaves these very runs."""
    if status.objection:
        return status.objection
    definition, licence = Judge.model_validate(judge.definition), parse_licence(orjson.dumps(status.licence))
    return standing_of(definition, licence, models=models, sides=sides, is_demo=status.simulated).objection
