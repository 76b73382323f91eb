"""Rules of all kinds, drawn together and changed between closings, bill what an independent model says."""

import csv
import random
from collections import Counter, defaultdict
from datetime import date, timedelta
from fractions import Fraction

import pytest
from django.db.models import Sum

from accounting import models
from accounting.billing.allocations.balances import balances
from accounting.billing.closing.correcting import correct, preview
from accounting.billing.operations import set_weights
from accounting.billing.pricing.present import Present
from accounting.billing.reconciling import disagreements
from accounting.reporting import run_charges
from tests.billing import model
from tests.billing.issued import must
from tests.billing.support import LATER, allocate
from tests.billing.test_any_sequence import CENTRES, DAYS, GROUPS, JOINT, Site, latest, project_of
from tests.support.databases import by_turns

# A month has a few dozen lines, each of which is rounded.
CENTS = Fraction(15, 100)


def kind_of(number):
    gpus = 2 * (number % 4 == 1)
    gpu_type = ["a100", "h100"][number % 8 > 3] if gpus else ""
    return model.Kind(["batch", "bigmem"][number % 3 > 0], ["normal", "low"][number % 5 < 2], gpus, gpu_type)


class WholeSite(Site):
    def __init__(self, chance, file, folder):
        super().__init__(chance, file)
        self.folder, self.prices, self.awards, self.entries = folder, {}, [], []
        self.classes, self.ends, self.fallbacks = {}, {}, {}
        self.centres = {code: models.CostCentre.objects.create(code=code) for code in [*CENTRES, "d"]}

    def more_columns(self, number, cores):
        queue, qos, gpus, gpu_type = kind_of(number)
        held = f",gres/gpu={gpus},gres/gpu:{gpu_type}={gpus}" * bool(gpus)
        return {"Partition": queue, "QOS": qos, "AllocTRES": f"cpu={cores}{held}"}

    def set_rate(self, scope=None, day=None, price=None):
        pick = self.chance.choice
        resource = pick(["core", "core", "gpu", "unit"])
        narrow = [pick(["", "", "external"]), pick(["", "a100"]) * (resource == "gpu")]
        scope = scope or model.Price(resource, *narrow, pick(["", "", "low"]), pick(["", "", "bigmem"]))
        is_free = (scope.qos or scope.queue) and pick([0, 1])
        price = price or ("0" if is_free else f"0.{self.chance.randrange(1, 999):03}")
        self.prices[scope, day := day or pick(DAYS[:6])] = Fraction(price)
        models.Rate.objects.update_or_create(**scope._asdict(), first_date=day, defaults={"price": price})

    def set_up(self):
        """Start from a usual price list, whose rates begin on different days."""
        resource, days = self.chance.choice(["core", "unit"]), DAYS[:5]
        for price, scope in {
            "0.1": (resource, "", "", "", ""),
            "0.3": (resource, "external", "", "", ""),
            "0.8": (resource, "", "", "", "bigmem"),
            "0": (resource, "", "", "low", ""),
            "2": ("gpu", "", self.chance.choice(["", "a100"]), "", ""),
        }.items():
            self.set_rate(model.Price(*scope), self.chance.choice(days), price)
        self.classes = dict.fromkeys("ab", "external")
        models.CostCentre.objects.filter(code__in=self.classes).update(rate_class="external")
        tier = allocate(300, str(DAYS[0]), str(DAYS[-1]), every_group=True)
        self.awards.append(model.Award(tier.pk, 300, "su", DAYS[0], DAYS[-1], group="*"))
        for step in [self.load] * 3 + [self.set_funding] * 5:
            step()

    def drop_rate(self):
        scope, day = self.chance.choice(sorted(self.prices))
        del self.prices[scope, day]
        models.Rate.objects.filter(**scope._asdict(), first_date=day).delete()

    def set_weights(self):
        day, given = (
            self.chance.choice(DAYS[:10]),
            self.chance.choice([{"core": 2}, {"gpu": 9}, {"core": 1, "gpu": 9}]),
        )
        self.weights[day] = given
        set_weights(first_date=day, **given)

    def change_a_centre(self):
        code, pick = self.chance.choice(CENTRES), self.chance.choice
        self.classes[code], self.ends[code] = pick(["internal", "external"]), pick([None, pick(DAYS[5:])])
        changed = {"rate_class": self.classes[code], "last_date": self.ends[code]}
        models.CostCentre.objects.filter(code=code).update(
            **changed, ledger_code=f"{code}{self.chance.randrange(3)}"
        )

    def set_fallback(self):
        group, day = self.chance.choice([*GROUPS, JOINT]), self.chance.choice(DAYS[:8])
        self.fallbacks[group] = day
        given = {"cost_centre": self.centres["d"], "first_date": day}
        models.FallbackPayer.objects.update_or_create(group=self.name(group), defaults=given)

    def allocate(self):
        pick, (first, last) = self.chance.choice, sorted(self.chance.sample(DAYS, 2))
        if pick([0, 0, 1]):
            own = {"centre": pick(CENTRES), "unit": "money", "prepaid": pick([False, True, True])}
            stored = {"cost_centre": self.centres[own["centre"]], "prepaid": own["prepaid"]}
        else:
            own = {
                "group": pick([*GROUPS, JOINT, "*"]),
                "unit": pick(["su", "su", "money"]),
                "qos": pick(["", "", "low"]),
            }
            stored = {"every_group": True} if own["group"] == "*" else {"group": self.name(own["group"])}
        amount = self.chance.randrange(1, 1500)
        row = allocate(amount, str(first), str(last), unit=own["unit"], qos=own.get("qos", ""), **stored)
        self.awards.append(model.Award(row.pk, amount, first=first, last=last, **own))

    def drop_allocation(self):
        if self.awards:
            models.Allocation.objects.filter(
                pk=self.awards.pop(self.chance.randrange(len(self.awards))).pk
            ).delete()

    def enter(self):
        self.entries.append(
            entry := (self.chance.choice(DAYS), self.chance.choice(CENTRES), self.chance.randrange(1, 90))
        )
        models.ManualEntry.objects.create(
            entry_date=entry[0], cost_centre=self.centres[entry[1]], amount=entry[2]
        )

    def correct(self):
        limit = self.chance.choice([{}, {"cost_centre": self.chance.choice(CENTRES)}])
        correct(reason="At once", now=LATER, force=True, **limit)
        assert disagreements() == []

    def decide(self):
        for centre in preview(reason="", now=LATER).held:
            decision = self.chance.choice([{"held": "bill"}, {"held": "write_off"}, {"move_to": "d"}])
            correct(reason="Decided", now=LATER, force=True, cost_centre=centre.code, **decision)

    def post(self):
        must("postjournal", "--output", self.folder / f"{self.chance.random()}.journal")

    def payers(self, group, number, day):
        """Return the percentages by code, with None for what nobody funds."""
        for project in (project_of(number), ""):
            given = self.shares(group, project, day).items()
            if shares := {code: share for code, share in given if day <= (self.ends.get(code) or date.max)}:
                break
        rest = 100 - sum(shares.values())
        return shares | ({"d" if day >= self.fallbacks.get(group, date.max) else None: rest} if rest else {})

    def modelled(self):
        """Return the model's items by day, and the jobs and months with some part that has a price."""
        items, priced = defaultdict(list), set()
        for number, (start, length, name, cores, state) in self.jobs.items():
            for day, hours in Counter(
                (start + timedelta(hours=hour)).date() for hour in range(length)
            ).items():
                group, kind = JOINT if day >= self.aliases.get(name, date.max) else name, kind_of(number)
                failed = self.policy.get(latest(self.policy, day), 100)
                charged = {"COMPLETED": 100, "NODE_FAIL": 0, "FAILED": failed}[state] * (
                    number not in self.waived
                )
                rates = {
                    scope: price for (scope, first), price in sorted(self.prices.items()) if first <= day
                }
                weights = self.weights.get(latest(self.weights, day), {"core": 1})
                for code, share in self.payers(group, number, day).items():
                    found = model.prices(
                        rates, weights, kind, self.classes.get(code, "internal") if code else ""
                    )
                    part = Fraction(hours * charged * share, 100 * 100)
                    held = {"core": cores * part, "gpu": kind.gpus * part}
                    items[day] += model.items_of(number, group, code, kind, held, rates, weights, found)
                    priced |= {(number, day.month)} if found else set()
        for day, code, amount in self.entries:
            items[day].append(model.Item(None, "", code, "manual", Fraction(amount)))
        return items, priced


