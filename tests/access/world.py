"""Two groups' synthetic data, loaded and billed. Every name holds markup and starts like a formula."""

from datetime import UTC, date, datetime, timedelta

from django.contrib.auth.models import Group, User
from django.utils import timezone

from accounting import models
from accounting.access.granting import appoint
from accounting.access.tokens import issue_token
from accounting.billing.closing.months import parse_month
from accounting.billing.posting import post
from accounting.billing.reviews.sending import send
from scheduler.models import Cluster
from tests.billing.support import allocate, close, fund, job, rate, weigh
from tests.imports.support import MARCH_1, ge_line, load, sacct
from tests.storage.support import TB, picture

OWN, OTHER, MARKUP = "ourown", "zzhidden", "<xss>"
ROLES = {"O": "Operator", "F": "Finance", "R": "Read-only staff", "L": "Group leader", "U": "User"}
MARCH = date(2026, 3, 1)


def name(side, kind):
    return f"={side}{MARKUP}{kind}"


def jobs(side, first, *, count=2, variant="", **changes):
    """Return 10-hour jobs in March and lately, on 2 cores for the own group and on 7 for the other."""
    kinds = {"Account": "group", "User": "user", "JobName": "job", "Partition": "queue", "QOS": "qos"}
    fields = {title: name(side, kind + variant) for title, kind in kinds.items()}
    fields |= {"TotalCPU": "01:00:00", "Timelimit": "12:00:00", **changes}
    starts = ["2026-03-02T08:00", f"{timezone.localdate() - timedelta(days=2)}T08:00"]
    return [job(first + n, starts[n % 2], 10, 2 if side == OWN else 7, **fields) for n in range(count)]


def add_group(side, variant=""):
    group = name(side, f"group{variant}")
    fund(group, {name(side, f"cc{variant}"): 100})
    centre = models.CostCentre.objects.get(code=name(side, f"cc{variant}"))
    span = {"first_date": MARCH, "last_date": timezone.localdate() + timedelta(days=300), "limit": 25}
    budget = models.Budget.objects.create(group=group, **span)
    models.BudgetAlert.objects.create(budget=budget, threshold=80, sent_at=timezone.now())
    models.Budget.objects.create(cost_centre=centre, **span)
    allocate(5, group=group, reason=name(side, "award")), allocate(1, cost_centre=centre, unit="money")
    unit = models.OrgUnit.objects.create(code=name(side, f"unit{variant}"), name=name(side, "school"))
    models.Placement.objects.create(group=group, unit=unit)
    models.FullName.objects.create(login=name(side, f"user{variant}"), name=name(side, "person"))
    models.FallbackPayer.objects.create(group=group, cost_centre=centre, first_date=MARCH)
    models.ForcedChange.objects.create(doubt=name(side, "doubt"))
    models.LimitedGroup.objects.create(group=group), models.BilledGroup.objects.create(group=group)
    asked = {"reason": name(side, "need"), "asked_by": name(side, "user"), "asked_at": timezone.now()}
    shares = [{"cost_centre": centre.code, "share": "100"}]
    models.GroupRequest.objects.create(group=group, kind="payers", shares=shares, first_date=MARCH, **asked)
    models.ManualEntry.objects.create(
        cost_centre=centre, entry_date=MARCH, amount=5, reason=name(side, "why")
    )
    models.GroupAlias.objects.create(name=name(side, f"alias{variant}"), group=group)
    bought = {"fee": 3, "per": "month", "reason": name(side, "space")}
    models.StorageAllocation.objects.create(group=group, size=TB, first_date=MARCH, **bought)
    for holder in ({"group": group}, {"cost_centre": centre}):
        fee = {"description": name(side, "fee"), "amount": 4, "per": "month", "first_date": MARCH}
        service = {"description": name(side, "service"), "quantity": 2, "price": 3, "entry_date": MARCH}
        models.Fee.objects.create(**holder, **fee), models.Service.objects.create(**holder, **service)


def add_storage():
    """Store, for March and lately, 2 TB of the own group and 7 of the other, both near their quotas.

    They share two file systems, of which one has users' rows as detail. A third is the other group's alone.
    """
    used = {OWN: {"used": 2 * TB, "quota": 2 * TB}, OTHER: {"used": 7 * TB, "quota": 7 * TB}}
    groups, users = ({name(side, kind): own for side, own in used.items()} for kind in ("group", "user"))
    for day in (str(MARCH), str(timezone.localdate() - timedelta(days=2))):
        members = {name(side, "group"): own | {"user": name(side, "user")} for side, own in used.items()}
        picture(day, name(OWN, "projects"), mountpoint=name(OWN, "mount"), **members)
        picture(day, name(OWN, "home"), **groups, **{"4711": 1})
        logins = {login: own | {"user": login} for login, own in users.items()}
        picture(day, name(OWN, "home"), rows="users", **logins)
        picture(day, name(OTHER, "vault"), mountpoint=name(OTHER, "mount"), **{name(OTHER, "group"): 7})
    models.Import.objects.filter(pictures__isnull=False).update(file_name=f"{OTHER}.csv")
    models.Filesystem.objects.update(size=77 * TB)
    models.StorageRate.objects.create(price=1, first_date=MARCH)


