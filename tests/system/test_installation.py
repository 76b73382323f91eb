"""The ways in which a newcomer gets hpcreport, each from a copy of this checkout."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.checkouts import copy_of_the_checkout, source_files
from tests.support.processes import ROOT
from tests.support.site import GRID_ENGINE_SAMPLE, Site, fetch
from tests.support.template import as_if_migrated


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module", autouse=True)
def compiling_what_is_used():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PIP_COMPILE", "false")
        yield


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """Return a checkout in which `bin/start` has installed the dependencies."""
    copy = copy_of_the_checkout(tmp_path_factory.mktemp("start"))
    Site(copy.parent, program=[copy / "bin/start"]).run("--help")
    return copy


def install(source, folder, checkout):
    """Install hpcreport into a new environment, check that no file is missing, and return its program.

    The environment borrows the dependencies of `checkout`, since installing them takes half a minute.
    """
    run(sys.executable, "-m", "venv", "--without-pip", venv := folder / "venv")
    (packages,), (dependencies,) = (
        each.glob("lib/*/site-packages") for each in (venv, checkout / ".venv-start")
    )
    (packages / "dependencies.pth").write_text(str(dependencies))
    copy = copy_of_the_checkout(folder)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--force-reinstall", "--no-deps", source(copy))
    run(*pip, "check")
    shutil.rmtree(copy)
    names = (re.sub("^templates/", "hpcreport/templates/", name) for name in source_files())
    wanted = [name for name in names if name.startswith(("hpcreport/", "accounting/", "scheduler/"))]
    assert [name for name in wanted if not (packages / name).exists()] == []
    return venv / "bin/hpcreport"


def wheel(checkout):
    run(sys.executable, "-m", "build", "--wheel", checkout)
    return next((checkout / "dist").glob("*.whl"))


def git_url(checkout):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "--template="], ["add", "."], [*author, "commit", "--message=Copy"]):
        run("git", *arguments, cwd=checkout)
    return f"git+{checkout.as_uri()}"


def log_in(page, url, password):
    page.goto(url)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(f"{url}/admin/")


def password_in(server):
    return re.search("Password: (.*)", server.output)[1]


@pytest.fixture(scope="module")
def from_a_wheel(checkout, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("wheel"), checkout)


@pytest.fixture
def from_a_git_url(checkout, tmp_path_factory):
    return install(git_url, tmp_path_factory.mktemp("git"), checkout)


@pytest.mark.full
@pytest.mark.parametrize("program", ["from_a_wheel", "from_a_git_url"])
def test_an_installed_copy_bills_and_has_its_examples_its_gate_and_its_client(program, request, tmp_path):
    site = as_if_migrated(Site(tmp_path, program=[request.getfixturevalue(program)], GATE_DIR=tmp_path))
    policies = sorted(ROOT.glob("examples/policies/*.toml"))
    *_, bill, token = site.run_all(
        ["loadaccounting", ROOT / "docs/examples/sacct.txt"],
        ["setrate", "--resource=core", "--price=0.05", "--from=2026-01-01"],
        ["setrate", "--resource=gpu", "--price=0.45", "--from=2026-01-01"],
        ["loadfunding", ROOT / "docs/examples/funding.csv"],
        ["closeperiod", "2026-01"],
        ["shell", "--command=Cluster.objects.update(logins_sign_in=True)"],
        ["slurmlimits", "--lua=job_submit.lua"],
        ["createsuperuser", "--no-input", "--username=root", "--email=root@example.org"],
        ["statements", "--period=2026-01", "--format=pdf", "--output=statements"],
        ["statements", "--period=2026-01", "--cost-centre=0041"],
        ["createtoken", "root", "--own-only"],
    )
    # 6,336 core-hours at 0.05, and 100 GPU-hours at 0.45.
    assert "total 361.80 USD" in bill
    assert len([*tmp_path.glob("statements/*.pdf")]) == 3

    printed = site.run_all(*(["applypolicy", "--example", each.stem] for each in policies))
    assert len(printed) == 8
    assert printed == [each.read_text() for each in policies]

    assert f"{tmp_path}/orion.gate" in (tmp_path / "job_submit.lua").read_text()
    gate = "slurm = {SUCCESS = 0}; dofile('job_submit.lua'); print(type(slurm_job_submit))"
    assert run("lua5.4", "-e", gate, cwd=tmp_path) == "function\n"

    (tmp_path / "token").touch(mode=0o600)
    (tmp_path / "token").write_text(token)
    with site.serving("serve") as (url, _):
        _, client = fetch(f"{url}/api/v1/me/hpcbalance/", Authorization=f"Token {token.strip()}")
        (tmp_path / "hpcbalance").write_bytes(client)
        answer = run(sys.executable, "-IS", "hpcbalance", "--token-file=token", "--json", cwd=tmp_path)
    assert json.loads(answer)["balances"] == []


def test_an_installed_copy_serves_its_pages(from_a_wheel, tmp_path, page):
    site = as_if_migrated(Site(tmp_path, program=[from_a_wheel]))
    responses = []
    page.on("response", lambda response: responses.append(response))

    with site.serving("quickstart", GRID_ENGINE_SAMPLE) as (url, server):
        log_in(page, url, password_in(server))
        page.get_by_role("link", name="Utilization").first.click()
        expect(page.locator("#content")).to_contain_text("ökologie")
        expect(page.locator("#header")).to_have_css("display", "flex")
        page.goto(f"{url}/api/v1/docs/")
        page.get_by_text("/api/v1/aliases/").first.wait_for()

    assert [each.url for each in responses if each.status >= 400 and "favicon.ico" not in each.url] == []
    assert [each.url for each in responses if not each.url.startswith((url, "data:"))] == []


def test_bin_start_keeps_the_example_apart_from_real_files(checkout, tmp_path, page, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    site = Site(tmp_path, program=[checkout / "bin/start"], DATA_DIR="")
    as_if_migrated(Site(tmp_path, DATA_DIR=tmp_path / "home/hpcreport"))
    as_if_migrated(Site(tmp_path, DATA_DIR=checkout / ".example-data"))
    (tmp_path / "damaged").write_bytes(GRID_ENGINE_SAMPLE.read_bytes() + b"not a record\n")

    with site.serving() as (url, server):
        assert "engineering" in server.output
        assert f"Data:     {checkout}/.example-data" in server.output
        assert fetch(f"{url}/static/admin/css/base.css")[0] == 200
    with site.serving("damaged") as (url, server):
        assert "ökologie" in server.output
        assert "engineering" not in server.output
        assert "Installing" not in server.output
    with site.serving("damaged") as (url, server):
        password = password_in(server)
        log_in(page, url, password)
    page.context.clear_cookies()
    with site.serving("damaged") as (url, server):
        assert password_in(server).startswith("unchanged")
        log_in(page, url, password)

    assert not list(checkout.glob(".venv-start/lib/*/site-packages/MySQLdb"))
