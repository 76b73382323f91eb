"""The program on the login node, against the real site and against servers that misbehave."""

import html
import json
import os
import re
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.contrib.auth.models import Group, User
from django.utils import timezone

from accounting.imports.reweighing import reweigh
from accounting.models import Allocation, ApiToken, Budget, CostCentre, LimitedGroup
from accounting.people import hpcbalance
from scheduler.models import Cluster
from tests.access.world import person
from tests.billing.support import allocate, fund, job, rate, weigh
from tests.imports.support import load, sacct
from tests.storage.support import TB, picture
from tests.support.certificates import loopback_certificate
from tests.support.processes import ROOT
from tests.support.queries import statements

OLD_PYTHON, TOKEN, API = ROOT / ".python36/bin/python", "a1" * 32, "/api/v1/me/balance/"
EMPTY = {"user": "ada", "date": "2026-03-01", "days": 30}
EMPTY |= {part: [] for part in ("balances", "limits", "stops", "storage", "runs")}


def centre(file, client):
    """Give ada 20 core-hours, and 4 with 2 GPU-hours, in geo. A core-hour costs 1, and a GPU-hour 10."""
    today = timezone.localdate()
    first, noon = str(today - timedelta(60)), f"{today - timedelta(3)}T08:00"
    own = {"User": "ada", "Account": "geo"}
    rows = [
        job(1, noon, 10, 2, JobName="größe", **own),
        job(2, noon, 2, 2, AllocTRES="cpu=2,gres/gpu=2", **own),
        job(3, noon, 6, 1, User="zzbo", Account="geo"),
        job(4, noon, 9, 9, User="zzcy", Account="zzbio"),
    ]
    load(file(sacct(*rows)), "--cluster", "orion"), Cluster.objects.update(logins_sign_in=True)
    rate(1, first), rate(10, first, resource="gpu"), fund("geo", {"zzcc": 100}, first)
    allocate(50, first, group="geo", unit="money", reason="Award"), allocate(777, first, group="zzbio")
    payer = CostCentre.objects.get()
    days = {"first_date": first, "last_date": today + timedelta(1)}
    Budget.objects.create(group="geo", limit=40, unit="core_hours", is_limit=True, **days)
    Budget.objects.create(group="geo", limit=777, **days)
    Budget.objects.create(cost_centre=payer, limit=777, is_limit=True, **days)
    picture(str(today), "home", rows="users", ada={"user": "ada", "used": TB, "quota": 2 * TB})
    (user := User.objects.create_user("ada")).groups.add(Group.objects.get(name="User"))
    client.force_login(user)


@pytest.mark.django_db
@pytest.mark.both
def test_a_member_gets_their_groups_figures_and_their_own_runs(file, client):
    centre(file, client)
    LimitedGroup.objects.create(group="geo")

    answer = client.get(API)
    data, page = answer.json(), client.get("/admin/me/").text
    # 30 core-hours and 4 GPU-hours come to 70.
    assert [(each["unit"], each["left"], each["beyond"]) for each in data["balances"]] == [
        ("USD", "0.00", "20.00")
    ]
    assert [(each["unit"], each["left"]) for each in data["limits"]] == [("core-hours", "10.00")]
    assert [(each["used_bytes"], each["percent"]) for each in data["storage"]] == [(TB, 50)]
    (stop,) = data["stops"]
    assert (
        "Group geo is stopped" in stop["text"] and "Group geo is stopped" in page and "Limit of geo" in page
    )
    assert "zz" not in answer.text and "777" not in answer.text and "777.00" not in page
    assert [(run["job_id"], run["units"]) for run in data["runs"]] == [("1", "20.00"), ("2", "4.00")]

    # A later call prices nothing, yet an award shows at once.
    with statements() as sent:
        assert client.get(f"{API}?runs=0").json() == data | {"runs": []}
    assert not any("accounting_funding" in sql for sql in sent)
    allocate(100, str(timezone.localdate()), group="geo", unit="money")
    assert client.get(API).json()["stops"] == []


@pytest.mark.django_db
def test_runs_rank_by_the_sites_weights_or_else_have_gpus_first(file, client):
    centre(file, client)
    Allocation.objects.all().delete()
    assert [(run["job_id"], run["units"]) for run in client.get(API).json()["runs"]] == [
        ("2", None),
        ("1", None),
    ]
    weigh(core=1, gpu=10), reweigh()
    assert [(run["job_id"], run["units"]) for run in client.get(f"{API}?runs=1").json()["runs"]] == [
        ("2", "44.00")
    ]


@pytest.mark.django_db
def test_one_click_makes_it_once_and_it_cannot_be_widened(client, settings):
    Cluster.objects.create(name="orion", logins_sign_in=True), client.force_login(person("U"))
    settings.PUBLIC_URL, add = "https://usage.example.org", "/admin/accounting/apitoken/add/"
    form = dict(
        re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)">', client.get("/admin/me/").text)
    )

    first, second = client.post(add, form), client.post(add, form)

    assert f"echo {first.context['secret']} " in first.text and "has a token of this name" in second.text
    assert "'https://usage.example.org/api/v1/me/hpcbalance/'" in first.text
    assert "\nSITE = 'https://usage.example.org'\n" in client.get("/api/v1/me/hpcbalance/").text
    token = ApiToken.objects.get(own_only=True)
    client.post(f"/admin/accounting/apitoken/{token.pk}/change/", {"name": "wider"})
    assert ApiToken.objects.get(own_only=True).name == "wider"
    settings.PUBLIC_URL = "http://usage.example.org"
    refused = client.post(add, form).text
    assert "is plain HTTP" in refused and "curl" not in refused


