"""A live experiment's verdict, from its runs and from `spangate.assign` to the command."""

import json
import random

import pytest
from click.testing import CliRunner

import spangate
from spangate.launches import Design, ExperimentDetail, LaunchStore, RunVerdict
from spangate.models import Licences, LicenceStatus, LiveJudge
from spangate_cli import main
from spangate_evals.errors import EvalError
from spangate_evals.judges.calibration import calibrate
from spangate_evals.judges.findings import Rated
from spangate_evals.judges.licence import licence_json, licence_of
from spangate_evals.launches.experiment import compare_experiment
from spangate_evals.launches.feedback import Warrant
from spangate_evals.launches.warrants import warrants_of
from spangate_evals.online import reading_config
from spangate_evals.online.settings import online_judge
from spangate_evals.reports.document import as_json, as_text
from spangate_evals.reports.launch import experiment_blocks
from tests.support.launches import axes_of, launch_of, pair_of, run_of

HALVES = {"old": 0.5, "new": 0.5}


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def report(runs, *weights, **options):
    designs = [Design(weights=one, salt="") for one in weights or [HALVES]]
    found = compare_experiment(ExperimentDetail(name="x", designs=designs, runs=list(runs)), **options)
    assert found.verdict in as_text(experiment_blocks(found, "http://collector"))
    assert json.loads(as_json(found))["reasons"] == found.reasons != []
    return found


def runs_of(old=None, new=None, count=800):
    """Each of `old` and `new` gives a run's fields from a number that counts that side's runs."""
    sides = {"old": old or (lambda n: {}), "new": new or (lambda n: {})}
    return [
        run_of(2 * n + at, name, **{"scores": {"success": 1}} | fields(n))
        for n in range(count // 2)
        for at, (name, fields) in enumerate(sides.items())
    ]


def scoring(name, every):
    return lambda n: {"scores": {"success": 1, name: float(n % every == 0)}}


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (None, None, "equivalent"),
        (None, lambda n: {"cost_usd": 0.005}, "better"),
        (None, lambda n: {"model_s": 2.0}, "worse"),
        (None, lambda n: {"errored": n % 5 == 0}, "worse"),
        (None, lambda n: {"scores": {"success": n % 5 > 0}, "cost_usd": 0.005}, "trade-off"),
        (scoring("thumbs", 5), scoring("thumbs", 2), "better"),
        (scoring("escalated", 5), scoring("escalated", 2), "worse"),
        (scoring("unknown_direction", 5), scoring("unknown_direction", 2), "equivalent"),
        (lambda n: {"scores": {}}, lambda n: {"scores": {}, "cost_usd": 0.005}, "not yet known"),
        (None, lambda n: {"cost_usd": None}, "refused"),
        (lambda n: {"cost_usd": None}, None, "refused"),
        (lambda n: {"cost_usd": None}, lambda n: {"cost_usd": None}, "equivalent"),
        (lambda n: {"cost_usd": 0}, None, "worse"),
        (None, lambda n: {"cost_usd": 0}, "better"),
        (None, lambda n: {"scores": {"thumbs": 1}}, "refused"),
        (lambda n: {"scores": {"success": 1} if n < 8 else {}}, lambda n: {"scores": {}}, "not yet known"),
    ],
)
def test_verdicts(old, new, verdict):
    assert report(runs_of(old, new)).verdict == verdict


def test_a_variant_with_no_recorded_model_call_is_not_free():
    found = report(runs_of(new=lambda n: {"cost_usd": 0, "model_s": None}))
    assert (found.verdict, axes_of(found.comparisons[0])["cost"].candidate) == ("not yet known", None)
    assert "its cost is not known" in found.reasons[0]


def sending(*cycle):
    return lambda n: {"scores": {} if (value := cycle[n % len(cycle)]) is None else {"success": value}}


