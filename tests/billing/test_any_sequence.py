"""However the changes and closings fall, all statements together equal one pricing of the final data."""

import math
import random
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction

import pytest

from accounting.billing.allocations.balances import balances
from accounting.billing.changes.applying import apply, saving
from accounting.billing.closing.correcting import correct
from accounting.billing.operations import set_weights
from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import trace
from accounting.imports.reweighing import reweigh
from accounting.imports.withdrawing import withdraw
from accounting.models import (
    GroupAlias,
    GroupRename,
    Import,
    Policy,
    Rate,
    Run,
    Statement,
    StatementLine,
    Tier,
    Waiver,
)
from tests.billing.disks import Disks
from tests.billing.support import LATER, allocate, close, fund, rate
from tests.imports.support import load, sacct
from tests.support.databases import by_turns

DAYS = [date(2026, 1, 1) + timedelta(days=offset) for offset in range(0, 110, 6)]
GROUPS, CENTRES = ["geo", "bio"], ["a", "b", "c"]
JOINT = "earth"
SPLITS = [[100], [50, 50], [60, 30], [34, 33, 33]]


class Site:
    """Does each step to the product, and notes it in plain dictionaries."""

    def __init__(self, chance, file):
        self.chance, self.file = chance, file
        self.jobs, self.waived, self.rates, self.funding, self.policy = {}, set(), {}, {}, {}
        self.closed, self.issued = 0, {}
        self.files, self.withdrawn, self.aliases = {}, [], {}
        self.weights, self.allocations, self.names = {}, [], {}
        self.tiers, self.counting = (
            {},
            (chance.choice(["quantity", "money"]), chance.choice(["quarter", "year"])),
        )

    def load(self):
        rows, jobs = [], {}
        for number in self.chance.sample(range(1, 15), 4):
            # The number fixes the times, so that a job which comes again is a correction.
            start = datetime(2026, 1, 1, 5, tzinfo=UTC) + timedelta(
                hours=random.Random(number).randrange(2600)
            )
            hours = random.Random(-number).randrange(1, 400)
            group, cores = self.chance.choice(GROUPS), self.chance.randrange(1, 9)
            state = self.chance.choice(["COMPLETED", "FAILED", "NODE_FAIL"])
            jobs[number] = (start, hours, group, cores, state)
            first = int(start.timestamp())
            times = {
                "Submit": first,
                "Start": first,
                "End": first + hours * 3600,
                "Elapsed": f"{hours}:00:00",
            }
            rows.append(
                {
                    "JobID": number,
                    "Account": group,
                    "NCPUS": cores,
                    "State": state,
                    "WCKey": project_of(number),
                    **times,
                    **self.more_columns(number, cores),
                }
            )
        # As sacct prints them.
        self.load_file(self.file(sacct(*sorted(rows, key=lambda row: row["Submit"]))), jobs)

    def more_columns(self, number, cores):
        return {}

    def load_file(self, path, jobs):
        assert load(path).status == 0
        self.files[Import.objects.first().pk] = path, jobs
        self.jobs |= jobs

    def withdraw(self):
        if len(self.files) > 1:
            pk = self.chance.choice(sorted(self.files))
            withdraw(entry=Import.objects.get(pk=pk))
            self.withdrawn.append(self.files.pop(pk))
            self.jobs = {number: job for _, jobs in self.files.values() for number, job in jobs.items()}

    def reload(self):
        if self.withdrawn:
            self.load_file(*self.withdrawn.pop())

    def regroup(self):
        name, day = self.chance.choice(GROUPS), self.chance.choice(DAYS)
        self.aliases[name] = day
        GroupAlias.objects.filter(name=name).delete()
        GroupAlias.objects.create(name=name, group=self.name(JOINT), first_date=day)
        if self.name(name) != name:
            GroupAlias.objects.create(name=name, group=self.name(name), last_date=day - timedelta(1))

    def name(self, group):
        """The notes keep a group's first name."""
        return self.names.get(group, group)

    def rename(self):
        group = self.chance.choice(sorted({group for group, _, _ in self.funding}))
        apply(saving(GroupRename(old_name=self.name(group), new_name=f"{self.name(group)}+")))
        self.names[group] = f"{self.name(group)}+"

    def correct(self):
        correct(reason="At once", now=LATER, force=True)
        assert disagreements() == []

    def waive(self):
        number = self.chance.choice(sorted(self.jobs))
        waiver, created = Waiver.objects.get_or_create(run=Run.objects.get(job_number=number))
        self.waived ^= {number}
        if not created:
            waiver.delete()

    def set_rate(self):
        day, price = self.chance.choice(DAYS[:8]), f"0.{self.chance.randrange(1, 9999):04}"
        self.rates[day] = Fraction(price)
        if not Rate.objects.filter(first_date=day).update(price=price):
            rate(price, str(day), resource="unit")

    def drop_rate(self):
        if self.rates:
            day = self.chance.choice(sorted(self.rates))
            del self.rates[day]
            Rate.objects.filter(first_date=day).delete()

    def set_tier(self):
        unit, within = self.counting
        above = self.chance.randrange(1, 400 if unit == "money" else 2000)
        self.tiers[above] = Fraction(price := f"0.{self.chance.randrange(9999):04}")
        Tier.objects.update_or_create(
            {"price": price}, resource="unit", above=above, above_unit=unit, within=within, first_date=DAYS[0]
        )

    def set_funding(self):
        group, day = self.chance.choice([*GROUPS, JOINT]), self.chance.choice(DAYS[:10])
        project = self.chance.choice(["", "", "p1"])
        self.funding[group, project, day] = dict(
            zip(self.chance.sample(CENTRES, 3), self.chance.choice(SPLITS), strict=False)
        )
        fund(self.name(group), self.funding[group, project, day], str(day), project=project)

    def set_policy(self):
        day, share = self.chance.choice(DAYS), self.chance.choice([0, 35, 100])
        self.policy[day] = share
        Policy.objects.update_or_create(outcome="failed", first_date=day, defaults={"share": share})

    def set_weights(self):
        day, weight = self.chance.choice(DAYS), self.chance.choice(["0.5", "1.25", "3"])
        self.weights[day] = Fraction(weight)
        set_weights(first_date=day, core=weight)
        if self.chance.random() < 0.5:
            reweigh()

    def allocate(self):
        first, last = sorted(self.chance.sample(DAYS, 2))
        holder = self.chance.choice(
            [{"group": self.name(name)} for name in (*GROUPS, JOINT)] + [{"every_group": True}]
        )
        self.allocations.append(allocate(self.chance.randrange(1, 1500), str(first), str(last), **holder))

    def drop_allocation(self):
        if self.allocations:
            self.allocations.pop(self.chance.randrange(len(self.allocations))).delete()

    def close(self):
        self.closed += 1
        close(f"2026-{self.closed:02}", force=True)
        now = {row["id"]: row for row in StatementLine.objects.values()}
        assert self.issued.items() <= now.items()
        self.issued = now

    def group_of(self, name, day):
        return JOINT if day >= self.aliases.get(name, date.max) else name

    def span(self, group, project, day):
        """The first day of the month from which the shares are those of this day."""
        while day.day > 1 and self.shares(group, project, day - timedelta(1)) == self.shares(
            group, project, day
        ):
            day -= timedelta(days=1)
        return day

    def charged_units(self):
        """By day, group and funded project, counted hour by hour."""
        units = defaultdict(Fraction)
        for number, (start, length, name, cores, state) in self.jobs.items():
            for day in ((start + timedelta(hours=hour)).date() for hour in range(length)):
                group = self.group_of(name, day)
                failed = self.policy.get(latest(self.policy, day), 100)
                share = {"COMPLETED": 100, "NODE_FAIL": 0, "FAILED": failed}[state] * (
                    number not in self.waived
                )
                project = project_of(number) * bool(self.shares(group, project_of(number), day))
                units[day, group, project] += Fraction(cores * share, 100) * self.weights.get(
                    latest(self.weights, day), 1
                )
        return units

    def day_prices(self):
        """What a unit has come to, by day and group, from the amount of all units since the span began."""
        (unit, within), counts, prices, daily = self.counting, Counter(), {}, Counter()
        for (day, group, _), units in self.charged_units().items():
            daily[day, group] += units
        for (day, group), units in sorted(daily.items()):
            if units and (since := latest(self.rates, day)):
                meter, amount, left = (group, within == "quarter" and (day.month - 1) // 3), 0, units
                steps = [(0, self.rates[since]), *sorted(self.tiers.items())]
                for (_, price), (upper, _) in zip(steps, [*steps[1:], (10**12, 0)], strict=True):
                    each = price if unit == "money" else 1
                    taken = min(left, max(upper - counts[meter], 0) / Fraction(each or 1, 1))
                    taken = left if not each and counts[meter] < upper else taken
                    counts[meter] += taken * each
                    amount, left = amount + taken * price, left - taken
                prices[day, group] = amount / units
        return prices

    def discounts(self):
        """The unrounded cents that tiers add, by month and group."""
        cents, prices = Counter(), self.day_prices()
        for (day, group, project), units in self.charged_units().items():
            if (day, group) in prices and day.month <= self.closed:
                change = prices[day, group] - self.rates[latest(self.rates, day)]
                cents[day.month, group] += units * change * sum(self.shares(group, project, day).values())
        return cents

    def drawn(self):
        """The units used by allocation and group, and the unrounded cents of credit by month and group."""
        used, cents = defaultdict(Fraction), defaultdict(Fraction)
        order = sorted(self.allocations, key=lambda a: (a.last_date, a.every_group, a.first_date, a.pk))
        by_day, prices = defaultdict(dict), self.day_prices()
        for (day, group, project), units in self.charged_units().items():
            by_day[day, group][project] = units
        for (day, group), parts in sorted(by_day.items()):
            units = whole = sum(parts.values())
            funded = sum(
                part * sum(self.shares(group, project, day).values()) for project, part in parts.items()
            )
            for each in order if whole else ():
                if each.group.rstrip("+") in ("", group) and each.first_date <= day <= each.last_date:
                    taken = min(units, Fraction(each.amount) - used[each.pk, group])
                    units -= taken
                    used[each.pk, group] += taken
                    price = prices.get((day, group), 0) * (day.month <= self.closed)
                    cents[day.month, group] += taken / whole * funded * price
        return used, cents

    def priced_once(self, others=()):
        """Cents by month, group and cost centre, before credits. `others` are the charges besides compute."""
        amounts = defaultdict(Fraction, others)
        for (day, group, project), units in self.charged_units().items():
            if (since := latest(self.rates, day)) and day.month <= self.closed:
                amounts[group, project, since, self.span(group, project, day)] += units * self.rates[since]
        cents = Counter()
        for (group, project, _, span), amount in amounts.items():
            shares = self.shares(group, project, span)
            total = math.floor(amount * sum(shares.values()) + Fraction(1, 2))
            quotas = {
                code: divmod(total * share, sum(shares.values())) for code, share in sorted(shares.items())
            }
            spare = total - sum(whole for whole, _ in quotas.values())
            for rank, code in enumerate(sorted(quotas, key=lambda code: -quotas[code][1])):
                cents[span.month, group, code] += quotas[code][0] + (rank < spare)
        return +cents

    def shares(self, group, project, day):
        days = [since for *whose, since in self.funding if whose == [group, project]]
        return self.funding.get((group, project, latest(days, day)), {})


def project_of(number):
    return f"p{number % 2}"


def latest(days, day):
    return max((since for since in days if since <= day), default=None)


@pytest.mark.full
@pytest.mark.django_db
@pytest.mark.parametrize("seed", by_turns(*range(4)))
def test_statements_add_up_to_one_pricing_of_the_final_data(seed, file, settings):
    settings.TIME_ZONE = "UTC"
    chance = random.Random(seed)
    site = Site(chance, file)
    site.load(), site.set_rate(), site.set_funding(), site.set_funding(), site.set_funding()
    steps = [site.load, site.set_rate, site.set_funding, site.waive, site.close] * 4 + [
        site.set_policy,
        site.drop_rate,
        site.withdraw,
        site.reload,
        site.regroup,
        site.set_weights,
        site.correct,
        site.rename,
        site.set_funding,
        site.allocate,
        site.allocate,
        *[site.set_tier] * (seed % 4 > 0),
    ] * 2
    steps.append(site.drop_allocation)
    disks = Disks(site)
    disks.load(DAYS[0]), disks.set_rate(DAYS[0])
    steps += [disks.load_any, disks.load_late, disks.correct, disks.withdraw] * 3
    steps += [disks.reload, disks.set_rate, disks.allocate, disks.set_fee] * 2
    for step in chance.sample(steps, len(steps)):
        step()
    site.set_rate(), (site.correct if seed % 4 < 2 else site.close)()
    # With no rule changed, only the picture itself can tell its month and the next that they have moved.
    disks.load(date(2026, 2, 28), GROUPS), site.correct()

    cents, credits, discounts = Counter(), Counter(), Counter()
    for line in StatementLine.objects.select_related("statement"):
        if line.allocation_id:
            credits[line.usage_month.month, line.group.rstrip("+")] -= line.amount_minor
        elif line.discount:
            discounts[line.usage_month.month, line.group.rstrip("+")] += line.amount_minor
        else:
            cents[line.usage_month.month, line.group.rstrip("+"), line.statement.code] += line.amount_minor
    used, due = site.drawn()
    # Each of a month's few charges rounds its credit.
    assert all(abs(credits[key] - due[key]) < 3 for key in {*credits, *due})
    due = site.discounts()
    assert all(abs(discounts[key] - due[key]) < 3 for key in {*discounts, *due})
    assert any(due.values()) or seed not in (1, 2, 3), "These seeds are to reach a tier."
    for each in balances(on=DAYS[-1] + timedelta(30)):
        assert (
            abs(Fraction(each.used) - used.pop((each.pot.allocation.pk, each.pot.group.rstrip("+")), 0))
            < 0.001
        )
        assert each.pot.allocation.amount == each.used + each.left + each.lapsed
    assert not any(used.values())
    assert {key: amount for key, amount in cents.items() if amount} == site.priced_once(disks.amounts()) != {}
    assert [statement.pk for statement in Statement.objects.all()] == list(
        range(1, Statement.objects.count() + 1)
    )
    assert disagreements() == []
    stored = StatementLine.objects.filter(source="storage")
    for line in [
        *chance.sample(list(StatementLine.objects.all()), 3),
        stored.first(),
        stored.last(),
        *StatementLine.objects.filter(discount=True)[:2],
    ]:
        parts = trace(line)
        assert sum(part.amount for part in parts) == line.amount or (
            not parts and abs(line.amount_minor) == 1
        )
