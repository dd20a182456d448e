"""`spangate serve --config`, from a traced run to the judge's page."""

import json

from click.testing import CliRunner

from spangate_cli import main
from tests.online.conftest import run
from tests.support.model_server import ModelServer
from tests.support.otlp import http, send
from tests.support.processes import Server, eventually

CONFIG = """
judges:
  - judge: judges/helpful.yaml
    sample: 100%
  - {max_seconds: 5, name: quick, where: {service: other}}
signals: true
alerts: {rules: [{kind: service_silent, service: absent, window: 1s}]}
"""
SCRIPT = "<script>alert(1)</script>"


def test_a_run_is_judged_and_shown(tmp_path):
    with ModelServer(lambda body: json.dumps({"reasoning": SCRIPT, "helps": 0})) as model:
        (tmp_path / "judges").mkdir()
        criteria = {"helps": {"question": "Does it help?", "levels": {"fail": "No.", "pass": "Yes."}}}
        definition = {"model": "gpt-5-mini", "base_url": model.url, "criteria": criteria}
        (tmp_path / "judges" / "helpful.yaml").write_text(json.dumps(definition))
        (tmp_path / "config.yaml").write_text(CONFIG)
        with Server(tmp_path / "store", "--config", tmp_path / "config.yaml") as server:
            client, sent = server.client, run(attributes={"gen_ai.conversation.id": "s"})
            send(server.url, "shop", sent)
            unknown = CliRunner().invoke(main, ["backfill", "helpfull", "--since", "2026-01-01", "--url", server.url])
            assert (unknown.exit_code, "it has helpful, quick" in unknown.stderr) == (2, True)
            (verdict,) = eventually(lambda: client.verdicts(judge="helpful", state="scored").verdicts)
            assert (verdict.trace_id, verdict.passed, verdict.scores) == (sent.trace_id.hex(), False, {"helps": 0})
            assert client.backfill("helpful", since="2026-01-01").queued == 0
            assert [one.spent_today.calls for one in client.judges().judges] == [1, 0]
            assert client.judge("quick").left_out == {"filtered": 1}
            assert (client.usage().totals.model_calls, len(model.requests)) == (0, 1)
            assert eventually(lambda: client.trace(verdict.trace_id).spans[0].scores)[0].name == "repeated_question"
            assert eventually(lambda: client.alerts().alerts)[0].service == "absent"

            pages = ("judges", "judges/helpful?show=fail", "judges/quick", f"traces/{verdict.trace_id}", "judges/x")
            listing, helpful, quick, trace, absent = (http.get(f"{server.url}/{path}") for path in pages)
            assert [one.status_code for one in (listing, helpful, quick, trace, absent)] == [200, 200, 200, 200, 404]
            assert "judges/helpful" in listing.text and "Left out: filtered" in quick.text
            assert f"traces/{verdict.trace_id}" in helpful.text and "too short to be cached" in helpful.text
            assert all("&lt;script&gt;alert" in one.text and SCRIPT not in one.text for one in (helpful, trace))
