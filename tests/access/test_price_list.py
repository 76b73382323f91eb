"""Whose prices each kind of user finds on the page, in the PDF and in the API."""

from datetime import date

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from accounting import models
from accounting.access.tokens import issue_token
from scheduler.models import Cluster
from tests.access.world import MARCH, OTHER, OWN, name
from tests.billing.support import rate
from tests.support.pdf import pages

PAGE, API = "/admin/prices/", "/api/v1/price-list/"
OURS, THEIRS = name(OWN, "class"), name(OTHER, "class")


@pytest.fixture(autouse=True)
def classes(world, db):
    """The general price is 1. The own class pays 1.25 times that, and the other 7.77 and later 8.88."""
    for side in (OWN, OTHER):
        models.CostCentre.objects.filter(code=name(side, "cc")).update(rate_class=name(side, "class"))
    models.Surcharge.objects.create(rate_class=OURS, factor="1.25", first_date=MARCH)
    rate("7.77", rate_class=THEIRS), rate("8.88", f"{date.max.year - 1000}-01-01", rate_class=THEIRS)


def everything(client, **query):
    pdfs = (client.get(address, query | {"format": "pdf"}).content for address in (PAGE, API))
    return [*(client.get(address, query).text for address in (PAGE, API)), *(str(pages(pdf)) for pdf in pdfs)]


@pytest.mark.parametrize("letter", "ULH")
def test_members_leaders_and_heads_see_what_their_class_pays_and_no_other(letter, log_in, client):
    log_in(letter)
    for text in everything(client):
        assert "1.25" in text
        assert not any(hidden in text for hidden in (OTHER, "7.77", "8.88"))
    assert "<xss>" not in client.get(PAGE).text
    theirs, nobodys = (client.get(API, {"rate_class": each}) for each in (THEIRS, "none-such"))
    assert (theirs.status_code, theirs.json()) == (400, nobodys.json())
    assert client.get(PAGE, {"rate_class": THEIRS, "format": "pdf"}).status_code == 400


def test_a_user_without_a_group_finds_the_general_prices_from_their_first_page(log_in, client):
    Cluster.objects.update(logins_sign_in=False)
    log_in("N")
    assert client.get(reverse("admin:index")).text.count(f'href="{PAGE}"') == 2
    for text in everything(client):
        assert "1.00" in text
        assert not any(hidden in text for hidden in (OTHER, OWN, "1.25", "7.77"))


def test_finance_sees_every_class_and_can_pick_one(log_in, client):
    log_in("F")
    assert all(price in text for text in everything(client) for price in ("1.25", "7.77", "8.88"))
    assert f'href="{reverse("admin:accounting_rate_policy")}"' in client.get(PAGE).text
    *_, pdf = everything(client, rate_class=THEIRS)
    assert "7.77" in pdf
    assert OWN not in pdf


def test_a_member_gets_a_quote_with_the_surcharge_of_their_group_and_for_no_other(log_in, client):
    log_in("U")
    page = client.get(PAGE)
    assert [value for value, _ in page.context["job"].fields["group"].widget.choices] == [name(OWN, "group")]
    assert "policy file" not in page.text
    job = {"cores": 4, "hours": 10}
    answer = client.get(PAGE, job | {"group": name(OWN, "group")}).text
    assert "40 service units, at a list price of 50.00 USD." in answer
    refused = client.get(PAGE, job | {"group": name(OTHER, "group")})
    assert (refused.status_code, refused.context["quote"]) == (400, None)


def test_a_token_has_the_list_of_its_user_and_a_stranger_none(client):
    assert (client.get(API).status_code, client.get(PAGE).status_code) == (401, 302)
    _, secret = issue_token(user=User.objects.create_user(name(OWN, "user")), name="prices")
    headers = {"Authorization": f"Token {secret}"}
    assert client.get(API, headers=headers).json()["classes"] == [OURS]
    earlier = client.get(API, {"on": "2025-12-31"}, headers=headers).json()
    assert earlier["introduction"][0].startswith("No prices are set for 2025-12-31")


@pytest.mark.parametrize("query", ["on=31.03.2026", "on=9999-12-31", "format=xlsx", "rate_class=%00"])
def test_a_wrong_parameter_is_named(query, log_in, client):
    log_in("F")
    assert list(client.get(f"{API}?{query}").json()) == [query.partition("=")[0]]
    assert "errornote" in (response := client.get(f"{PAGE}?{query}")).text
    assert response.status_code == 400
