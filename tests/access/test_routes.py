from decimal import Decimal
from io import StringIO
from urllib.parse import urlencode

import pytest
from django.contrib.auth.models import Permission, User
from django.core.management import call_command
from django.db import transaction
from django.test import Client
from django.utils import timezone

from accounting.billing.closing.correcting import correct
from accounting.models import Budget, CostCentre, ManualEntry, Run, RunVersion, StatementLine
from tests.access import world as data
from tests.access.reading import names_stay_text, text_of
from tests.access.routes import ACTING, NAMED, address, routes, rows_of, rule_of, walk
from tests.access.world import OTHER, OWN, name
from tests.billing.support import close
from tests.imports.support import load, sacct
from tests.support.queries import statements

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("world", "menu_once")]

EVERY_PERMISSION = "L with every permission"
BY_GROUP = ("run", "budget", "allocation", "statementline", "groupdraft", "grouprequest")


def attempt(client, method, path):
    """Return the response and whether it wrote anything, and undo what it wrote."""
    with transaction.atomic(), statements() as sent:
        response = client.generic(method, path, "post=yes", "application/x-www-form-urlencoded")
        wrote = any(sql.startswith(("INSERT", "UPDATE", "DELETE")) for sql in sent)
        transaction.set_rollback(True)
    return response, wrote


def methods(path):
    return ["POST", "PUT", "PATCH", "DELETE"] if path.startswith("/api/") else ["POST"]


def paths_to_read(who, rule, paths):
    """Leave the variants of a page that a staff role may read to the superuser, who sees the same."""
    return paths[:1] if who in ("O", "F", "R") and who in rule.readers else paths


def methods_to_try(who, rule, path):
    """Leave the methods with which nobody may write to the two users who have the most permissions."""
    if who in ("S", EVERY_PERMISSION):
        return methods(path)
    if rule.writers:
        return rule.methods
    return () if who.replace("H", "L") in rule.readers else ("POST",)


def test_every_route_is_classified_and_needs_a_login(client):
    assert NAMED.keys() <= dict(routes()).keys()
    for route, _, _, (path, *_) in walk(User.objects.get()):
        for method in (
            ["GET", *methods(path)] if route not in ("login", "health") and "openid" not in route else ()
        ):
            response = client.generic(method, path)
            if path.startswith("/api/"):
                assert response.status_code == 401, path
            else:
                assert response.url.startswith("/admin/" if route == "logout" else "/admin/login/"), path


@pytest.mark.parametrize("who", [*"FLHUNORS", EVERY_PERMISSION])
@pytest.mark.full
def test_each_role_on_each_route(client, log_in, who):
    letter, faults = who[0], []
    user, letter = log_in(letter), letter.replace("H", "L")
    if len(who) > 1:
        user.user_permissions.set(Permission.objects.exclude(codename="see_all_groups"))
    for route, rule, row, paths in walk(user):
        if who == "H" and ACTING.fullmatch(route):
            assert not any(attempt(client, method, paths[0])[1] for method in rule.methods), route
            continue
        # A head has a leader's role, which refuses the rest.
        if who == "H" and letter not in rule.readers:
            continue
        # Where there is no such row, the admin says so before it looks at permissions.
        missing = {302, 404} if rule.model and row is None else set()
        refused = {403, *missing} | ({404} if route == "app_list" else set())
        # For someone who sees no group, no group's row exists.
        refused |= {404} if letter in "UN" and rule.model in BY_GROUP else set()
        for path in paths_to_read(who, rule, paths):
            response = client.get(path, follow=route == "index")
            text = text_of(response)
            if response.status_code not in (
                (missing or {rule.status}) if letter in rule.readers else refused
            ):
                faults.append(f"GET {path}: {response.status_code}")
            if letter in "LU" and OTHER in text + str(response.headers):
                faults.append(f"{path} shows the other group")
            if not names_stay_text(response, text):
                faults.append(f"{path} lets a name act as markup or a formula")
        for method in methods_to_try(who, rule, paths[0]) if route != "logout" else ():
            response, wrote = attempt(client, method, paths[0])
            if letter in rule.writers and method in rule.methods:
                fine = response.status_code in {200, 204, 302, 400, 409, 415, *missing}
            else:
                fine = not wrote and (letter in rule.readers or response.status_code in {405, *refused})
            if not fine or (letter == "L" and OTHER in text_of(response)):
                faults.append(f"{method} {paths[0]}: {response.status_code}")
    assert not faults, "\n".join(faults)