def load_queue(file, minute=0):
    header = "JOBID|STATE|SCHEDNODES|NODELIST|START_TIME|END_TIME|PARTITION|USER|CPUS"
    row = f"90|PENDING|n1||{MARCH_1 + 600}|{MARCH_1 + 1200 + minute}|batch|{name(OTHER, 'user')}|4"
    load(file(f"{header}\n{row}\n"), "--cluster", "orion", "--observed-at", MARCH_1 + 60 * minute)


def build(file):
    # Job 1 was the other group's at first, and the files' names tell of that group too.
    moved = jobs(OTHER, 1, count=1, State="RUNNING", End="Unknown")
    rows = [*jobs(OWN, 1), *jobs(OTHER, 11)]
    for number, text in enumerate([sacct(*moved), sacct(*rows) + f"{name(OTHER, 'rejected')}|x\n"]):
        load(file(text, f"{OTHER}{number}.txt"), "--cluster", "orion")
    load(file(ge_line(group=name(OTHER, "group"), owner=name(OTHER, "user"))), "--cluster", "ge")
    load_queue(file)
    orion, noon = Cluster.objects.get(name="orion"), datetime(2026, 3, 9, 12, tzinfo=UTC)
    Cluster.objects.update(logins_sign_in=True)
    models.OrgLevel.objects.create(depth=1, name=name(OWN, "level"))
    models.Capacity.objects.create(cluster=orion, first_date=MARCH, cores=100)
    models.GpuCapacity.objects.create(cluster=orion, gpu_type="a100", first_date=MARCH, gpus=4)
    models.Downtime.objects.create(cluster=orion, started_at=noon, ended_at=noon + timedelta(1), cores=4)
    models.Node.objects.create(cluster=orion, name="n1", cores=4, gpus=0, observed_at=noon)
    models.Account.objects.create(cluster=orion, name=name(OTHER, "group"), parent=name(OTHER, "parent"))
    models.Source.objects.create(cluster=orion, name=OTHER, kind="files", enabled=False)
    models.Issuer.objects.create(name="Example Computing", email="hpc@example.org")
    models.SlurmGate.objects.create(ask_at=MARKUP)
    models.Policy.objects.create(outcome="failed", share=50, first_date=MARCH)
    models.Waiver.objects.create(run=models.Run.objects.get(job_id="12"), reason=name(OTHER, "waiver"))
    weigh(core=1), allocate(1, every_group=True, every="month")
    rate("1"), add_group(OWN), add_group(OTHER), add_storage()
    send(month=parse_month("2026-03"), last_date=timezone.localdate() + timedelta(7), now=timezone.now())
    close("2026-03", force=True)
    post(now=noon)
    columns = [{"name": f"{MARKUP}{each}", "field": each} for each in ("account", "amount")]
    models.JournalLayout.objects.create(name=name(OWN, "layout"), first_date=MARCH, columns=columns)
    models.Delivery.objects.create(statement=models.Statement.objects.last(), recipient="a@example.org")
    rival = User.objects.create_user(f"{OTHER}-leader")
    appoint(leader=models.GroupLeader(user=rival, group=name(OTHER, "group")))
    add_own_things(rival)
    models.UnitHead.objects.create(user=rival, unit=models.OrgUnit.objects.last())


def add_own_things(user):
    issue_token(user=user, name=user.username)
    models.ScheduledReport.objects.create(
        name=user.username, owner=user, view="by=group", recipients="a@example.org"
    )


def person(letter):
    """Create a user by a letter of ROLES, or H for a head, N for staff without a role, S for a superuser."""
    user = User.objects.create_user(
        name(OWN, "user") if letter == "U" else f"person-{letter}",
        is_staff=letter != "L",
        is_superuser=letter == "S",
    )
    if letter == "L":
        appoint(leader=(row := models.GroupLeader(user=user, group=name(OWN, "group"))))
        deputy = User.objects.create_user(name(OWN, "deputy"))
        appoint(leader=models.GroupLeader(user=deputy, group=row.group, deputy_of=row))
    elif letter == "H":
        appoint(leader=models.UnitHead(user=user, unit=models.OrgUnit.objects.get(code=name(OWN, "unit"))))
    elif letter in ROLES:
        user.groups.add(Group.objects.get(name=ROLES[letter]))
    add_own_things(user)
    return User.objects.get(pk=user.pk)