@pytest.mark.parametrize(
    ("old", "new", "bounds", "verdict"),
    [
        (sending(1, 1, None), sending(1, None, None), (-0.5, 0), "not yet known"),
        (sending(*[1] * 7, *[None] * 3), sending(*[1] * 13, *[None] * 7), (-1 / 14, 0), "not yet known"),
        (sending(1, 1, 0), sending(1, 1, None), (0, 1 / 3), "not yet known"),
        (sending(1, 1, None), sending(1, 1, 0), (-1 / 3, 0), "not yet known"),
        (sending(1), sending(0, 0, None), (-1, -2 / 3), "worse"),
    ],
    ids=[
        "sent only when true",
        "a little less often",
        "the unhappy leave",
        "the control's unhappy leave",
        "bad whatever is missing",
    ],
)
def test_a_score_that_one_side_gives_less_often_is_bounded(old, new, bounds, verdict):
    found = report(runs_of(old, new, 1200))
    assert (found.verdict, axes_of(found.comparisons[0])["success"].bounds) == (verdict, pytest.approx(bounds))
    assert "have a score for success" in found.notes[0]


def test_scores_are_missing_by_run_or_by_conversation():
    def turns(name, *scores):
        return [
            run_of(n, name, f"{name}{n}", scores={"success": 1} if is_sent else {})
            for n in range(400)
            for is_sent in scores
        ]

    assert report(turns("old", 0, 1) + turns("new", 0, 0, 0, 1)).verdict == "equivalent"
    assert report(turns("old", 1, 1) + turns("new", 0, 1)).verdict == "not yet known"


def test_a_signal_that_leans_worse_is_named_beside_a_good_verdict():
    found = report(
        runs_of(*(lambda n, up=up: {"scores": {"success": 1} | ({} if n > 2 else {"thumbs": up})} for up in (1, 0)))
    )
    assert (found.verdict, found.reasons[1].startswith("thumbs may be worse")) == ("equivalent", True)


def test_the_control_can_be_named_and_each_variant_is_compared():
    runs = [run_of(n, name := "abc"[n % 3], scores={"success": name != "c"}) for n in range(900)]
    thirds = dict.fromkeys("abc", 1 / 3)
    found = report(runs, thirds)
    assert (found.verdict, [one.verdict for one in found.comparisons]) == ("worse", ["equivalent", "worse"])
    assert report(runs, thirds, control="c").verdict == "better"
    with pytest.raises(EvalError, match="no variant 'd'"):
        report(runs, thirds, control="d")


def test_the_sample_ratio_is_of_units_and_refuses():
    lossy = [run for n, run in enumerate(runs_of(count=2000)) if n % 6 != 1]
    found = report(lossy)
    assert (found.verdict, found.exit_code, found.comparisons) == ("refused", 5, [])
    assert "sample ratio" in found.reasons[0]
    chatty = [*runs_of(), *(run_of(n, "new", "u1", scores={"success": 0}) for n in range(800, 1300))]
    found = report(chatty)
    assert (found.verdict, found.sample_ratio_p, [arm.units for arm in found.variants]) == ("equivalent", 1, [400, 400])


def test_a_ramp_compares_only_the_latest_split_and_counts_who_moved():
    early = [run_of(n - 500, "old", f"u{n}", design=1, scores={"success": 0}) for n in range(100)]
    shipped = [run_of(n, "new", design=2) for n in range(800, 900)]
    found = report([*early, *runs_of(), *shipped], HALVES, {"old": 0.99, "new": 0.01}, {"old": 0, "new": 1})
    assert (found.verdict, found.runs, found.units_in_two_variants) == ("equivalent", 800, 50)
    assert "nothing to compare" in report([run_of(0, "new")], {"old": 0, "new": 1}).reasons[0]
    confused = report([*runs_of(), *(run_of(800 + n, "new", f"u{2 * n}") for n in range(200))])
    assert (confused.verdict, confused.units_in_two_variants) == ("refused", 200)


