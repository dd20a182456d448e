"""The licence that is in force for a judge on live traffic."""

import logging
import shlex
from typing import NamedTuple

from spangate.models import Licences, LicenceStatus
from spangate_evals.errors import EvalError
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import SIMULATED
from spangate_evals.judges.licence import Licence, labels_now, licence_fields, licence_json, parse_licence, read_licence
from spangate_evals.judges.prompt import binding_of
from spangate_evals.judges.standing import Circumstances, standing_of
from spangate_evals.quality.setup import Quality

FROM_STORE = "store:"
"""Starts the fingerprint of a label set that is in the store."""

_said: set[str] = set()


class Papers(NamedTuple):
    judge: Judge
    licence: Licence | None
    circumstances: Circumstances
    """For `standing_of`."""

    @property
    def is_simulated(self) -> bool:
        return _is_simulated(self.licence)


def papers_of(quality: Quality, name: str) -> Papers:
    """Of the stored licences and the judge's file: one for this very definition, then a decided one, then the newest.

    A calibration on the store replaces those before it whatever it finds, since it had all their labels.
    """
    judge = quality.judge(name)
    binding, in_file = binding_of(judge), _in_file(judge)
    stored = [parse_licence(body) for body in quality.store.licences(name)]
    known = sorted([*stored, *filter(None, [in_file])], key=lambda one: one.issued_at)
    own = [one for one in known if one.binding == binding] or known
    replaced = [one for one in own if one.labels.startswith(FROM_STORE)][:-1]
    current = [one for one in reversed(own) if one not in replaced]
    licence = max(current, key=lambda one: one.calibration.verdict != "undecided", default=None)
    labels = None
    if licence and licence.labels.startswith(FROM_STORE):
        labels = "changed" if quality.store.changed_since(name, licence.issued_at) else None
    elif licence and licence == in_file:
        labels = labels_now(licence, judge.licence_path)
    return Papers(judge, licence, Circumstances(labels=labels, command=command_for(name), is_demo=quality.is_demo))


def command_for(judge: str) -> str:
    return f"spangate calibrate --judge {shlex.quote(judge)}"


def status_of(quality: Quality, name: str) -> LicenceStatus:
    judge, licence, circumstances = papers_of(quality, name)
    if licence and (model := quality.store.latest_model(name, quality.binding(name), licence.issued_at)):
        circumstances["models"] = [model]
    return _status(name, licence, standing_of(judge, licence, **circumstances).objection)


def licences_of(quality: Quality) -> Licences:
    found = {name: status_of(quality, name) for name in quality.model_judges}
    for licence in map(parse_licence, quality.store.licences()):
        if licence.judge not in found:
            found[licence.judge] = _status(licence.judge, licence, "the collector runs no judge of this name")
    return Licences(licences=list(found.values()))


def keep(quality: Quality, licence: Licence) -> LicenceStatus:
    """Stores it, and gives what is then in force."""
    if not 1970 < licence.issued_at.year < 2200 or not 0 < len(licence.judge) <= 200:
        raise EvalError("this is not a licence that spangate issued: its date or its judge's name cannot be right")
    quality.store.save_licence(licence.judge, licence.issued_at, licence_json(licence))
    return next(one for one in licences_of(quality).licences if one.judge == licence.judge)


def _status(name: str, licence: Licence | None, objection: str | None) -> LicenceStatus:
    return LicenceStatus(
        judge=name,
        licensed=objection is None,
        objection=objection,
        simulated=_is_simulated(licence),
        licence=licence_fields(licence) if licence else None,
    )


def _is_simulated(licence: Licence | None) -> bool:
    return licence is not None and licence.calibration.provenance == SIMULATED


def _in_file(judge: Judge) -> Licence | None:
    try:
        return read_licence(judge.licence_path)
    except EvalError as error:
        if str(error) not in _said:
            _said.add(str(error))
            logging.getLogger("spangate").warning("%s; it is ignored", error)
        return None
