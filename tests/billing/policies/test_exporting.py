"""Any set of rules, exported and applied to an empty site, prices alike."""

import json
import random
import tomllib
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal

import jsonschema
import pytest
from django.core.exceptions import ValidationError
from django.db import models

from accounting.billing.policies import examples, tables
from accounting.billing.policies.schema import schema
from accounting.billing.pricing.months import Pricing
from accounting.billing.rules.kinds import Kind, Section
from accounting.billing.rules.snapshots import Rules
from accounting.common.periods import Period
from accounting.models import Allocation, Capacity, CostCentre, Policy, StorageRate, Weight
from accounting.storage.fields import SizeField
from scheduler.models import Cluster
from tests.billing.issued import must
from tests.billing.policies.support import applied, entry, state
from tests.billing.support import fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

pytestmark = pytest.mark.django_db

SCHEMA = examples.FOLDER / "policy.schema.json"
_TEXTS = ['Say "yes"', "C:\\new\ttab", "Zürich\r\n8000 🏔", "a\n'''\n\"\"\"", "# no comment", "[[rates]]\nx"]
# The values of the fields whose type does not say what they may hold.
_VALUES = {
    "queue": ["long"],
    "qos": ["high"],
    "gpu_type": ["a100"],
    "rate_class": ["external"],
    "filesystem": ["scratch"],
    "gpu_types": [{"a100": "8.5"}, {"a100": "0.000000001", "1g.5gb": "2"}],
    "memory_step": ["2GB", "1500MB"],
    "matching": ["g*", "b*, x?"],
    "excepting": ["bio"],
    "factors": ["scratch=2.5, tape=0"],
    "covers": ["storage, compute"],
    "thresholds": ["50", ""],
    "email": ["hpc@example.org"],
    "columns": [[{"name": "A", "field": "account", "part": 1}, {"name": "Sum", "field": "amount"}]],
    "first_row": [[{"text": "0042"}, {"field": "batch"}]],
    "code_separator": [" ", "."],
    "date_format": ["DD/MM/YYYY"],
    "share": [Decimal("0.5"), Decimal(0), Decimal("33.3333")],
}


def any_value(field, chance):
    if field.name in _VALUES:
        return chance.choice(_VALUES[field.name])
    if field.is_relation:
        return chance.choice(list(field.related_model.objects.all()))
    if field.choices:
        return chance.choice([value for value, _ in field.flatchoices])
    if isinstance(field, models.DateField):
        return date(2026, 1, 1) + timedelta(chance.choice([0, 0, 14, 31, 45]) + 30 * field.null)
    if isinstance(field, SizeField):
        return chance.choice([10**12, 2**40, chance.randrange(10**13)])
    if isinstance(field, models.DecimalField):
        places = chance.choice([0, 2, field.decimal_places])
        return Decimal(chance.randrange(1, 20 * 10**places)).scaleb(-places)
    if isinstance(field, models.BooleanField):
        return chance.random() < 0.5
    if isinstance(field, models.IntegerField):
        return chance.randrange(1, 9)
    return chance.choice(_TEXTS if isinstance(field, models.TextField) else ["0042", "1.50", "true", "ö"])


def add_any_rules(chance):
    rate(1), StorageRate.objects.create(price=8, first_date=date(2026, 1, 1))
    for table in tables.tables().values():
        for _ in range(14):
            row = table.new()
            for field in table.fields.values():
                if field.name != "every_group" and (
                    not (field.blank or field.has_default()) or chance.random() < 0.3
                ):
                    setattr(row, field.name, any_value(field, chance))
            with suppress(ValidationError):
                row.full_clean()
                row.save()


def rules():
    """The stored rules without their keys. Only the order of allowances matters."""
    found = {}
    for name, table in tables.tables().items():
        rows = [[getattr(row, each.name) for each in table.fields.values()] for row in table.stored()]
        texts = [repr(row).replace("\\r\\n", "\\n") for row in rows]
        found[name] = texts if table.adds_up else sorted(texts)
    return found


def amounts():
    found, order = Counter(), list(Allocation.objects.order_by("pk").values_list("pk", flat=True))
    for month in Pricing(Rules.current()).period(Period.parse("2026-Q1")):
        for key, line in month.lines.items():
            allocation = key.allocation_id and order.index(key.allocation_id)
            found[key._replace(rate_id=None, allocation_id=allocation)] += line.amount_minor
    return found