@pytest.mark.full
def test_a_token_for_own_figures_opens_nothing_else_even_for_a_superuser(client, log_in):
    user, own = log_in("U"), {"own-usage", "own-runs", "own-balance", "own-script"}
    paths = {route: each[0] for route, _, _, each in walk(user)}
    plain = {route: client.get(paths[route]).text for route in own}
    User.objects.filter(pk=user.pk).update(is_superuser=True)
    call_command("createtoken", user.username, "--own-only", stdout=(printed := StringIO()))
    program = Client(headers={"Authorization": f"Token {printed.getvalue().strip()}"})

    assert OWN in plain["own-balance"] and OTHER not in str(plain)
    for route, path in paths.items():
        if route in own:
            assert (program.get(path).text, program.post(path).status_code) == (plain[route], 405)
        elif path.startswith("/api/"):
            assert {program.generic(each, path).status_code for each in ("GET", *methods(path))} == {403}, (
                path
            )
        elif path.startswith("/admin/") and route != "login":
            assert program.get(path).url.startswith("/admin/" if route == "logout" else "/admin/login/"), path


def test_to_a_leader_the_other_groups_rows_do_not_exist(client, log_in):
    log_in("L")
    hidden = {
        "run": Run.objects.exclude(owner__user=name(OWN, "user")),
        "budget": Budget.objects.exclude(group=name(OWN, "group")),
        "allocation": rows_of("allocation").exclude(group=name(OWN, "group")),
        "statementline": StatementLine.objects.exclude(group=name(OWN, "group")),
        "groupdraft": rows_of("groupdraft").exclude(group=name(OWN, "group")),
        "grouprequest": rows_of("grouprequest").exclude(group=name(OWN, "group")),
        "apitoken": rows_of("apitoken").filter(name__startswith=OTHER),
        "scheduledreport": rows_of("scheduledreport").filter(name__startswith=OTHER),
    }
    assert all(hidden.values())
    for route, pattern in routes():
        rule = rule_of(route)
        for row in hidden.get(rule.model, ()) if "L" in rule.readers else ():
            path = address(pattern, row)
            reading = ("GET",) if rule.status != 405 else ()
            for method in (*reading, *(rule.methods if "L" in rule.writers else ())):
                response, wrote = attempt(client, method, path)
                # Among a user's own tokens and reports, the admin goes to its first page instead.
                assert response.status_code == (302 if rule.model in OWNED else 404), path
                assert not wrote, path


def test_no_kind_of_line_shows_a_leader_the_other_group(client, log_in):
    log_in("L")
    lines = StatementLine.objects.filter(group=name(OWN, "group")).exclude(source="compute")
    assert {"storage", "fee", "service"} <= {line.source for line in lines}
    patterns = [pattern for route, pattern in routes() if rule_of(route).model == "statementline"]
    for line in lines:
        for path in (address(pattern, line) for pattern in patterns):
            text = text_of(response := client.get(path))
            assert OTHER not in text and names_stay_text(response, text), path


OWNED = ("apitoken", "scheduledreport")


@pytest.mark.full
def test_asking_for_the_other_group_is_like_asking_for_nobody(client, log_in):
    user, nobody = log_in("L"), "zzabsent"
    probes = [
        *(("q", kind) for kind in ("group", "user", "cc")),
        *((kind, kind) for kind in ("group", "user", "queue")),
        *(("cost_centre", "cc"), ("owner__user", "user"), ("cost_centre__code", "cc")),
        *(("statement__code", "cc"), ("name", "group"), ("filesystem", "vault")),
    ]
    unnamed = [each for each in probes if each[0] != "name"]
    for route, rule, _, paths in walk(user):
        if "L" not in rule.readers or rule.model or not (rule.queries[1:] or route in SEARCHED):
            continue
        # A group's page is slow and takes only its name, so it gets all else at once.
        for asked in [[("name", "group")], unnamed] if route == "group" else ([each] for each in probes):
            real, unreal = (
                client.get(f"{paths[0]}&{urlencode([(each, name(side, kind)) for each, kind in asked])}")
                for side in (OTHER, nobody)
            )
            assert real.status_code == unreal.status_code, (route, asked)
            # The two names are equally long, and so is all else that varies, such as the CSRF token.
            shown, baseline = text_of(real), text_of(unreal)
            assert shown.count(OTHER) == baseline.count(nobody), (route, asked)
            assert len(shown) == len(baseline), (route, asked)


