"""Schemathesis calls every route of the schema with valid and invalid parameters."""

import os

import hypothesis
import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections

from accounting.access.tokens import issue_token
from accounting.models import Run, Waiver
from tests.imports.support import ge_line, load
from tests.scheduler.seeds import seeds

EXAMPLES = int(os.environ.get("FUZZ_ROUNDS", 2))


@pytest.fixture
def open_connection():
    """Keep requests from closing the connection that holds the test's transaction."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def server_errors(operation, headers):
    errors = []
    cases = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    @hypothesis.seed(1)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(hypothesis.strategies.one_of(cases))
    def call(case):
        status = case.call(headers=headers).status_code
        if status >= 500:
            errors.append((operation.label, case.path_parameters, case.query, case.body))

    call()
    return errors


@pytest.mark.full
def test_no_call_is_a_server_error(admin_user, admin_client, file, open_connection):
    for name, text in seeds().items():
        load(file(text), "--force", "--cluster", name.partition("/")[0] if "/" in name else "loadleveler")
    headers = {"Authorization": f"Token {issue_token(user=admin_user, name='fuzz')[1]}"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", get_wsgi_application(), headers=headers)
    operations = [result.ok() for result in schema.get_all_operations()]

    assert schema["/api/v1/runs/"]["GET"].Case().call(headers=headers).json()["results"]
    assert [error for operation in operations for error in server_errors(operation, headers)] == []


@pytest.mark.parametrize("route", ["runs", "usage", "backfill", "statements", "statement-lines", "charges"])
def test_a_percent_sign_in_a_bad_value_is_a_400(admin_client, route):
    response = admin_client.get(f"/api/v1/{route}/", {"period": "%s"})

    assert (response.status_code, list(response.json())) == (400, ["period"])


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("waivers", '{"run": 1e400, "reason": "x"}', "out of range"),
        ("waivers", '{"run": 1' + "0" * 30 + ', "reason": "x"}', "run"),
        ("waivers", '{"run": RUN.5, "reason": "x"}', "A valid integer is required"),
        ("waivers", '{"run": RUN, "reason": "\\ud800"}', "can't be read"),
        ("rates", '{"price": ' + "[" * 100_000 + "]" * 100_000 + "}", "deeper than the limit of 20"),
        ("weights", '{"gpu_types": ' + '{"a":' * 20 + "1" + "}" * 21, "deeper than the limit of 20"),
        ("cost-centres", '{"code": "A"' + " " * 2**21 + "}", "longer than the limit of 2 MiB"),
        ("corrections", '["month"]', "Expected `object`"),
    ],
    ids=["infinite", "huge", "fraction", "half a character", "very deep", "deep", "long", "list"],
)
def test_json_past_a_limit_is_a_400_with_its_cause(admin_client, file, route, body, cause):
    load(file(ge_line()))
    body = body.replace("RUN", str(Run.objects.get().pk))
    response = admin_client.post(f"/api/v1/{route}/", body, content_type="application/json")

    assert (response.status_code, Waiver.objects.count()) == (400, 0)
    assert cause in response.text


def test_the_page_of_the_docs_refuses_options(admin_client):
    assert admin_client.get("/api/v1/docs/").status_code == 200
    assert admin_client.options("/api/v1/docs/").status_code == 405
