"""The ways in which a newcomer gets hpcreport, each from a copy of this checkout."""

import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.processes import ROOT
from tests.support.site import GRID_ENGINE_SAMPLE, Site, fetch
from tests.support.template import as_if_migrated


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(autouse=True)
def compiling_what_is_used(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PIP_COMPILE", "false")


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Two tests share it, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "a checkout"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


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


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_loads_a_file_and_serves_its_pages(source, checkout, venv, tmp_path, page):
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "uninstall", "--yes", "hpcreport")
    run(*pip, "install", "--constraint", ROOT / "requirements.txt", source(checkout))
    shutil.rmtree(checkout)
    site = Site(tmp_path, program=[venv / "bin/hpcreport"])
    if source is not wheel:
        as_if_migrated(site)
    site.run("loadaccounting", GRID_ENGINE_SAMPLE)
    responses = []
    page.on("response", lambda response: responses.append(response))

    with site.serving("quickstart") as (url, server):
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
