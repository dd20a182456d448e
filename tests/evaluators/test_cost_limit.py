"""The gate's limit on the cost of an acceptable outcome."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import spangate
from spangate_cli import main
from spangate_evals import EvalError, Label, Policy, Results, Trial, compare, read_results
from spangate_evals.gate.limit import against_limit
from spangate_evals.reports.document import as_text
from spangate_evals.reports.gate import gate_report
from spangate_evals.results.summary import Side
from tests.support.results import results_of

PASSES = [3] * 48 + [0] * 12


def gated(results, limit, **options):
    return compare(results, results, Policy(max_cost_per_acceptable=limit), **options)


@pytest.mark.parametrize(
    ("limit", "verdict", "finding"),
    [(1.0, "pass", "within"), (0.52, "inconclusive", "undecided"), (0.4, "regression", "over")],
)
def test_the_whole_interval_decides(limit, verdict, finding):
    comparison = gated(results_of("a", PASSES, cost=0.4), limit)
    (found,) = comparison.limits
    assert (comparison.verdict, found.finding, found.cost_usd) == (verdict, finding, pytest.approx(0.416 / 0.8))
    assert found.net_value_usd == pytest.approx(limit * 0.8 - 0.416)
    assert found.reason in comparison.reasons
    assert "Cost of an acceptable outcome" in as_text(gate_report(comparison))


def test_what_cannot_be_told_does_not_pass():
    assert gated(results_of("a", PASSES), 1).verdict == "refused"
    assert gated(results_of("a", [30] * 5, 30, cost=0.01), 1).verdict == "inconclusive"
    assert gated(results_of("a", [0] * 40, cost=0.4), 1).limits[0].finding == "over"
    few, many = (gated(results_of("a", [n, n, n, 0] * 5, n, cost=0.4), 1).limits[0] for n in (5, 50))
    assert few.cost_ci == pytest.approx(many.cost_ci)  # Repeating a case that never varies shows nothing new.


def test_a_limit_that_is_only_just_met_is_seldom_called_over_or_within():
    random, findings = np.random.default_rng(0), []
    for _ in range(200):
        chances, costs = random.beta(2.4, 0.6, 15), random.lognormal(-2, 0.5, 15)
        trials = [
            Trial(
                variant="a",
                task=str(case),
                trial=n,
                passed=passed,
                cost_usd=costs[case],
                extra_cost_usd=0.5 - passed / 2,
            )
            for case in range(15)
            for n, passed in enumerate((random.random(3) < chances[case]).tolist())
        ]
        truth = (np.exp(-2 + 0.125) + 0.2 * 0.5) / 0.8
        findings.append(against_limit(Side("a", trials, Results(trials)), truth, None).finding)
    assert findings.count("undecided") >= 190


def test_labels_correct_a_lenient_judge():
    judged = results_of("a", [3] * 100, cost=0.4).trials
    judged = [replace(one, trace_id=f"t{at}", verdicts={"helpful": "pass"}) for at, one in enumerate(judged)]
    labels = [
        Label(item=one.trace_id, label=int(one.task[1:]) % 2 == 0, provenance="independent", drawn="random")
        for one in np.random.default_rng(0).choice(judged, 120, replace=False)
    ]
    alone, corrected = gated(Results(judged), 0.6), gated(Results(judged), 0.6, labels=labels)
    assert (alone.verdict, alone.limits[0].basis, corrected.verdict) == ("pass", "licensed judge", "regression")
    assert corrected.limits[0].rate_ci[0] < 0.5 < corrected.limits[0].rate_ci[1]
    assert gated(Results(judged), 0.6, labels=[replace(one, provenance="model") for one in labels]).verdict == "refused"
    with pytest.raises(EvalError, match="needs pass or fail"):
        gated(Results(judged), 0.6, labels=[replace(labels[0], label=3)])


def test_costs_that_an_agent_or_a_grader_reports_count_and_survive_regrading(write):
    write(
        "shop.py",
        """
        import spangate

        def answer(number):
            for cost in (9, 0.10):
                spangate.feedback("search_cost_usd", cost)
            return number

        def check(output, outcome):
            if output % 4 == 0:
                spangate.feedback("remediation_cost_usd", 5, trace_id=outcome.trace_id)
            return output % 4 > 0
        """,
    )
    suite = {
        "variants": {name: {"agent": "shop:answer"} for name in "ab"},
        "graders": [{"python": "shop:check"}],
        "cases": [{"id": f"c{n}", "input": n} for n in range(40)],
        "trials": 1,
        "gate": {"max_cost_per_acceptable": 0.15, "drop": 0.5, "axes": ["quality"]},
    }
    write("suite.yaml", json.dumps(suite))

    def spangate_command(words):
        return json.loads(CliRunner().invoke(main, [*words.split(), "--json"], catch_exceptions=False).stdout)

    found = spangate_command("gate suite.yaml --baseline a --out run --junit gate.xml")
    assert (found["verdict"], found["limits"][0]["cost_usd"]) == ("regression", pytest.approx(1.35 / 0.75))
    spangate_command("run suite.yaml --out run --regrade")
    assert {one.extra_cost_usd for one in read_results("run").trials} == {0.1, 5.1}
    assert spangate_command("compare run run --max-cost-per-acceptable 9")["verdict"] == "pass"


def test_a_reported_cost_that_is_no_amount_is_unknown(run):
    results = run({"agent": lambda text: spangate.feedback("cost_usd", "two dollars") or text}, 30)
    assert "not an amount" in gated(results, 1).reasons[0]


def test_another_harness_may_give_extra_costs(write):
    rows = "".join(f"c{n};1;0,10;{'2,00' if n < 4 else ''}\n" for n in range(40))
    found = gated(read_results(write("a.csv", "task;passed;cost_usd;Extra cost (USD)\n" + rows)), 1)
    assert (found.limits[0].attempt_usd, found.limits[0].extra_usd) == pytest.approx((0.3, 0.2))
