"""What differs between two sides: what forbids comparing them, what changed, and what moved."""

from collections import defaultdict
from statistics import fmean

from spangate_evals.errors import counted, some
from spangate_evals.gate.findings import Changed, MovedCase, MovedTag
from spangate_evals.outcome import text_of
from spangate_evals.results.manifest import Manifest, differing, suite_differences
from spangate_evals.results.summary import CaseFigures, Side
from spangate_evals.results.trials import Trial

_RECORD_AGAIN = "record the baseline again with this suite, or gate against a variant"


def objections(baseline: Side, candidate: Side) -> list[str]:
    missing = {
        "the baseline": baseline.summary.unknown.get("quality"),
        "the candidate": candidate.summary.unknown.get("quality"),
    }
    return mismatches(baseline, candidate) or [
        f"too much of {name} is missing: {why}" for name, why in missing.items() if why
    ]


def mismatches(baseline: Side, candidate: Side) -> list[str]:
    """The objections that are known before any trial runs."""
    found = []
    for side, other, name in ((baseline, candidate, "baseline"), (candidate, baseline, "candidate")):
        if extra := [case for case in side.cases if case not in other.cases]:
            found.append(f"the cases differ: only the {name} has {some(extra)}")
    if baseline.manifest and candidate.manifest:
        found += suite_differences(baseline.manifest, candidate.manifest)
    if found:
        found[-1] += f"; {_RECORD_AGAIN}"
    for side in (baseline, candidate):
        found += [one for one in (side.manifest.objections if side.manifest else ()) if one not in found]
    return found


def changes(baseline: Side, candidate: Side) -> list[Changed] | None:
    if not (baseline.manifest and candidate.manifest):
        return None
    before, after = _described(baseline.manifest, baseline.variant), _described(candidate.manifest, candidate.variant)
    found = [
        Changed(name=name, baseline=before.get(name), candidate=after.get(name)) for name in differing(before, after)
    ]
    code = baseline.manifest.code, candidate.manifest.code
    # Which modules are loaded also depends on what started the run, so only those that both loaded can differ.
    if edited := [name for name in differing(*code) if name in code[0] and name in code[1]]:
        found.append(Changed(name="code", baseline=None, candidate=f"{counted(len(edited), 'file')}: {some(edited)}"))
    return sorted(found, key=lambda one: one.name.startswith("setting"))


def _described(manifest: Manifest, variant: str) -> dict[str, str]:
    if (record := manifest.variants.get(variant)) is None:
        return {}
    settings = {**record.settings, **record.settings.get("settings", {})}
    return {
        **{name: ", ".join(values) for name, values in record.stamps.items()},
        **{f"setting {name}": text_of(value) for name, value in settings.items() if name != "settings"},
    }


def moved_cases(baseline: Side, candidate: Side, cases: list[str]) -> list[MovedCase]:
    moved = []
    for name in cases:
        before, after = baseline.cases[name], candidate.cases[name]
        if change := _rate(after) - _rate(before):
            old, new = _example(before, passed=change < 0), _example(after, passed=change > 0)
            case = MovedCase(
                case=name,
                baseline=before.count,
                candidate=after.count,
                reason=(new if change < 0 else old).reason,
                baseline_trace_id=old.trace_id,
                candidate_trace_id=new.trace_id,
            )
            moved.append((change, name, case))
    return [case for _, _, case in sorted(moved, key=lambda one: one[:2])]


def moved_tags(baseline: Side, candidate: Side, cases: list[str]) -> list[MovedTag]:
    tagged = defaultdict(list)
    for name in cases:
        for tag in candidate.cases[name].trials[0].tags or baseline.cases[name].trials[0].tags:
            tagged[tag].append(name)
    tags = [
        MovedTag(
            tag=tag,
            cases=len(names),
            baseline=fmean(_rate(baseline.cases[name]) for name in names),
            candidate=fmean(_rate(candidate.cases[name]) for name in names),
        )
        for tag, names in tagged.items()
    ]
    moved = [tag for tag in tags if abs(tag.candidate - tag.baseline) > 1e-9]
    return sorted(moved, key=lambda tag: (tag.candidate - tag.baseline, tag.tag))


def _rate(case: CaseFigures) -> float:
    return case.passes / case.scored


def _example(case: CaseFigures, *, passed: bool) -> Trial:
    return min((trial for trial in case.trials if trial.passed == passed), key=lambda trial: trial.trial)
