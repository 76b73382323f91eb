import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from accounting.models import Source
from scheduler.models import Cluster
from tests.imports.sources.support import TOKEN

LIST = "/admin/accounting/source/"
REST = {
    "kind": "slurmrestd-accounting",
    "url": "https://a.example.org",
    "api_version": "v0.0.41",
    "cluster_name": "orion",
    "new_token": TOKEN,
}


@pytest.fixture
def post(admin_client, settings, folder):
    settings.SOURCE_HOSTS = ["a.example.org:443", "b.example.org:443"]
    settings.SOURCE_PROGRAMS = ["/usr/bin/sacct"]
    common = {"name": "s", "cluster": Cluster.objects.create(name="orion").pk, "enabled": "on"}
    return lambda page, **fields: admin_client.post(
        LIST + page, {**common, "first_date": "2026-03-01", **fields}
    )


@pytest.mark.parametrize(
    ("fields", "wrong"),
    [
        ({"kind": "squeue"}, "program"),
        ({"kind": "sacct", "program": "/opt/sacct"}, "program"),
        ({"kind": "sacct", "cluster_name": "-h"}, "cluster_name"),
        ({"kind": "sacct", "cluster_name": "ALL"}, "cluster_name"),
        ({"kind": "files", "path": "{folder}/../other"}, "path"),
        ({"kind": "files", "path": "{folder}-2/accounting"}, "path"),
        ({"kind": "files", "path": "{folder}/link"}, "path"),
        ({**REST, "url": "https://c.example.org"}, "url"),
        ({**REST, "url": "https://a.example.org:8443"}, "url"),
        ({**REST, "url": "https://a.example.org@c.example.org"}, "url"),
        ({**REST, "api_version": "../v0.0.41"}, "api_version"),
        ({**REST, "cluster_name": ""}, "cluster_name"),
        ({**REST, "new_token": ""}, "new_token"),
        ({**REST, "new_token": "", "token_file": "{folder}/link"}, "token_file"),
    ],
)
def test_the_form_refuses_what_the_settings_do_not_allow(post, folder, fields, wrong):
    (folder / "link").symlink_to(folder.parent / "other")
    page = post("add/", **{name: value.format(folder=folder) for name, value in fields.items()})

    assert list(page.context["adminform"].form.errors) == [wrong]
    assert TOKEN not in page.text


@pytest.mark.both
def test_a_token_is_never_shown_and_stays_with_its_url(post, admin_client, client, django_user_model):
    post("add/", **REST)
    source = Source.objects.get()
    Source.objects.update(reported_until=timezone.now())
    change = f"{source.pk}/change/"
    kept = post(change, **REST | {"new_token": "", "minutes": 7})
    moved = post(change, **REST | {"new_token": "", "url": "https://b.example.org"})
    viewer = django_user_model.objects.create_user("viewer", is_staff=True)
    viewer.user_permissions.set(Permission.objects.filter(codename__in=["view_source", "see_all_groups"]))
    client.force_login(viewer)

    source.refresh_from_db()
    assert (kept.status_code, source.minutes, source.token, source.url) == (302, 7, TOKEN, REST["url"])
    assert source.reported_until
    assert list(moved.context["adminform"].form.errors) == ["new_token"]
    for browser in (admin_client, client):
        for path in ("", change, f"{source.pk}/history/"):
            page = browser.get(LIST + path)
            assert (page.status_code, TOKEN in page.text) == (200, False)


def test_a_token_under_another_key_must_be_entered_again_but_is_kept(post, settings):
    post("add/", **REST)
    change, key = f"{Source.objects.get().pk}/change/", settings.SECRET_KEY
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [key], "another machine's"

    assert list(post(change, **REST | {"new_token": ""}).context["adminform"].form.errors) == ["new_token"]
    assert post(change, **REST | {"new_token": "", "enabled": ""}).status_code == 302
    settings.SECRET_KEY = key
    assert (Source.objects.get().enabled, Source.objects.get().token) == (False, TOKEN)


def test_a_new_cluster_name_has_brought_no_job_yet(post):
    post("add/", kind="sacct", cluster_name="orion")
    Source.objects.update(delivered_at=timezone.now())
    post(f"{Source.objects.get().pk}/change/", cluster_name="oroin")

    assert Source.objects.get().delivered_at is None


def test_an_earlier_first_day_starts_collection_again(post):
    post("add/", kind="sacct")
    Source.objects.update(reported_until=timezone.now())
    post(f"{Source.objects.get().pk}/change/", first_date="2026-01-01")

    assert Source.objects.get().reported_until is None
