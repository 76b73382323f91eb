"""Three tasks that a browser does on the example. The expected figures are summed here, from the runs."""

import re
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

from django.contrib.auth.models import Group, User
from playwright.sync_api import expect

from accounting.access.models import GroupLeader
from accounting.models import Budget, Run, StatementLine

ZONE = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 5, 20, 12, tzinfo=ZONE)
PHONE, LAPTOP = {"width": 390, "height": 800}, {"width": 1366, "height": 800}


def at(year, month):
    return datetime(year, month, 1, tzinfo=ZONE)


def core_seconds(run, first, end):
    """Return the run's usage between two times. No run of the example is ever suspended."""
    overlap = min(run.counted_until, end).timestamp() - max(run.started_at, first).timestamp()
    return run.cores * max(0, int(overlap))


def runs_in(first, end, **more):
    runs = Run.objects.filter(started_at__lt=end, counted_until__gte=first, **more)
    return runs.select_related("owner")


class Walker:
    def __init__(self, page, address):
        self.page, self.address = page, address

    def log_in(self, role, leads=None):
        user = User.objects.create_user(role.replace(" ", "-"), password="secret", is_staff=True)
        user.groups.add(Group.objects.get(name=role))
        if leads:
            GroupLeader.objects.create(user=user, group=leads)
        self.page.context.clear_cookies()
        self.page.goto(self.address)
        self.page.get_by_label("Username").fill(user.username)
        self.page.get_by_label("Password").fill("secret")
        self.page.get_by_role("button", name="Log in").click()
        self.reaches("Cluster accounting")

    def follow(self, name, within="#content"):
        self.page.locator(within).get_by_role("link", name=name, exact=True).first.click()

    def search(self, text):
        self.page.get_by_label("Find a job id").fill(text)
        self.page.keyboard.press("Enter")

    def reaches(self, heading):
        """Wait for the heading, and check that its page fits a phone."""
        found = self.page.locator("#content").get_by_role("heading", name=heading).first
        expect(found).to_be_visible()
        self.page.wait_for_load_state()
        self.page.set_viewport_size(PHONE)
        self.page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
        self.page.set_viewport_size(LAPTOP)

    def first_row(self, table):
        return self.page.locator(f"{table} tbody tr").first.locator("td")


def find_the_heaviest_group_and_its_most_wasteful_user(walker):
    first, end = at(2026, 1), at(2026, 4)
    used, idle = Counter(), Counter()
    for run in runs_in(first, end):
        used[run.owner.default_group] += core_seconds(run, first, end)
    ((group, seconds),) = used.most_common(1)
    for run in runs_in(first, end, ended_at__lt=end, owner__default_group=group, cpu_seconds__gt=0):
        if not run.gpus or (run.gpu_busy_seconds or 0) < run.gpus * run.elapsed / 2:
            idle[run.owner.user] += max(0, run.elapsed * run.cores - round(run.cpu_seconds))
    ((user, wasted),) = idle.most_common(1)

    walker.log_in("Read-only staff")
    walker.follow("Explorer")
    walker.reaches("Explorer")
    walker.follow("Last quarter")
    walker.reaches("2026-01-01 to 2026-03-31")
    expect(walker.first_row("#content table:first-of-type").nth(0)).to_have_text(group)
    expect(walker.first_row("#content table:first-of-type").nth(1)).to_have_text(f"{seconds / 3600:,.1f}")
    walker.search(group)
    walker.reaches(f"Group {group}")
    walker.follow("See its waste")
    walker.reaches("Waste")
    walker.follow("Last quarter")
    walker.reaches("2026-01-01 to 2026-03-31")
    row = walker.page.locator("#users tbody tr", has_text=f"({user})")
    expect(row.locator("td").nth(2)).to_have_text(f"{wasted / 3600:,.1f}")


def explain_a_statement_line_down_to_a_job(walker):
    first, end = at(2026, 3), at(2026, 4)
    line = StatementLine.objects.get(
        kind="usage", usage_month=first.date(), group="physics", cluster_name="synthetic-mpi"
    )
    runs = runs_in(first, end, cluster=line.cluster, owner__default_group="physics")
    # Physics has one payer, at a list price of 0.015 a core-hour, and node failures are free.
    costs = {
        run: core_seconds(run, first, end) / 3600 * 0.015
        for run in runs.exclude(outcome="node_failure").order_by("pk")
    }
    run = next(run for run, cost in costs.items() if cost)
    number = f"{line.statement.number}/{line.position}"

    walker.log_in("Finance")
    walker.follow("Statements")
    walker.reaches("Statements")
    walker.follow(line.statement.number)
    walker.reaches(f"Statement {line.statement.number}")
    walker.follow(number)
    walker.reaches(f"line {line.position}")
    expect(walker.page.locator(".facts strong")).to_contain_text(f"{sum(costs.values()):,.2f}")
    walker.follow(run.job_id, within="#runs")
    walker.reaches(f"{run.job_id} on synthetic-mpi")
    billed = walker.page.locator("#statement-lines-that-billed-it tr", has_text=number)
    expect(billed.locator(".is-part")).to_have_text(f"{costs[run]:,.4f}")
    expect(walker.page.locator("#story")).to_contain_text(f"line {run.line:,} of synthetic-mpi-sacct.txt")


def check_a_budget_as_a_leader(walker):
    budget, *others = Budget.objects.order_by("pk")
    first = at(budget.first_date.year, budget.first_date.month)
    runs = runs_in(first, NOW, owner__default_group=budget.group)
    spent = f"{sum(core_seconds(run, first, NOW) for run in runs) / 3600:,.2f}"

    walker.log_in("Group leader", leads=budget.group)
    expect(walker.page.locator("#budgets-at-risk .is-spent")).to_contain_text(spent)
    expect(walker.page.locator("body")).not_to_contain_text(re.compile("|".join(b.group for b in others)))
    walker.follow(budget.group, within="#budgets-at-risk")
    walker.reaches("Change budget")
    expect(walker.page.locator(".field-spent")).to_contain_text(f"{spent} core-hours")
    expect(walker.page.locator(".field-outlook")).to_contain_text("runs out on")
    walker.search(others[0].group)
    walker.reaches("Search")
    expect(walker.page.locator("#content")).to_contain_text("Nothing was found")
