"""The four jobs, and a judge, on a real model behind a real server. It is a poor model, and must be shown to be."""

import csv
import json
from collections import defaultdict

import httpx2
import pytest
import yaml

from tests.live.environments import MODEL, TROUBLE
from tests.support.processes import Server, eventually, run_program, spangate_command
from tests.support.sink import Sink

CAPITALS = {
    "France": "Paris",
    "Italy": "Rome",
    "Spain": "Madrid",
    "Japan": "Tokyo",
    "Germany": "Berlin",
    "England": "London",
    "Russia": "Moscow",
    "Egypt": "Cairo",
    "Greece": "Athens",
    "China": "Beijing",
}
QUESTIONS = [f"What is the capital of {country}?" for country in CAPITALS]
PRICE = {"model": "*smollm2*", "input": 1, "output": 2}

# All that an existing agent adds is its first line. It prints what the server told it.
AGENT = """
    import spangate.auto

    import json, sys
    import openai

    client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
    for question, options in json.loads(sys.argv[3]):
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
        reply = client.chat.completions.create(model=sys.argv[2], messages=messages, temperature=0, **options)
        if options.get("stream"):
            choices = [chunk.choices[0] for chunk in reply]
            text, reason, usage = "".join(one.delta.content or "" for one in choices), choices[-1].finish_reason, None
        else:
            text, reason = reply.choices[0].message.content, reply.choices[0].finish_reason
            usage = [reply.usage.prompt_tokens, reply.usage.completion_tokens]
        print(json.dumps({"text": text, "reason": reason, "usage": usage}))
    assert spangate.flush(60)
"""


@pytest.fixture
def ask(model_url, service, tmp_path):
    def ask(collector, calls):
        variables = {"SPANGATE_URL": collector.url, "SPANGATE_SERVICE": service}
        result = run_program(tmp_path, AGENT, model_url, MODEL, json.dumps(calls), **variables)
        assert not TROUBLE.search(result.stderr), result.stderr
        return list(map(json.loads, result.stdout.splitlines()))

    return ask


@pytest.fixture(scope="module")
def webhook():
    with Sink() as sink:
        yield sink


@pytest.fixture(scope="module")
def priced(tmp_path_factory, webhook):
    """A collector that has the user's price, and an alert."""
    folder = tmp_path_factory.mktemp("priced")
    alerts = {"webhooks": [webhook.url], "rules": [{"kind": "truncation_rate", "above": "20%"}]}
    with Server(folder / "data", "--config", written(folder / "config.yaml", prices=[PRICE], alerts=alerts)) as server:
        yield server


def written(path, **fields):
    path.write_text(yaml.safe_dump(fields))
    return path


def reported(*arguments, **variables):
    result = spangate_command(*arguments, "--json", **variables)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def rows_of(path):
    return list(map(json.loads, path.read_text().splitlines()))


def dollars(input_tokens, output_tokens):
    return pytest.approx((input_tokens * PRICE["input"] + output_tokens * PRICE["output"]) / 1e6)


def test_one_import_records_what_the_server_said(ask, collector, service):
    limits = [{"max_tokens": 40}, {"max_tokens": 3}]
    seen = ask(collector, [(QUESTIONS[0], limit | {"stream": stream}) for stream in (False, True) for limit in limits])
    listed = reversed(collector.client.traces(service=service).traces)
    spans = [span for trace in listed for span in collector.client.trace(trace.trace_id).spans]

    assert [span.finish for span in spans] == ["complete", "truncated"] * 2
    assert [(span.output[0]["parts"][0]["content"], span.stop_reason) for span in spans] == [
        (one["text"], one["reason"]) for one in seen
    ]
    # The agent did not ask its streams for usage. At temperature 0, they use what the plain calls did.
    assert [[span.input_tokens, span.output_tokens] for span in spans] == [one["usage"] for one in seen[:2]] * 2
    assert [span.first_chunk_s is not None for span in spans] == [False, False, True, True]
    totals = collector.client.usage(service=service).totals
    assert (totals.cost_usd, totals.unpriced_calls, totals.cache_hit_rate) == (None, 4, None)
    (truncated, _) = collector.client.traces(service=service, finish="truncated").traces
    assert truncated.trace_id == spans[3].trace_id


def test_dashboards_show_its_cost_and_truncation_reaches_a_webhook(ask, priced, webhook, service):
    seen = ask(priced, [(question, {"max_tokens": 2}) for question in QUESTIONS] + [(QUESTIONS[0], {"max_tokens": 40})])
    eventually(lambda: priced.client.run_metrics(service=service).total.runs == len(seen))  # Once they are finished.
    calls, runs = priced.client.call_metrics(service=service).total, priced.client.run_metrics(service=service).total
    assert calls.cost_usd == dollars(*map(sum, zip(*(one["usage"] for one in seen), strict=True)))
    assert calls.truncated_calls == sum(one["reason"] == "length" for one in seen) == 10
    assert (runs.clean_runs, runs.success_rate, calls.cache_hit_rate) == (1, None, None)
    assert priced.client.trace(runs.dearest_trace_id).output_preview == seen[-1]["text"]
    for board in ("cost", "latency", "cache"):
        page = httpx2.get(f"{priced.url}/dashboards/{board}?service={service}&by=model", trust_env=False, timeout=60)
        assert "SmolLM2" in page.raise_for_status().text

    posts = eventually(lambda: [json.loads(one.body) for one in webhook.accepted if service.encode() in one.body], 90)
    assert [(post["kind"], post["state"]) for post in posts] == [("truncation_rate", "firing")]


