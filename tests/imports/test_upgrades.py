"""What an earlier release loaded or summed is not taken for done."""

import hashlib
import io

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db.models import F

from accounting import tasks
from accounting.imports.models import SumsFormat
from accounting.models import DailyUsage, Import, MonthlyUsage, Run, Source
from scheduler.models import Cluster, GEJob
from tests.imports.support import ge_line, load, total

pytestmark = pytest.mark.django_db


def as_if_misread_by_0_2():
    """Leave the runs with half their cores, and the imports with the fingerprint that 0.2.0 gave them."""
    settings = {
        "gpu_consumable": "",
        "gpus_per_slot": True,
        "keep_environment": False,
        "gpus_per_host": False,
    }
    parts = (2, True, True, Import.objects.get().format, "Europe/Berlin", "", "")
    Import.objects.update(fingerprint=hashlib.sha256(repr((parts, settings)).encode()).hexdigest())
    GEJob.objects.update(ge_slots=1)
    Run.objects.update(cores=1)
    call_command("rebuildusage", stdout=io.StringIO())
    assert total() == 100


@pytest.mark.parametrize(("growth", "expected"), [("", 200), (ge_line(2), 400)], ids=["same", "grown"])
def test_a_file_of_an_earlier_release_is_read_again(file, growth, expected):
    load(file(ge_line(1)), "--cluster", "vega")
    as_if_misread_by_0_2()
    assert load(file(ge_line(1) + growth), "--cluster", "vega").counts["updated"] == 1
    assert total() == expected


@pytest.mark.parametrize("how", ["command", "admin"])
def test_a_followed_file_can_be_read_again(file, settings, tmp_path, admin_client, how):
    settings.SOURCE_FOLDERS = [str(tmp_path)]
    cluster = Cluster.objects.create(name="vega")
    source = Source.objects.create(name="log", kind="files", cluster=cluster, path=file(ge_line(1)))
    call_command("collect", "log", stdout=io.StringIO())
    as_if_misread_by_0_2()
    if how == "admin":
        admin_client.post(
            "/admin/accounting/source/", {"action": "start_again", "_selected_action": source.pk}
        )
    call_command("collect", *(["log", "--again"] if how == "command" else []), stdout=io.StringIO())
    assert total() == 200


def interrupt_an_upgrade(file):
    load(file(ge_line(1)))
    for model in (SumsFormat, DailyUsage, MonthlyUsage):
        model.objects.all().delete()


@pytest.mark.parametrize(
    "finish",
    [lambda: call_command("migrate", verbosity=0), lambda: tasks.send_budget_alerts.delay()],
    ids=["migrate", "task"],
)
def test_an_interrupted_rebuild_is_finished(file, finish):
    interrupt_an_upgrade(file)
    finish()
    assert total() == 200


def test_the_sums_of_a_newer_release_are_left_alone():
    SumsFormat.objects.update(number=F("number") + 1)
    with pytest.raises(ImproperlyConfigured, match="newer release"):
        call_command("migrate", verbosity=0)
