import pytest
from django.core.management import CommandError

from accounting.reporting.models import ScheduledReport
from accounting.reporting.scheduled import send_due_reports
from accounting.tasks import send_scheduled_reports
from tests.reporting.support import leader, load_spring, sheets
from tests.usage.rows import at, command

pytestmark = pytest.mark.django_db
LIST = "/admin/accounting/scheduledreport/"
APRIL = at("2026-04-01 06:00")


@pytest.fixture
def report(file, settings):
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    load_spring(file)
    return ScheduledReport.objects.create(
        name="Users",
        owner=leader("geo"),
        view="by=user&period=2020",
        recipients="a@example.org, b@example.org",
    )


def attached(message):
    return [row[:3] for row in sheets(message.attachments[0][1])[0][1:]]


@pytest.mark.both
def test_each_month_is_sent_once_as_its_owner_sees_it(report, mailoutbox):
    moments = (at("2026-03-31 23:59"), APRIL, APRIL, at("2026-04-30"))
    assert [send_due_reports(now=now).sent for now in moments] == [1, 1, 0, 0]
    march = mailoutbox[1]
    assert (march.subject, march.to) == (
        "Users, 2026-03-01 to 2026-03-31",
        ["a@example.org", "b@example.org"],
    )
    assert attached(march) == [["ada", "28800", "14400"], ["bo", "3600", "0"]]


def test_a_week_runs_from_monday_to_sunday(report, mailoutbox):
    ScheduledReport.objects.update(frequency="week")
    send_due_reports(now=at("2026-03-10"))
    assert mailoutbox[0].subject == "Users, 2026-03-02 to 2026-03-08"


@pytest.mark.parametrize("loss", ["is_active", "is_staff", "role"])
def test_nothing_is_sent_for_an_owner_who_lost_access(report, mailoutbox, loss):
    if loss == "role":
        report.owner.groups.clear()
    setattr(report.owner, loss, False)
    report.owner.save()
    assert "may no longer see usage" in send_due_reports(now=APRIL).failures[0]
    assert mailoutbox == []


def test_a_failure_is_recorded_and_tried_again(report, mailoutbox, settings):
    settings.DEFAULT_FROM_EMAIL = ""
    with pytest.raises(CommandError, match="Users: There is no sender"):
        command("sendreports")
    report.refresh_from_db()
    assert (report.sent_until, "no sender" in report.error) == (None, True)
    settings.DEFAULT_FROM_EMAIL = "hpc@example.org"
    send_scheduled_reports()
    report.refresh_from_db()
    assert (len(mailoutbox), report.error) == (1, "")


def test_a_user_saves_a_view_and_sees_only_their_own(client, report):
    client.force_login(user := leader("bio"))
    address = client.get("/admin/explorer/?by=queue&measure=runs&period=2026").context["schedule"]
    form = client.get(address).context["adminform"].form.initial | {
        "frequency": "week",
        "recipients": "c@example.org",
    }
    for field, value in (("view", "by=colour"), ("view", "nonsense"), ("recipients", "c@example.org; d")):
        assert list(client.post(address, form | {field: value}).context["adminform"].form.errors) == [field]
    assert client.post(address, form).status_code == 302
    (saved,) = client.get(LIST).context["cl"].result_list
    assert (saved.owner, saved.view) == (user, "by=queue&measure=runs")
    assert client.post(f"{LIST}{saved.pk}/change/", form | {"name": "Queues"}).status_code == 302
    client.post(f"{LIST}{report.pk}/change/", form)
    assert [one.name for one in ScheduledReport.objects.all()] == ["Queues", "Users"]
