"""Four groups whose March is ready for review. The jobs are synthetic, and a core-hour costs 0.10."""

from datetime import timedelta

from django.contrib.auth.models import Group, User
from django.core import mail
from django.test import Client
from django.utils import timezone

from accounting.access.granting import appoint
from accounting.billing.closing import months
from accounting.billing.reviews import sending
from accounting.models import GroupDraft, GroupLeader, Issuer, Run, Waiver
from tests.billing.support import fund, job, rate
from tests.imports.support import load, sacct
from tests.support.databases import built_once

MARCH = months.parse_month("2026-03")
SOON = timezone.localdate() + timedelta(days=7)


@built_once
def build(file):
    """geo's 30 and 20 core-hours are 3.00 for A and 2.00 for B. bio pays 7.00, chem 1.00 and math 2.00."""
    cores = [("geo", 3), ("geo", 2), ("bio", 7), ("chem", 1), ("math", 2)]
    jobs = (job(n, "2026-03-02T00:00", 10, size, Account=group) for n, (group, size) in enumerate(cores, 1))
    load(file(sacct(*jobs)))
    rate("0.10"), fund("geo", {"A": 60, "B": 40}), fund("bio", {"A": 100})
    fund("chem", {"C": 100}), fund("math", {"C": 100})
    Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    for group in ("geo", "bio", "chem"):
        user = User.objects.create_user(f"{group}-lead", "" if group == "chem" else f"{group}@example.org")
        appoint(leader=GroupLeader(user=user, group=group))
    User.objects.create_user("fin", "fin@example.org").groups.add(Group.objects.get(name="Finance"))


def signed_in(login):
    (client := Client()).force_login(User.objects.get(username=login))
    return client


def send(last_date=SOON, month=MARCH, **options):
    return sending.send(month=month, last_date=last_date, now=timezone.now(), **options)


def draft_of(group):
    return GroupDraft.objects.get(group=group, is_replaced=False)


def waive(job_id):
    Waiver.objects.create(run=Run.objects.get(job_id=job_id), reason="A node failed")


def mailed():
    """Return the bodies since the last call, by their first recipient."""
    sent, mail.outbox[:] = list(mail.outbox), []
    assert len({each.to[0] for each in sent}) == len(sent)
    return {each.to[0].partition("@")[0]: each.body for each in sent}
