"""Users, tokens, sessions and single sign-on."""

import json
import re
import time

import httpx
import pytest
from typer.testing import CliRunner

from mammocast.cli.serve import users_app
from mammocast.service.settings import Proxy
from mammocast.service.web.guard import OPEN_PATHS
from tests.support.service import Listening, Stepped, traces


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def audited(listening, event):
    lines = map(json.loads, (listening.data / "audit.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == event]


@pytest.fixture
def stranger(served):
    with httpx.Client(base_url=served.url, verify=False, trust_env=False) as client:
        yield client


def test_every_route_with_patient_data_needs_a_user(served, stranger):
    paths = stranger.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path not in OPEN_PATHS]
    pages = ("/", "/report.html", "/report_pages/a/b", "/result-1/a/b", "/studies/a", "/monitor", "/people")
    routes += [("get", path) for path in pages]
    assert len(routes) > 25
    for headers in ({}, bearer("x"), {"Cookie": f"mammocast-{served.port}=x"}, {"X-Remote-User": "ann"}):
        assert {stranger.request(*route, headers=headers).status_code for route in routes} == {401}
    assert stranger.get("/health").json() == {"status": "ok"}
    assert "mammocast_studies_waiting" in stranger.get("/metrics").text
    assert "/dicom-web/studies" in stranger.get("/docs").text

    assert stranger.post("/sign-in", data={"token": "x"}).status_code == 401
    stranger.post("/sign-in", data={"token": served.token})
    assert (stranger.get("/").status_code, stranger.post("/api/uploads").status_code) == (200, 401)


def test_a_users_token_is_named_in_the_log_and_can_be_replaced_or_revoked_while_serving(served, stranger):
    def users(*words):
        return CliRunner().invoke(users_app, [*words, "--data", str(served.data)])

    def add():
        return users("add", "ann").stdout.split()[-1]

    def status(token):
        return stranger.get("/api/studies", headers=bearer(token)).status_code

    first = add()
    assert (status(first), audited(served, "request")[-1]["user"]) == (200, "ann")
    for method, path in (("delete", "/api/patients/P1"), ("delete", "/api/studies/1"), ("get", "/api/users")):
        assert stranger.request(method, path, headers=bearer(first)).status_code == 403
    stranger.post("/sign-in", data={"token": first})
    second = add()
    assert (status(first), status(second), stranger.get("/api/session").json()["reason"]) == (
        401,
        200,
        "revoked",
    )
    assert users("revoke", "ann").exit_code == 0
    assert status(second) == 401
    assert "ann: user, revoked" in users("list").stdout
    assert not traces(served.data, first, second)
    for name in ("owner", "a\nb", ""):
        assert served.web.post("/api/users", json={"name": name}).status_code == 400


def test_tokens_and_sessions_expire_and_a_signed_out_cookie_is_worthless(served, stranger, monkeypatch):
    token = served.web.post("/api/users", json={"name": "bea", "days": 1}).json()["token"]
    stranger.post("/sign-in", data={"token": token})
    cookie = {"Cookie": "=".join(next(iter(stranger.cookies.items())))}
    assert stranger.post("/sign-out", headers={"X-Requested-With": "page"}).status_code == 204
    assert stranger.get("/api/session", headers=cookie).json()["reason"] == "ended"

    stranger.post("/sign-in", data={"token": token})
    for hours, statuses in ((11, [200, 200]), (13, [401, 200]), (25, [401, 401])):
        later = type("Clock", (), {"time": staticmethod(lambda hours=hours: time.time() + 3600 * hours)})
        monkeypatch.setattr("mammocast.service.people.time", later)
        assert [
            stranger.get("/api/session", headers=each).status_code for each in ({}, bearer(token))
        ] == statuses


@pytest.mark.parametrize("target", ["//other.invalid/", "/\\other.invalid", "https://other.invalid", "/\t/a"])
def test_signing_in_leads_to_no_other_site(served, stranger, target):
    answer = stranger.post("/sign-in", params={"next": target}, data={"token": served.token})
    assert answer.headers["Location"] == "/"


def test_only_a_trusted_proxy_can_name_the_user_and_only_wrong_tokens_get_429(tmp_path, monkeypatch):
    monkeypatch.setattr("mammocast.service.web.guard.MAX_REFUSALS_A_MINUTE", 3)
    monkeypatch.setattr("mammocast.service.web.guard.time", type("Clock", (), {"monotonic": lambda: 0}))
    service = Stepped(tmp_path / "data", proxy=Proxy.parse(["127.0.0.1"], "X-Remote-User"))
    elsewhere = httpx.HTTPTransport(local_address="127.0.0.2", verify=False)
    with (
        Listening(service) as listening,
        httpx.Client(base_url=listening.url, verify=False, trust_env=False) as proxy,
        httpx.Client(base_url=listening.url, transport=elsewhere, trust_env=False) as other,
    ):
        headers = {"X-Remote-User": "cat@site", "X-Forwarded-For": "made up, 10.1.2.3"}
        assert [client.get("/api/studies", headers=headers).status_code for client in (other, proxy)] == [
            401,
            200,
        ]
        assert [(line.get("user"), line["by"]) for line in audited(listening, "request")] == [
            (None, "127.0.0.2"),
            ("cat@site", "10.1.2.3"),
        ]
        assert (
            proxy.post("/api/studies/1/score", headers=headers).status_code == 401
        )  # as another site's form
        assert proxy.get("/api/users", headers=headers).status_code == 403
        service.people.add("cat@site", is_admin=True)
        assert proxy.get("/api/users", headers=headers).status_code == 200
        service.people.revoke("cat@site")
        assert proxy.get("/api/studies", headers=headers).json()["reason"] == "barred"

        assert [proxy.get("/", headers=bearer("x")).status_code for _ in range(5)] == [401] * 3 + [429] * 2
        logged = (listening.data / "audit.jsonl").read_text()
        assert proxy.post("/sign-in", data={"token": "x"}).status_code == 429
        assert (proxy.get("/").status_code, (listening.data / "audit.jsonl").read_text()) == (401, logged)
        assert (proxy.get("/health").status_code, listening.web.get("/api/studies").status_code) == (200, 200)
        assert re.search(
            "samesite=lax",
            proxy.post("/sign-in", data={"token": listening.token}).headers["Set-Cookie"],
            re.I,
        )