def agree(found, expected):
    return {
        key: (found[key], float(expected[key]))
        for key in {*found, *expected}
        if abs(found[key] - expected[key]) > CENTS
    } == {}


def check_nothing_is_free_without_a_price_of_0(items, priced):
    """The model gives a job a cost of 0 only by a price, a weight or a share of 0, or by a waiver."""
    costs, found = Counter(), Counter()
    for day, item in (
        (day, item) for day, own in items.items() for item in own if item.job and item.resource
    ):
        costs[item.job, day.month] += item.amount
    months = [(run.job_number, each) for run in models.Run.objects.all() for each in run_charges.months(run)]
    assert {(job, each.first_date.month) for job, each in months if each.cost is not None} == priced
    for job, each in months:
        found[job, each.first_date.month] += Fraction(each.cost or 0)
    assert agree(found, costs)


def check_what_is_drawn_is_credited(site, items):
    used, credited = model.draw(items, site.awards)
    charged, billed, credits = Counter(), Counter(), Counter()
    for day, item in (
        (day, item) for day, own in items.items() for item in own if item.centre and item.resource
    ):
        charged[day.month, item.centre] += item.amount * (day.month <= site.closed)
    for line in models.StatementLine.objects.filter(source__in=["compute", "manual"]).select_related(
        "statement"
    ):
        place = line.usage_month.month, line.statement.code
        if line.allocation_id:
            credits[line.allocation_id * line.prepaid, *place] -= Fraction(line.amount)
        else:
            billed[place] += Fraction(line.amount)
    assert agree(billed, charged) and any(charged.values())
    # Where one free allocation takes over from another, no line is issued, so they count together.
    prepaid, covered = {each.pk for each in site.awards if each.prepaid}, Counter()
    for (pk, month, centre), amount in credited.items():
        covered[pk * (pk in prepaid), month, centre] += amount * (bool(centre) and month <= site.closed)
    assert agree(credits, covered)
    drawn = {
        (each.pot.allocation.pk, each.pot.group.rstrip("+")): Fraction(each.used)
        for each in balances(on=date(2026, 6, 1))
    }
    assert agree(Counter(drawn), used)
    # What is still deferred is what the prepayments that go on have left.
    closed_until = date(2026, site.closed + 1, 1)
    going_on = [each for each in site.awards if each.prepaid and each.first < closed_until <= each.last]
    left = sum(each.amount - sum(n for key, n in credits.items() if key[0] == each.pk) for each in going_on)
    assert (
        left * 100
        == models.StatementLine.objects.filter(prepaid=True).aggregate(n=Sum("amount_minor", default=0))["n"]
    )


