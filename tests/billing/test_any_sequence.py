"""However the changes and closings fall, all statements together equal one pricing of the final data."""

import math
import random
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction

import pytest

from accounting.billing.reconciling import disagreements
from accounting.billing.tracing import traced_runs
from accounting.models import Policy, Rate, Run, Statement, StatementLine, Waiver
from tests.billing.support import close, fund, rate
from tests.loading.support import load, sacct
from tests.support.databases import by_turns

DAYS = [date(2026, 1, 1) + timedelta(days=offset) for offset in range(0, 110, 6)]
GROUPS, CENTRES = ["geo", "bio"], ["a", "b", "c"]
SPLITS = [[100], [50, 50], [60, 30], [34, 33, 33]]


class Site:
    """Does each step to the product, and notes it in plain dictionaries."""

    def __init__(self, chance, file):
        self.chance, self.file = chance, file
        self.jobs, self.waived, self.rates, self.funding, self.policy = {}, set(), {}, {}, {}
        self.closed, self.issued = 0, {}

    def load(self):
        rows = []
        for number in self.chance.sample(range(1, 15), 4):
            # The number fixes the times, so that a job which comes again is a correction.
            start = datetime(2026, 1, 1, 5, tzinfo=UTC) + timedelta(
                hours=random.Random(number).randrange(2600)
            )
            hours = random.Random(-number).randrange(1, 400)
            group, cores = self.chance.choice(GROUPS), self.chance.randrange(1, 9)
            state = self.chance.choice(["COMPLETED", "FAILED", "NODE_FAIL"])
            self.jobs[number] = (start, hours, group, cores, state)
            first = int(start.timestamp())
            times = {
                "Submit": first,
                "Start": first,
                "End": first + hours * 3600,
                "Elapsed": f"{hours}:00:00",
            }
            rows.append({"JobID": number, "Account": group, "NCPUS": cores, "State": state, **times})
        assert load(self.file(sacct(*rows))).status == 0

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
            rate(price, str(day))

    def drop_rate(self):
        if self.rates:
            day = self.chance.choice(sorted(self.rates))
            del self.rates[day]
            Rate.objects.filter(first_date=day).delete()

    def set_funding(self):
        group, day = self.chance.choice(GROUPS), self.chance.choice(DAYS[:10])
        self.funding[group, day] = dict(
            zip(self.chance.sample(CENTRES, 3), self.chance.choice(SPLITS), strict=False)
        )
        fund(group, self.funding[group, day], str(day))

    def set_policy(self):
        day, share = self.chance.choice(DAYS), self.chance.choice([0, 35, 100])
        self.policy[day] = share
        Policy.objects.update_or_create(outcome="failed", first_date=day, defaults={"share": share})

    def close(self):
        self.closed += 1
        close(f"2026-{self.closed:02}", force=True)
        now = {row["id"]: row for row in StatementLine.objects.values()}
        assert self.issued.items() <= now.items()
        self.issued = now

    def priced_once(self):
        """Cents by month, group and cost centre, counted hour by hour."""
        hours = defaultdict(Fraction)
        for number, (start, length, group, cores, state) in self.jobs.items():
            for day in ((start + timedelta(hours=hour)).date() for hour in range(length)):
                since = latest(self.rates, day)
                share = {
                    "COMPLETED": 100,
                    "NODE_FAIL": 0,
                    "FAILED": self.policy.get(latest(self.policy, day), 100),
                }[state]
                if since and number not in self.waived and day.month <= self.closed:
                    span = day
                    while span.day > 1 and self.shares(group, span - timedelta(days=1)) == self.shares(
                        group, day
                    ):
                        span -= timedelta(days=1)
                    hours[group, since, span] += Fraction(cores * share, 100)
        cents = Counter()
        for (group, since, span), used in hours.items():
            shares = self.shares(group, span)
            total = math.floor(used * self.rates[since] * sum(shares.values()) + Fraction(1, 2))
            quotas = {
                code: divmod(total * share, sum(shares.values())) for code, share in sorted(shares.items())
            }
            spare = total - sum(whole for whole, _ in quotas.values())
            for rank, code in enumerate(sorted(quotas, key=lambda code: -quotas[code][1])):
                cents[span.month, group, code] += quotas[code][0] + (rank < spare)
        return +cents

    def shares(self, group, day):
        return self.funding.get(
            (group, latest([since for name, since in self.funding if name == group], day)), {}
        )


def latest(days, day):
    return max((since for since in days if since <= day), default=None)


@pytest.mark.django_db
@pytest.mark.parametrize("seed", by_turns(*range(6)))
def test_statements_add_up_to_one_pricing_of_the_final_data(seed, file, settings):
    settings.TIME_ZONE = "UTC"
    chance = random.Random(seed)
    site = Site(chance, file)
    site.load(), site.set_rate(), site.set_funding(), site.set_funding()
    steps = [site.load, site.set_rate, site.set_funding, site.waive, site.close] * 4 + [
        site.set_policy,
        site.drop_rate,
    ] * 2
    for step in chance.sample(steps, len(steps)):
        step()
    site.set_rate(), site.close()

    cents = Counter()
    for line in StatementLine.objects.select_related("statement"):
        cents[line.usage_month.month, line.group, line.statement.code] += line.amount_minor
    assert {key: amount for key, amount in cents.items() if amount} == site.priced_once() != {}
    assert [statement.pk for statement in Statement.objects.all()] == list(
        range(1, Statement.objects.count() + 1)
    )
    assert disagreements() == []
    for line in chance.sample(list(StatementLine.objects.all()), 3):
        runs = traced_runs(line)
        assert sum(run.amount for run in runs) == line.amount or (not runs and abs(line.amount_minor) == 1)
