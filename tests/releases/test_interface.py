"""A program that was written against a release keeps working."""

import gzip
import json
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
from django.apps import apps

from tests.releases import interface
from tests.support.processes import ROOT

# A move must not take a name away from the path that a release's manual gave it.
PYTHON_NAMES_OF_0_2 = """
    imports.operations:import_file imports.options:ImportOptions imports.withdrawing:withdraw
    usage.operations:set_capacity usage.reports.query:UsageQuery usage.reports.query:usage_report
    billing.costing:priced_report backfill.report:backfill_report billing.operations:set_rate
    billing.funding_files:load_funding billing.closing:parse_month billing.closing:preview
    billing.closing:close_month billing.exports:drafts_of billing.exports:export
    billing.tracing:traced_runs billing.reconciling:disagreements
"""


@pytest.mark.django_db
def test_every_command_flag_setting_route_and_field_is_still_there():
    files = Path(__file__).parent.glob("*/interface.json.gz")
    released = {fact for path in files for fact in json.loads(gzip.decompress(path.read_bytes()))["facts"]}
    assert "GET /api/v1/runs/ 200 application/json.results.job_id is string" in released
    assert sorted(released - set(interface.facts())) == []


def test_the_documented_names_exist():
    rows = re.findall(
        r"^\| `([\w.]+)` \| (`.*?`) \|", (ROOT / "docs/reference/python.md").read_text(), re.MULTILINE
    )
    names = [f"{module}:{name}" for module, cell in rows for name in re.findall(r"\w+", cell)]
    assert all(map(resolve_name, names))
    assert {f"accounting.{name}" for name in PYTHON_NAMES_OF_0_2.split()} <= set(names)


@pytest.mark.parametrize("app", ["accounting", "scheduler"])
def test_every_model_imports_from_its_app(app):
    models = [model for model in apps.get_app_config(app).get_models() if not model._meta.proxy]
    names = {model.__name__ for model in models if not model.__name__.startswith("Historical")}
    assert names - set(import_module(f"{app}.models").__all__) == set()