def check_a_groups_balances_are_those_of_the_site():
    compared = []
    for day, since in ((DAYS[12], DAYS[12]), (DAYS[-1], DAYS[-1]), (date(2026, 6, 1), date.min)):
        pots = [each for each in balances(on=day, since=since) if each.pot.group]
        for group in {each.pot.group for each in pots}:
            compared.append(own := [each for each in pots if each.pot.group == group])
            assert balances(on=day, since=since, groups=[group], present=Present()) == own
    assert compared


def check_the_batches_add_up(folder):
    posted, expected = Counter(), Counter()
    rows = [row for path in folder.glob("*.journal") for row in csv.DictReader(path.read_text().splitlines())]
    for row in sorted(rows, key=lambda row: row["statement"]):
        posted[row["account"]] += round(100 * (Fraction(row["debit"]) - Fraction(row["credit"])))
        # No ledger code ever gets back more than it was debited.
        assert "revenue" in row["account"] or posted[row["account"]] >= 0
    for statement in models.Statement.objects.prefetch_related("lines"):
        expected[statement.account] += statement.total_minor
        for part in statement.refunded_to:
            expected.update(
                {statement.account: part["amount_minor"], part["ledger_code"]: -part["amount_minor"]}
            )
        for line in statement.lines.all():
            expected["deferred revenue" if line.prepaid else "revenue"] -= line.amount_minor
    assert {key: n for key, n in posted.items() if n} == {key: n for key, n in expected.items() if n} != {}


@pytest.mark.full
@pytest.mark.django_db
@pytest.mark.parametrize("seed", by_turns(*range(6)))
def test_rules_of_all_kinds_bill_and_post_what_the_model_says(seed, file, settings, tmp_path):
    settings.TIME_ZONE = "UTC"
    site = WholeSite(chance := random.Random(seed), file, tmp_path)
    site.set_up()
    check_nothing_is_free_without_a_price_of_0(*site.modelled())
    steps = [
        site.load,
        site.set_rate,
        site.set_rate,
        site.set_funding,
        site.allocate,
        site.allocate,
        site.close,
        site.post,
    ] * 4
    steps += [site.waive, site.set_policy, site.set_weights, site.change_a_centre, site.change_a_centre] * 2
    steps += [site.set_fallback, site.enter, site.correct, site.decide] * 2
    steps += [site.drop_rate, site.drop_allocation, site.withdraw, site.reload, site.regroup, site.rename]
    for step in chance.sample(steps, len(steps)):
        step()
    site.decide(), correct(reason="At last", now=LATER, force=True), site.post()

    items, priced = site.modelled()
    check_nothing_is_free_without_a_price_of_0(items, priced)
    check_what_is_drawn_is_credited(site, items)
    check_a_groups_balances_are_those_of_the_site()
    check_the_batches_add_up(tmp_path)
    assert disagreements() == [] and preview(reason="", now=LATER).drafts == []
