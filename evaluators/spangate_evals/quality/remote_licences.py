"""Calibrating on a collector's labels and storing licences, through its API."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import orjson
from pydantic import TypeAdapter

from spangate import Client, ClientError
from spangate.models import LicenceStatus, StoredCalibration, StoredLabel
from spangate_evals.errors import EvalError
from spangate_evals.judges.cache import cache_for
from spangate_evals.judges.calibrating import (
    Asking,
    Calibrated,
    asked,
    calibrate_columns,
    check_replaceable,
    write_licence,
)
from spangate_evals.judges.definition import Judge
from spangate_evals.judges.findings import Calibration
from spangate_evals.judges.licence import Licence, labels_now, licence_fields, parse_licence, read_licence
from spangate_evals.judges.prompt import stamp_of
from spangate_evals.judges.verdicts import Asker
from spangate_evals.labels.files import write_labels
from spangate_evals.labels.table import Layout
from spangate_evals.quality.licensing import label_set
from spangate_evals.quality.papers import FROM_STORE, command_for
from spangate_evals.quality.remote_labels import export_labels, stored_labels
from spangate_evals.quality.values import scale_of


def store_licence(client: Client, path: Path) -> LicenceStatus:
    licence = read_licence(path)
    if licence is None:
        raise EvalError(f"there is no file {path}")
    if not licence.labels.startswith(FROM_STORE) and labels_now(licence, path) not in (None, licence.labels):
        raise EvalError(f"{path} lapsed when its label set changed; renew it with: {licence.command or 'calibrate'}")
    return client.save_licence(licence_fields(licence))


def calibrate_name(client: Client, name: str, layout: Layout, out: Path | None) -> Calibrated:
    """A judge that the collector runs, on its stored verdicts. Or else the verdicts that came with the labels."""
    if out:
        check_replaceable(out, name)
    try:
        if layout == Layout(human=[]):  # A definition would say what the options do.
            return _finished(name, client.calibrate(name), out)
    except ClientError as error:
        if error.status != 404:
            raise
    rows = export_labels(client, name, content=False)
    if all(one.verdict is None for one in rows):
        raise EvalError(
            f"the labels for {name} came with no verdicts. Name a judge that the collector runs, with no option for "
            "its kind or scale; or give --judge a definition, which is then asked"
        )
    with tempfile.TemporaryDirectory() as folder:
        write_labels(file := Path(folder, "labels.jsonl"), rows)
        try:
            done = calibrate_columns(file, replace(layout, human=["label"]), ["verdict"], out)
        except EvalError as error:
            raise EvalError(str(error).replace(str(file), f"the stored labels for {name}")) from None
    return replace(done, judge=name)


def calibrate_definition(client: Client, judge: Judge, out: Path | None, **asking: Unpack[Asking]) -> Calibrated:
    """On the collector's verdicts, if it has one from this very definition for every label. Otherwise it is asked."""
    if out:
        check_replaceable(out, judge.name)
    try:
        if not asking.get("recheck_model"):
            found = client.calibrate(judge.name, binding=stamp_of(judge))
            if not any("judged" in why for why in found.left_out):
                return _finished(judge.name, found, out)
    except ClientError as error:
        if error.status not in (404, 409):
            raise
    chosen = label_set(stored_labels(client, judge.name, content=True), judge)
    materials = {item: _material(labels) for item, labels in chosen.items.items()}
    for item in [item for item, material in materials.items() if material["output"] is None]:
        chosen.left_out["with no output kept"] += 1
        del chosen.items[item], materials[item]
    if not materials:
        raise EvalError(f"the store no longer has the output of any item that was labelled for {judge.name}")
    # The cache on disk must not keep reasoning that quotes runs, which an erasure would miss.
    asker = Asker(judge, cache=cache_for(judge.home, words=False))
    done = asked(asker, chosen.unjudged(), list(materials.values()), chosen.provenance, scale_of(judge), **asking)
    done = replace(done, calibration=chosen.checked(done.calibration), left_out=dict(+chosen.left_out))
    command = command_for(judge.source or judge.name)
    if licence := chosen.licence(judge, done.calibration, done.resolved_model, command):
        client.save_licence(licence_fields(licence))
    return _written(done, licence, out)


def _finished(name: str, stored: StoredCalibration, out: Path | None) -> Calibrated:
    licence = parse_licence(orjson.dumps(stored.licence)) if stored.licence else None
    found = TypeAdapter(Calibration).validate_python(stored.calibration)
    model = licence.resolved_model if licence else None
    done = Calibrated(judge=name, calibration=found, left_out=stored.left_out, resolved_model=model)
    return _written(done, licence, out)


def _written(done: Calibrated, licence: Licence | None, out: Path | None) -> Calibrated:
    if licence and out:
        write_licence(replace(licence, command=f"{licence.command} --out {shlex.quote(str(out))}"), out)
    return replace(done, licence=out if licence else None, is_stored=licence is not None)


def _material(labels: Sequence[StoredLabel]) -> dict[str, Any]:
    """A file may give an item on one rater's row only."""
    names = ("input", "expect", "passages", "tools", "output", "output_2")
    return {name: next((value for one in labels if (value := getattr(one, name)) is not None), None) for name in names}