def test_a_change_in_one_variant_restarts_both():
    def new(n):
        return {"stamps": {"prompt": ["first" if n < 100 else "second"]}, "scores": {"success": n >= 100}}

    found = report(runs_of(lambda n: {"stamps": {"prompt": ["own"]}}, new))
    assert (found.verdict, found.runs, found.fresh_start.stamp) == ("equivalent", 599, "new's prompt")


def test_a_judge_needs_its_standing_and_suspicious_runs_do_not_drag_its_rate():
    draws = random.Random(0)

    def judged(n):
        passed = n % 10 > 0
        probability = 0.2 if passed else 1
        verdict = RunVerdict(
            judge="kind", is_code=False, binding="b", model="m", passed=passed, probability=probability
        )
        return {"scores": {}, "verdicts": [verdict] * (draws.random() < probability), "stamps": {"model": ["x"]}}

    runs, asked = runs_of(judged, judged, 4000), []
    licensed = report(runs, warrants={"kind": Warrant("b", lambda *given: asked.append(given))})
    assert axes_of(licensed.comparisons[0])["judge kind"].candidate == pytest.approx(0.9, abs=0.04)
    assert asked == [({"m"}, ({"x"}, {"x"}))]
    for warrants in (
        {},
        {"kind": Warrant("b", lambda *given: "no licence")},
        {"kind": Warrant("new", lambda *given: None)},
    ):
        assert "judge kind" not in axes_of(report(runs, warrants=warrants).comparisons[0])


def test_a_live_licence_holds_only_for_its_model_and_between_sides_of_one_vendor(tmp_path):
    with reading_config(tmp_path):
        live = online_judge({"name": "kind", "judge": {"rubric": "completeness", "model": "claude-haiku-4-5"}})
    found = calibrate([Rated({"ann": n % 2 == 0}, n % 2 == 0) for n in range(200)], provenance="independent")
    licence = json.loads(licence_json(licence_of(live.judge, found, resolved_model="claude-haiku-4-5", labels="")))
    status = LicenceStatus(judge="kind", licensed=True, objection=None, simulated=False, licence=licence)
    described = LiveJudge.model_validate_json(live.described().model_dump_json())
    objection = warrants_of([described], Licences(licences=[status]))["kind"].objection
    assert objection(["claude-haiku-4-5"], (["gpt-5"], ["gpt-5-mini"])) is None
    assert "only one side" in objection(["claude-haiku-4-5"], (["gpt-5"], ["claude-opus-5"]))
    assert "lapsed" in objection(["claude-haiku-5"], (["gpt-5"], ["gpt-5-mini"]))


def test_from_assign_to_the_command(stored, service):
    name = f'{service} "a","b" \\ é'
    for user in range(120):
        variant = spangate.assign(name, unit=user // 2, weights={"old": 1, 'n"ew': 1})
        with spangate.agent("support"):
            spangate.feedback("success", variant == "old")
    assert spangate.flush(30)
    done = command("experiment", name, "--json", "--url", stored.api.url)
    found = json.loads(done.stdout)
    assert (done.exit_code, found["verdict"], found["runs"], found["units"]) == (1, "worse", 120, 60)
    listed = command("experiment", "--service", service, "--url", stored.api.url)
    assert 'n"ew, old' in listed.stdout
    mistaken = command("experiment", name[:-1], "--service", service, "--url", stored.api.url)
    assert (mistaken.exit_code, "did you mean" in mistaken.stderr) == (2, True)


def test_the_launch_command_reports_again_with_other_margins(api, service):
    launch = launch_of(service)
    LaunchStore(api).save(launch, map(pair_of, range(60)))
    wide = ("--quality-margin", 0.2, "--cost-margin", 0.2, "--time-margin", 0.2)
    done = command("launch", launch.id, *wide, "--url", api.url)
    assert (done.exit_code, "spangate: equivalent" in done.stdout) == (0, True)
    assert command("launch", launch.id, "--cost-margin", "nan", "--url", api.url).exit_code == 2