def remove_all_rules():
    for table in tables.tables().values():
        table.kind.model.objects.all().delete()


@pytest.fixture
@built_once
def quarter(file):
    chance = random.Random(0)
    jobs = [
        job(
            number,
            f"2026-0{1 + number % 3}-{chance.randrange(1, 25):02}T00:00",
            chance.randrange(1, 20),
            cores := chance.choice([1, 8]),
            Account=chance.choice(["geo", "bio"]),
            Partition=chance.choice(["long", "batch"]),
            QOS=chance.choice(["high", "normal"]),
            State=chance.choice(["COMPLETED", "FAILED", "TIMEOUT"]),
            AllocTRES=f"cpu={cores},mem=5G,node=1" + chance.choice(["", ",gres/gpu=1,gres/gpu:a100=1"]),
        )
        for number in range(1, 30)
    ]
    load(file(sacct(*jobs)))
    must("loadstorage", file("filesystem,group,date,used\nscratch,geo,2026-01-01,9 TB\n"), "--force")
    fund("geo", {"a": 60, "b": 40}), fund("bio", {"b": 100})
    CostCentre.objects.filter(code="b").update(rate_class="external")


@pytest.mark.full
@pytest.mark.parametrize("seed", [1, 2])
def test_any_rules_exported_and_applied_to_an_empty_site_price_alike(quarter, seed):
    add_any_rules(random.Random(seed))
    text, stored, before, billed = must("exportpolicy"), rules(), state(), amounts()

    assert all(stored.values()) and any(billed.values())
    jsonschema.validate(
        json.loads(json.dumps(tomllib.loads(text), default=str)), json.loads(SCHEMA.read_text())
    )
    assert not applied(text, prune=True).merged.moves and state() == before

    remove_all_rules()
    # Prices that are drawn by lot look like mistakes.
    applied(text, force=True)

    assert rules() == stored
    assert amounts() == billed
    assert must("exportpolicy") == text


def test_an_export_is_short_exact_and_in_the_order_of_days():
    cluster = Cluster.objects.create(name="orion")
    rate("0.00000001", "2027-01-01"), rate("1000000", cluster=cluster, rate_class="external")
    Weight.objects.create(first_date=date(2026, 1, 1), core=1, gpu_types={"a100": "0.1"})
    Policy.objects.create(first_date=date(2026, 1, 1), outcome="timeout", share=50)

    text = must("exportpolicy")

    assert text.startswith("#:schema ./policy.schema.json\n")
    assert text.split("\n\n")[1:] == [
        'currency = "USD"\nfiscal_year_first_month = 1',
        entry("rates", resource='"core"', cluster='"orion"', class_='"external"', price=1000000).strip(),
        entry("rates", "2027-01-01", resource='"core"', price="0.00000001").strip(),
        entry("weights", core=1, gpu_types="{a100 = 0.1}").strip(),
        entry("policies", outcome='"timeout"', share='"50%"'),
    ]
    remove_all_rules(), cluster.delete()
    assert applied(text).is_stored and must("exportpolicy") == text


def test_the_shipped_schema_is_current():
    """To renew it: hpcreport exportpolicy --schema --output examples/policies/policy.schema.json"""
    assert SCHEMA.read_text() == must("exportpolicy", "--schema")
    with pytest.raises(jsonschema.ValidationError, match="prcie"):
        misspelt = {"from": "2026-01-01", "price": 1, "prcie": 1}
        jsonschema.validate({"rates": [misspelt]}, json.loads(SCHEMA.read_text()))


def test_a_newly_declared_kind_of_price_is_in_the_file_with_no_further_code(monkeypatch, request):
    """Capacities stand in for the new kind: the file knows nothing of their model."""
    monkeypatch.setattr(
        tables, "KINDS", (*tables.KINDS, Kind("accounting.Capacity", "node-prices", Section.PRICES))
    )
    tables.tables.cache_clear(), request.addfinalizer(tables.tables.cache_clear)

    for cores in (64, 128):
        applied(entry("node_prices", cluster='"orion"', cores=cores))

    assert Capacity.objects.get().cores == 128
    assert must("exportpolicy").endswith(entry("node_prices", cluster='"orion"', cores=128))
    assert "cores" in schema()["properties"]["node_prices"]["items"]["properties"]
