from django.core.cache import cache
from django.test import Client

from accounting.access.tokens import issue_token
from accounting.api.authentication import RateLimit
from tests.support.servers import redis

ROUTE = "/api/v1/clusters/"
# Four calls in one minute. It prints their statuses.
CALLS = """
from django.test import Client
from accounting.tokens.throttling import RateLimit
RateLimit.timer = staticmethod(lambda: 0)
client = Client(headers={{"Authorization": "Token {token}", "Host": "localhost"}})
print(*(client.get("{route}").status_code for _ in range(4)))
"""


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


def test_processes_share_the_count_through_redis_and_outlast_it(site):
    script = CALLS.format(token=site.superuser_token(), route=ROUTE)

    def calls():
        return site.run("shell", "--no-imports", "-c", script).stdout.strip()

    with redis() as url:
        site.settings |= {"BROKER_URL": url, "API_RATE": "5"}
        assert [calls(), calls()] == ["200 200 200 200", "200 429 429 429"]
    assert calls() == "200 200 200 200"
