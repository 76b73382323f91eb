import re

import pytest
from django.urls import URLResolver, get_resolver

pytestmark = pytest.mark.django_db


def every_path(patterns=None, prefix="/"):
    """Yield an address for each route, with 1 for each of its parameters."""
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        part = re.sub(r"\(\?P<app_label>.*?\)", "accounting", str(entry.pattern))
        path = prefix + re.sub(r"\(\?P<\w+>.*?\)|<.*?>", "1", part).strip("^$")
        yield from every_path(entry.url_patterns, path) if isinstance(entry, URLResolver) else [path]


@pytest.mark.parametrize("method", ["get", "post"])
@pytest.mark.full
def test_nothing_answers_without_a_login(client, method):
    paths = set(every_path()) - {"/admin/login/", "/health/"}
    assert {"/api/v1/ge-jobs/1/", "/api/v1/schema/", "/admin/accounting/import/add/"} < paths

    for path in paths:
        response = getattr(client, method)(path)
        if response.get("Location", "").startswith("/admin/login/") and not path.startswith("/api/"):
            continue
        response = getattr(client, method)(path, follow=True)
        if path.startswith("/api/"):
            assert response.status_code == 401, path
        elif path.startswith("/sign-in/"):
            assert response.status_code in (404, 405), "no provider is set"
        elif response.status_code != 405:
            assert response.request["PATH_INFO"] == "/admin/login/", path


@pytest.mark.full
def test_staff_without_permissions_read_no_data(samples, client, log_in_with):
    log_in_with()
    paths = [path for path in every_path() if re.match("/api/|/admin/(accounting|scheduler|auth)/.", path)]

    answered = {path for path in paths if client.get(path, follow=True).status_code != 403}

    # The admin sends a request for a missing row to its front page.
    assert {path for path in answered if "/1/" not in path or path.startswith("/api/")} == {
        "/api/v1/schema/",
        "/api/v1/docs/",
        # The prices that name no class are for everybody.
        "/api/v1/price-list/",
        "/api/v1/quote/",
        # Not found, while no cluster has users' own pages.
        "/api/v1/me/",
        "/api/v1/me/runs/",
        "/api/v1/me/balance/",
        "/api/v1/me/hpcbalance/",
    }


def test_a_permission_opens_its_own_list_only(client, log_in_with):
    log_in_with("view_gejob", "view_import")

    assert client.get("/api/v1/ge-jobs/").status_code == 200
    assert client.get("/api/v1/slurm-jobs/").status_code == 403
    assert client.post("/api/v1/imports/").status_code == 403
    assert client.get("/admin/accounting/import/add/").status_code == 403
