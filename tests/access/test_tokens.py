import re
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from accounting.access.tokens import issue_token
from accounting.models import ApiToken

PAGE = "/admin/accounting/apitoken/"


def status_with(secret):
    return Client().get("/api/v1/clusters/", headers={"Authorization": f"Token {secret}"}).status_code


@pytest.mark.both
def test_a_token_is_shown_once_and_works_until_it_is_deleted(admin_client, admin_user):
    _, other = issue_token(user=admin_user, name="other")
    created = admin_client.post(f"{PAGE}add/", {"name": "finance", "user": admin_user.pk})
    secret = re.search('id="secret">(.*?)<', created.text)[1]
    token = ApiToken.objects.get(name="finance")

    assert status_with(secret) == 200
    for later in (PAGE, f"{PAGE}{token.pk}/change/"):
        assert "finance" in admin_client.get(later).text
        assert secret not in admin_client.get(later).text

    admin_client.post(f"{PAGE}{token.pk}/delete/", {"post": "yes"})
    assert (status_with(secret), status_with(other)) == (401, 200)


def test_only_superusers_manage_the_tokens_of_others(client, log_in_with, admin_user):
    theirs, secret = issue_token(user=admin_user, name="not yours")
    clerk = log_in_with("add_apitoken", "view_apitoken", "delete_apitoken")

    client.post(f"{PAGE}add/", {"name": "borrowed", "user": admin_user.pk})
    client.post(f"{PAGE}add/", {"name": "mine", "user": clerk.pk})
    client.post(f"{PAGE}{theirs.pk}/delete/", {"post": "yes"})

    assert [token.name for token in client.get(PAGE).context["cl"].result_list] == ["mine"]
    assert (ApiToken.objects.count(), status_with(secret)) == (2, 200)


def test_knox_has_no_page_of_its_own(admin_client):
    assert admin_client.get("/admin/knox/authtoken/").status_code == 404


def test_the_command_prints_the_token_alone(admin_user):
    output = StringIO()
    call_command("createtoken", "admin", "--name", "cron", stdout=output)

    assert status_with(output.getvalue().removesuffix("\n")) == 200
    assert ApiToken.objects.get().name == "cron"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(["nobody"], "no user 'nobody'"), (["admin", "--name", "x" * 101], "at most 100")],
)
def test_the_command_says_why_it_refuses(admin_user, arguments, reason):
    with pytest.raises(CommandError, match=reason):
        call_command("createtoken", *arguments)


@pytest.mark.parametrize("secret", ["0" * 64, "\xff\xfe", "two words", ""])
@pytest.mark.both
def test_a_wrong_token_is_a_401(db, secret):
    assert status_with(secret) == 401


@pytest.mark.parametrize("prefix", ["", "Token ", "Bearer "])
def test_the_session_never_answers_for_a_token(admin_client, admin_user, prefix):
    token, secret = issue_token(user=admin_user, name="pasted")
    headers = {"Authorization": prefix + secret}
    assert Client().get("/api/v1/clusters/", headers=headers).status_code == 200
    token.delete()
    assert admin_client.get("/api/v1/clusters/", headers=headers).status_code == 401
    assert (
        admin_client.get("/api/v1/clusters/", headers={"Authorization": "Negotiate YII="}).status_code == 200
    )


def test_reloading_a_new_tokens_page_issues_no_second_one(admin_client, admin_user):
    for _ in range(2):
        page = admin_client.post(f"{PAGE}add/", {"name": "finance", "user": admin_user.pk})
    assert ApiToken.objects.count() == 1
    assert "has a token of this name already" in page.text
