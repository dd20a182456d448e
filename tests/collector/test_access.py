"""With tokens: who may do what."""

import grpc
import pytest

import spangate
from spangate_collector import access
from spangate_collector.config import Config
from tests.support.otlp import export_over_grpc, http
from tests.support.processes import TOKENS

ROUTES = {
    "ingest": [("POST", "/v1/traces"), ("POST", "/v1/logs")],
    "read": [
        ("GET", path)
        for path in ("/api/traces", "/api/usage", "/api/export", "/api/status", "/metrics", "/openapi.json")
    ],
    "admin": [
        ("POST", "/api/erase"),
        ("POST", "/api/reprice"),
        ("GET", "/api/backup/spans"),
        ("POST", "/api/restore/spans"),
    ],
}


def bearer(role):
    return {"authorization": f"Bearer {TOKENS.get(role, 'x' * 20)}"} if role else {}


@pytest.mark.parametrize("role", [None, "wrong", "ingest", "read", "admin"])
def test_each_token_does_only_its_own_job(guarded, role):
    for needed, routes in ROUTES.items():
        for method, path in routes:
            status = http.request(method, guarded.url + path, json={}, headers=bearer(role)).status_code
            expected = (200, 400, 422) if role in (needed, "admin") else (403,) if role in TOKENS else (401,)
            assert status in expected, (method, path)
    assert http.get(f"{guarded.url}/healthz", headers=bearer(role)).status_code == 200


@pytest.mark.parametrize(("role", "code"), [(None, "UNAUTHENTICATED"), ("read", "PERMISSION_DENIED")])
def test_grpc_needs_an_ingest_token(guarded, role, code):
    with pytest.raises(grpc.RpcError) as raised:
        export_over_grpc(guarded.grpc, b"", metadata=list(bearer(role).items()))
    assert raised.value.code().name == code
    assert export_over_grpc(guarded.grpc, b"", metadata=list(bearer("ingest").items())) == b""


def test_the_sdk_and_the_client_use_their_tokens(guarded, service):
    spangate.init(guarded.url, token=TOKENS["ingest"], service=service)
    spangate.tool(lambda: None)()
    assert spangate.flush()
    assert spangate.Client(guarded.url, TOKENS["read"]).usage(service=service).totals.spans == 1
    with pytest.raises(spangate.ClientError, match="needs a token for read"):
        spangate.Client(guarded.url, TOKENS["ingest"]).usage()


def test_a_session_only_reads_and_other_sites_cannot_use_it(guarded):
    signed_in = http.post(f"{guarded.url}/sign-in?next=//other.example", data={"token": TOKENS["admin"]})
    cookie = signed_in.headers["set-cookie"]
    http.cookies.clear()
    assert (signed_in.headers["location"].startswith("./"), "HttpOnly" in cookie, TOKENS["admin"] in cookie) == (
        True,
        True,
        False,
    )
    headers = {"cookie": cookie.partition(";")[0], "host": "spangate.example"}
    assert http.get(f"{guarded.url}/api/traces", headers=headers).status_code == 200
    assert (
        http.get(f"{guarded.url}/api/traces", headers=headers | {"origin": "https://other.example"}).status_code == 403
    )
    for path in ("/api/erase", "/v1/traces"):
        assert http.post(guarded.url + path, json={}, headers=headers).status_code == 403
    forged = {"cookie": headers["cookie"].replace("=1", "=2", 1)}
    assert http.get(f"{guarded.url}/api/traces", headers=forged).status_code == 401


def test_a_session_ends_with_its_time_or_its_token(monkeypatch):
    gate = access.Access(Config(read_tokens=[TOKENS["read"]]))
    session = gate.sign_in(TOKENS["read"])
    gate.require("read", "", session)
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    for later, old in ((gate, gate.sign_in(TOKENS["read"])), (access.Access(Config(read_tokens=["y" * 20])), session)):
        with pytest.raises(access.Unauthenticated):
            later.require("read", "", old)


def test_a_large_body_is_refused_before_sign_in(guarded):
    assert http.post(f"{guarded.url}/sign-in", content=b"x" * 100_000).status_code == 413
