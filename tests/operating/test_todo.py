import io
import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.core.management import call_command
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from accounting import tasks
from accounting.models import Capacity, Import, Issuer, LastDone
from accounting.operating import todo
from scheduler.models import Cluster
from tests.billing.support import job
from tests.imports.support import load, sacct

DAY = timedelta(days=1)


def open_steps(after=timedelta()):
    return " | ".join(step.text for step in todo.steps(now=timezone.now() + after) if not step.is_done)


@pytest.fixture
def new_site(db, settings):
    settings.DEFAULT_FROM_EMAIL = ""
    MigrationRecorder.Migration.objects.update(applied=timezone.now())


@pytest.mark.full
@pytest.mark.both
def test_each_role_gets_its_own_steps_and_check_gets_all(
    new_site, client, file, settings, django_assert_num_queries
):
    load(file(sacct(job(1, "2026-03-02T08:00", 1))), "--cluster", "orion")
    Cluster.objects.create(name="unused")
    MigrationRecorder.Migration.objects.update(applied=timezone.now() - 9 * DAY)
    shown = {}
    for role in Group.objects.exclude(name="User"):
        user = User.objects.create(username=f"user{role.pk}", is_staff=True)
        user.groups.add(role)
        client.force_login(user)
        block = client.get("/admin/").text.partition('id="first-steps"')[2].partition("</details>")[0]
        if links := re.findall('href="([^"]+)">([^<]+)', block):
            assert {client.get(link).status_code for link, _ in links} == {200}
            shown[role.name] = [text for _, text in links]
    assert shown == {
        "Operator": [
            "Enter the cores of orion",
            "Set up e-mail",
            "Start Celery beat and a worker, or cron’s jobs",
            "Make a backup, as there has been none for 9 days",
        ],
        "Finance": [
            "Set a rate",
            "Say who pays for each group",
            "Name the issuer of the statements",
            "Close a month, for your first statements",
        ],
    }

    settings.PUBLIC_URL = "https://usage.example.org"
    call_command("check", fail_level="DEBUG", stdout=(out := io.StringIO()), stderr=(err := io.StringIO()))
    assert out.getvalue() == "System check identified no issues (0 silenced).\n"
    listed = re.findall("- (.+): https://usage.example.org/admin/", err.getvalue())
    assert sorted(listed) == sorted(shown["Operator"] + shown["Finance"])
    with django_assert_num_queries(3):
        open_steps()

    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    Capacity.objects.create(cluster=Cluster.objects.get(name="orion"), first_date="2026-01-01", cores=8)
    assert not re.search("cores|issuer|e-mail", open_steps())
    Capacity.objects.all().delete()
    call_command("withdrawimport", Import.objects.get().pk)
    assert "cores" not in open_steps()


@pytest.mark.parametrize("tick", ["beat", "collect", "upkeep", "sendreports"])
def test_beat_or_cron_counts_for_three_hours(new_site, tick):
    call_command("collect", "--all")
    assert "Start Celery beat" in open_steps()
    tasks.start_due_sources() if tick == "beat" else call_command(tick)
    assert "beat" not in open_steps(timedelta(hours=2.9))
    assert "neither beat nor cron has run for 5 hours" in open_steps(timedelta(hours=5.5))


def test_a_new_or_restored_site_has_a_week_for_its_backup(new_site):
    assert "backup" not in open_steps(6.9 * DAY)
    # A restored site has the times of the one that was backed up.
    for routine in LastDone.Routine:
        LastDone.note(routine, timezone.now() - 40 * DAY)
    assert not re.search("backup|beat", open_steps())
    assert "none for 7 days" in open_steps(7.1 * DAY)


@pytest.mark.django_db(transaction=True)
def test_a_backup_by_any_means_counts_for_a_week(new_site, tmp_path):
    MigrationRecorder.Migration.objects.update(applied=timezone.now() - 30 * DAY)
    for command in (["backup", tmp_path / "site.zip"], ["notebackup"]):
        LastDone.objects.all().delete()
        assert "none for 30 days" in open_steps()
        call_command(*command)
        assert "backup" not in open_steps(6.9 * DAY) and "none for 8 days" in open_steps(8.5 * DAY)
