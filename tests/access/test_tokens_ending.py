"""Tokens and idempotency keys don't last for ever."""

from io import StringIO

import pytest
from django.contrib.auth.models import Group, User
from django.core import mail
from django.core.management import CommandError, call_command
from django.test import Client

from accounting.models import CostCentre, IdempotencyKey
from tests.access.signing_in import as_superuser, later, save_user

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def ada(settings):
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    (user := User.objects.create_user("ada", "ada@example.org")).groups.add(Group.objects.get(name="Finance"))
    return user


def run(*arguments):
    call_command(*arguments, stdout=(output := StringIO()))
    return output.getvalue().strip()


def holder(*arguments):
    return Client(headers={"Authorization": f"Token {run('createtoken', 'ada', *arguments)}"})


def test_a_token_expires_after_a_year_or_as_asked():
    usual = holder()
    with later(days=364):
        assert usual.get("/api/v1/rates/").status_code == 200
    with later(days=365):
        refused = usual.get("/api/v1/rates/")
    assert refused.status_code == 401 and "expired on" in refused.text

    short = holder("--days=2")
    with later(days=2):
        assert [each.get("/api/v1/rates/").status_code for each in (short, usual)] == [401, 200]
    with pytest.raises(CommandError, match="from 1 to 3,650 days"):
        holder("--days=0")


@pytest.mark.parametrize("address", ["ada@example.org", ""])
def test_one_reminder_goes_to_the_owner_or_else_the_superusers(address, monkeypatch, settings):
    # A session in a file would be as old as the file.
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.db"
    holder("--name=ledger"), as_superuser()
    User.objects.update(email="boss@example.org"), User.objects.filter(username="ada").update(email=address)
    with later(days=334):
        assert run("upkeep") == "Reminders sent: 0."
    with later(days=336):
        with monkeypatch.context() as patched, pytest.raises(CommandError, match="ledger"):
            patched.setattr("django.core.mail.backends.locmem.EmailBackend.open", refuse)
            run("upkeep")
        assert [run("upkeep"), run("upkeep")] == ["Reminders sent: 1.", "Reminders sent: 0."]
        assert "“ledger” of ada expires on" in as_superuser().get("/admin/").text
    assert [message.to for message in mail.outbox] == [[address or "boss@example.org"]]


def refuse(backend):
    raise ConnectionRefusedError


@pytest.mark.parametrize("in_the_admin", [True, False])
def test_deactivating_revokes_tokens_for_good(in_the_admin):
    client = holder()
    if in_the_admin:
        save_user("ada", roles=["Finance"], is_active="")
    else:
        User.objects.update(is_active=False)
    save_user("ada", roles=["Finance"])

    assert client.get("/api/v1/rates/").status_code == 401


def test_idempotency_keys_are_kept_for_30_days():
    client = holder()

    def post(code, key):
        row, headers = {"code": code, "name": code}, {"Idempotency-Key": key}
        return client.post("/api/v1/cost-centres/", row, headers=headers).status_code

    assert [post("A", "first"), post("B", "second")] == [201, 201]
    with later(days=29):
        assert post("C", "first") == 422
    with later(days=31):
        assert [post("C", "first"), post("C", "first"), post("D", "first")] == [201, 201, 422]
    assert sorted(CostCentre.objects.values_list("code", flat=True)) == ["A", "B", "C"]
    with later(days=60):
        run("upkeep")
    assert IdempotencyKey.objects.count() == 1


def test_only_its_user_is_reminded_of_a_token_for_own_figures():
    holder("--own-only"), as_superuser()
    User.objects.update(email="boss@example.org"), User.objects.filter(username="ada").update(email="")
    with later(days=336):
        assert run("upkeep") == "Reminders sent: 0."
        User.objects.filter(username="ada").update(email="ada@example.org"), run("upkeep")
    (message,) = mail.outbox
    assert message.to == ["ada@example.org"] and "under Your usage" in message.body