SEARCHED = {
    *(f"accounting_{model}_changelist" for model in ("run", "budget", "statementline")),
    *(f"{model}-list" for model in ("run", "budget", "allocation", "statementline")),
    *("accounting_grouprequest_changelist", "grouprequest-list"),
    *("charges", "group"),
}


def test_a_leaders_totals_are_their_own(client, log_in):
    user = log_in("L")
    assert RunVersion.objects.filter(owner__user=name(OTHER, "user"), run__owner__user=name(OWN, "user"))

    usage = client.get("/api/v1/usage/?period=2026-03&by=cluster").json()
    assert [total["core_seconds"] for total in usage["totals"]] == [2 * 10 * 3600]
    assert client.get("/admin/accounting/run/").context["cl"].result_count == 2
    assert client.get("/admin/accounting/budget/").context["cl"].full_result_count == 1
    found = [client.get(f"/admin/search/?q={job}").status_code for job in (2, 11)]
    assert found == [302, 200]
    lines = client.get("/api/v1/statement-lines/?period=2026-03").json()["results"]
    assert {line["group"] for line in lines} == {name(OWN, "group")}
    (line,) = (line for line in lines if (line["source"], line["kind"]) == ("compute", "usage"))
    (run,) = client.get(f"/api/v1/statement-lines/{line['id']}/runs/").json()["results"]
    assert (line["amount"], run["job_id"], run["amount"]) == ("20.00", "1", "20.00")
    lately = f"{Run.objects.get(job_id='2').started_at:%Y-%m}"
    charges = client.get(f"/api/v1/charges/?period={lately}").json()
    # The free tier's one unit pays for a core-hour.
    amounts = [(line["source"], Decimal(line["amount"])) for line in charges["results"]]
    assert sum(amount for source, amount in amounts if source == "compute") == 19
    assert {line["group"] for line in charges["results"]} == {name(OWN, "group")}
    assert (Decimal(charges["total"]), charges["proof"]) == (sum(amount for _, amount in amounts), None)
    (stored,) = client.get("/api/v1/storage/?period=2026-03").json()["totals"]
    assert stored["peak_bytes"] == 2 * 2 * 10**12

    user.led_groups.all().delete()
    assert client.get("/api/v1/usage/").json()["rows"] == []
    assert client.get("/api/v1/runs/").json()["results"] == []


@pytest.mark.full
def test_pages_keep_their_number_of_queries_as_data_grows(file):
    users, clients = {letter: data.person(letter) for letter in "SL"}, {letter: Client() for letter in "SL"}
    for letter, user in users.items():
        clients[letter].force_login(user)
    pages = {
        (letter, paths[0]): route
        for letter, user in users.items()
        for route, rule, _, paths in walk(user)
        if letter in rule.readers
        and not route.endswith(("_add", "_delete", "history", "api-schema"))
        # These price each closed month, or each closing that billed the run.
        and not route.endswith(("withdraw", "withdrawal", "run_change", "correct", "waive", "bill"))
        and route != "accounting_grouprequest_change"
    }

    def count(letter, path):
        with statements() as sent:
            clients[letter].get(path)
        return len(sent)

    # The next batch then has a statement to read, before as after.
    ManualEntry.objects.create(
        cost_centre=CostCentre.objects.first(), entry_date=data.MARCH, amount=1, reason="Late"
    )
    correct(reason="Late", now=timezone.now(), force=True)
    # The first call after an import fills the cache, which only pages with figures use.
    for page, route in pages.items():
        if route in NAMED or "budget" in route or "allocation" in route:
            count(*page)
    before = {page: count(*page) for page in pages}
    for n in range(1, 4):
        rows = [*data.jobs(OWN, 100 * n, User=f"user{n}"), *data.jobs(OTHER, 100 * n + 50, variant=str(n))]
        load(file(sacct(*rows)), "--cluster", "orion")
        data.add_group(OTHER, str(n)), data.load_queue(file, n)
        for user in users.values():
            data.add_own_things(user)
        Budget.objects.create(
            group=name(OWN, "group"), first_date=data.MARCH, last_date="2030-01-01", limit=n
        )
    close("2026-04", force=True)
    assert CostCentre.objects.count() == 5

    suspects = {page: was for page, was in before.items() if count(*page) > was}
    assert {page: (was, now) for page, was in suspects.items() if (now := count(*page)) > was} == {}