@pytest.mark.full
@pytest.mark.django_db(transaction=True)
def test_the_pasted_lines_work_on_python_3_6(file, client, live_server, settings, tmp_path):
    centre(file, client)
    settings.PUBLIC_URL = live_server.url
    form = {"name": "login node", "user": User.objects.get().pk, "own_only": "on"}
    page = client.post("/admin/accounting/apitoken/add/", form).text
    lines = html.unescape(re.search(r'<pre id="lines".*?>(.*?)</pre>', page, re.DOTALL)[1])
    environment = {"HOME": tmp_path, "PATH": f"{OLD_PYTHON.parent}:/usr/bin:/bin", "LANG": "C"}

    def shell(text):
        return subprocess.check_output(["bash", "-ec", text], env=environment, text=True, timeout=60)

    assert shell("python3 -V").startswith("Python 3.6.")
    printed = [" ".join(line.split()) for line in shell(lines).splitlines()]
    day = timezone.localdate() - timedelta(3)
    assert {"home 1.0 TB 2.0 TB 50.0", f"1 gr??e orion geo {day} 20.00 20.0 -"} <= set(printed)
    assert any(line.startswith("geo Limit 10.00 40.00 core-hours") for line in printed)
    assert any(line.startswith("geo Award 0.00 50.00 USD") for line in printed)
    assert json.loads(shell("~/.local/bin/hpcbalance --json")) == client.get(API).json()
    User.objects.get().auth_token_set.all().delete()
    assert re.fullmatch(
        "hpcbalance: The token was refused.*\n3\n", shell("~/.local/bin/hpcbalance 2>&1 || echo $?")
    )


@contextmanager
def serving(status=200, body=EMPTY, *, certificate=None, **headers):
    """Yield a local server's address, and the tokens that it gets. With no status, it hangs."""
    tokens, done = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            if not status:
                done.wait(30)
                return
            self.send_response_only(status)
            for pair in headers.items():
                self.send_header(*pair)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}", tokens
        finally:
            done.set(), server.shutdown()


@pytest.fixture(params=[sys.executable, pytest.param(OLD_PYTHON, marks=pytest.mark.full)], ids=["new", "old"])
def run(request, tmp_path):
    def run(url, *arguments, token=f"\ufeff{TOKEN}\r\n", mode=0o600, **environment):
        """Return the exit status, and the output or the one line of an error."""
        (path := tmp_path / "token").write_text(token), path.chmod(mode)
        command = [request.param, "-I", "-S", hpcbalance.__file__, "--token-file", path, *arguments]
        environment |= {"HPCBALANCE_URL": url, "LANG": "C"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
        assert len(done.stderr.splitlines()) == bool(done.returncode) and TOKEN not in done.stderr, (
            done.stderr
        )
        assert (done.stdout + done.stderr).replace("\n", "").isprintable()
        return done.returncode, done.stdout + done.stderr

    return run


def test_the_token_goes_to_the_site_alone_and_only_from_a_private_file(run):
    with serving() as (other, leaked), serving(302, Location=other) as (moved, _), serving() as (site, got):
        assert run(site, mode=0o640)[0] == run(site, token="Token x")[0] == run("")[0] == 2
        assert got == []
        assert run(site, http_proxy=other)[0] == 0
        assert run(moved) == (1, f"hpcbalance: {moved} redirects to {other}, and the token is not sent on.\n")
    assert (got, leaked) == ([f"Token {TOKEN}"], [])


def test_a_strange_answer_gives_one_line_and_cannot_steer_the_terminal(run):
    codes = "\x1b]0;x\x07\x9b2J\u202e\r\n\ud800é"
    for status, body, expected in (
        (200, EMPTY | {"user": codes, "stops": [{"text": codes}]}, 0),
        (401, {"detail": codes}, 3),
        (502, b"<html>", 1),
        (200, b"<html>", 1),
        (200, [], 1),
    ):
        with serving(status, body) as (site, _):
            assert run(site)[0] == expected
            assert expected or json.loads(run(site, "--json")[1]) == body
    with serving(None) as (site, _):
        assert run(site, "--timeout=0.1") == (1, f"hpcbalance: {site} did not answer within 0.1 s.\n")


@pytest.mark.full
def test_a_certificate_is_checked(run, tmp_path):
    with serving(certificate=(pair := loopback_certificate(tmp_path))) as (site, got):
        assert "SSL_CERT_FILE" in run(site)[1] and got == []
        assert run(site, SSL_CERT_FILE=pair[0])[0] == 0


def test_plain_http_is_only_for_this_host_and_a_token_only_for_its_owner(tmp_path, monkeypatch):
    for address in ("http://localhost:8000", "http://127.0.0.1", "http://[::1]:80", "https://a.example"):
        assert hpcbalance.checked_site(f"{address}/") == address
    hosts = (
        "a.example",
        "localhost.a.example",
        "127.0.0.1.a.example",
        "localhost@a.example",
        "192.0.2.1",
        "[1]",
    )
    for address in (*(f"http://{host}" for host in hosts), "file:///token", "a.example"):
        with pytest.raises(hpcbalance.Failure):
            hpcbalance.checked_site(address)
    (path := tmp_path / "token").touch(0o600)
    monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    with pytest.raises(hpcbalance.Failure, match="another user"):
        hpcbalance.read_token(str(path))