def test_a_shadow_that_is_cut_short_is_worse(ask, priced, model_url, service, tmp_path):
    ask(priced, [(question, {"max_tokens": 16}) for question in QUESTIONS * 3])
    before = priced.client.usage(service=service).totals
    (prices := tmp_path / "prices.csv").write_text(f"{','.join(PRICE)}\n{','.join(map(str, PRICE.values()))}\n")
    code, report = reported(
        *("shadow", "--service", service, "--model", MODEL, "--base-url", model_url, "--max-tokens", 3),
        *("--grader", f"regex: {'|'.join(CAPITALS.values())}", "--prices", prices, "--settle", 1, "--concurrency", 1),
        SPANGATE_URL=priced.url,
        SPANGATE_SHADOW_DIR=str(tmp_path / "state"),
    )
    assert (report["runs"], report["completed"]) == (30, 30)
    findings = {axis["axis"]: axis["finding"] for axis in report["axes"]}
    assert (findings["pass rate"], findings["truncation"]) == ("worse", "worse")
    # It may be found quicker too.
    assert (report["verdict"], code) in (("trade-off", 3), ("worse", 1))
    assert priced.client.usage(service=service).totals == before


@pytest.fixture
def suite(model_url, tmp_path):
    def suite(trials=2, graders=("contains",), cases=None, **settings):
        variant = {"model": MODEL, "base_url": model_url, "system": "Be brief.", "temperature": 0, "max_tokens": 16}
        pairs = list(zip(QUESTIONS, CAPITALS.values(), strict=True))[:cases]
        return written(
            tmp_path / "suite.yaml",
            variants={"current": variant | settings},
            graders=list(graders),
            cases=[{"id": capital, "input": question, "expect": capital} for question, capital in pairs],
            trials=trials,
            concurrency=1,
            gate={"drop": 0.5},
        )

    return suite


def test_the_gate_passes_a_clean_change_and_blocks_a_bad_one(suite, tmp_path):
    assert reported("run", suite(), "--out", tmp_path / "baseline")[0] == 0

    def gate(name, **change):
        return reported("gate", suite(**change), "--baseline", tmp_path / "baseline", "--out", tmp_path / name)

    code, report = gate("clean", max_tokens=20)
    assert (code, report["verdict"]) == (0, "pass"), report["reasons"]
    code, report = gate("bad", max_tokens=2)
    assert (code, report["verdict"]) == (1, "regression"), report["reasons"]
    rows = rows_of(tmp_path / "bad/results.jsonl")
    assert {(row["status"], row["passed"], row["cost_usd"]) for row in rows} == {("truncated", False, None)}


def test_a_flaky_model_is_shown_as_flaky(suite, tmp_path):
    # This server samples only when it is told to.
    sampling = {"temperature": 1, "max_tokens": 12, "options": {"generation_config": '{"do_sample": true}'}}
    _, report = reported("run", suite(trials=5, cases=4, **sampling), "--out", tmp_path / "run")
    passes = defaultdict(list)
    trials = rows_of(tmp_path / "run/outputs.jsonl")
    for trial in trials:
        outcome = trial["outcome"]
        passes[trial["task"]].append(outcome["status"] == "ok" and trial["task"].lower() in outcome["output"].lower())
    (found,) = report["variants"]
    assert found["flake_rate"] == sum(len(set(one)) > 1 for one in passes.values()) / len(passes) > 0
    assert found["quality"] == pytest.approx(sum(map(sum, passes.values())) / len(trials))
    assert found["failures"].get("truncated", 0) == sum(one["outcome"]["status"] == "truncated" for one in trials)
    assert (found["cost_usd"], found["cache_hit_rate"]) == (None, None)


def test_its_verdicts_are_unscored_and_earn_no_licence(model_url, tmp_path):
    judge = written(tmp_path / "judge.yaml", model=MODEL, base_url=model_url, rubric="correctness", max_tokens=24)
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        pairs = list(zip(QUESTIONS, CAPITALS.values(), strict=True))[:2]
        rows = [(*pair, answer, int(answer == pair[1])) for pair in pairs for answer in (pair[1], "Atlantis")]
        csv.writer(file).writerows([("input", "expect", "output", "label"), *rows])
    code, report = reported("calibrate", file.name, "--human", "label", "--judge", judge, "--provenance", "independent")
    assert (code, report["verdict"], report["kappa"], report["n"], report["unscored"]) == (5, "refused", None, 0, 4)
    assert report["unscored_by"].keys() <= {"invalid", "truncated"}
    assert not list(tmp_path.glob("*.licence.json"))
