from django.core.cache import cache
from django.test import Client

from accounting.access.tokens import issue_token
from accounting.api.authentication import RateLimit

ROUTE = "/api/v1/clusters/"


def statuses(client, count):
    return [client.get(ROUTE).status_code for _ in range(count)]


def test_each_token_and_each_session_user_has_an_allowance(admin_user, admin_client, settings, monkeypatch):
    settings.API_RATE = 2
    cache.clear()
    monkeypatch.setattr(RateLimit, "timer", staticmethod(lambda: 6045))
    first, second = (
        Client(headers={"Authorization": f"Token {issue_token(user=admin_user, name=name)[1]}"})
        for name in "ab"
    )

    for client in (first, second, admin_client):
        assert statuses(client, 3) == [200, 200, 429]
    assert first.get("/api/v1/usage/").headers["Retry-After"] == "15"
    monkeypatch.setattr(RateLimit, "timer", staticmethod(lambda: 6060))
    assert statuses(first, 3) == [200, 200, 429]
