"""Short files that are loaded together leave what they would have left one by one."""

import json
import random
from contextlib import contextmanager

import pytest
from django.apps import apps
from django.db import OperationalError, transaction

from accounting.billing.reconciling import disagreements
from accounting.imports import sightings
from accounting.imports.together import folders
from accounting.imports.withdrawing import withdraw
from accounting.models import Import, Owner, RecordVersion, RejectedLine, Run, Waiver
from scheduler.models import Cluster, SlurmJob, SlurmStep
from tests.billing.issued import must
from tests.billing.support import close, fund, job, rate
from tests.imports import daily_dumps
from tests.imports.support import load, sacct, total

pytestmark = pytest.mark.django_db
TABLES = """Import RejectedLine RecordVersion Sighting SharedRun Owner Run RunVersion Waiver SlurmJob
    SlurmStep GEJob DailyUsage MonthlyUsage MonthlyShape MonthlyWait MonthlyNode IdleRun"""
IMPORTS = (
    "import_id imported_by_id superseded_by_id seen_by_id found_by_id mended_by_id continues_id part_of_id"
)
RECORDS = "run_id twin_id record_id first_id last_id"
# These differ between any two loads.
PASSING = ("created_at", "finished_at", "withdrawn_at", "withdrawal_summary", "next_id", "error")


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def stored():
    """Return each table's rows. Ids may have gaps, so their places or what they name stand for them."""
    ids = {*RecordVersion.objects.values_list("record_id", flat=True)}
    ids.update(*(model.objects.values_list("pk", flat=True) for model in (SlurmJob, SlurmStep, Run)))
    records = {pk: place for place, pk in enumerate(sorted(ids))}
    imports = {pk: place for place, pk in enumerate(sorted(Import.objects.values_list("pk", flat=True)))}
    clusters = dict(Cluster.objects.values_list("pk", "name"))
    owners = {
        row.pop("id"): row | {"cluster_id": clusters[row["cluster_id"]]} for row in Owner.objects.values()
    }
    names = dict.fromkeys(IMPORTS.split(), imports) | dict.fromkeys(RECORDS.split(), records)
    names |= {"owner_id": owners, "cluster_id": clusters}

    def plain(row, own_ids):
        row = {name: names[name].get(value) if name in names else value for name, value in row.items()}
        if row.get("file_name", "").startswith("Withdrawal of import "):
            row["file_name"] = imports[int(row["file_name"].split()[-1])]
        if "record" in row:
            row["record"] = plain(json.loads(row["record"]), records)
        if "packed" in row:
            row["packed"] = [plain(each, records) for each in sightings.unpack(row["packed"]).to_dicts()]
        return dict(sorted((row | {"id": own_ids.get(row.get("id"))} | dict.fromkeys(PASSING)).items()))

    found = {}
    for model in apps.get_models():
        if model.__name__ in TABLES.split():
            own_ids = {Import: imports, Run: records, SlurmJob: records, SlurmStep: records}.get(model, {})
            found[model.__name__] = sorted((plain(row, own_ids) for row in model.objects.values()), key=repr)
    return found


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        assert found[name] == expected[name], name


@pytest.fixture
def together(monkeypatch):
    """Collect the names of the files that were loaded together."""
    names, original = [], folders.import_together

    def spy(reading, files):
        entries = original(reading, files)
        names.extend(entry.file_name for entry in entries)
        return entries

    monkeypatch.setattr(folders, "import_together", spy)
    return names


def outcomes(paths, options, *, at_once, withdrawn=()):
    """Return the tables after a load, and after withdrawing any one of some files' imports."""
    with undone():
        results = [load(*paths, *options)] if at_once else [load(path, *options) for path in paths]
        told = [{**each, "id": 0} for result in results for each in result.counts["imports"]]
        told += [name for result in results for name in result.counts["refused"]]
        found = [stored() | {"told": told}]
        for entry in Import.objects.filter(file_name__in=map(str, withdrawn), status="finished").order_by(
            "pk"
        ):
            with undone():
                counts = withdraw(entry=entry).runs
                found.append(stored() | {"counts": counts})
        assert disagreements() == []
        return found


def compare(paths, *options, withdrawn=()):
    expected, found = (outcomes(paths, options, at_once=each, withdrawn=withdrawn) for each in (False, True))
    for one, other in zip(found, expected, strict=True):
        assert_same(one, other)


def random_site(file, seed, *, days, mishaps, withdrawals):
    chance, contents = random.Random(seed), []
    jobs = daily_dumps.attempts(chance, days)
    order, bad_days = list(range(days)), chance.sample(range(2, days), mishaps)
    if chance.random() < 0.3:
        chance.shuffle(order)
    for day in order:
        rows = daily_dumps.rows_of_day(chance, jobs, day) or [job(99, "2026-03-01T00:00", 1)]
        if day in bad_days:
            contents.append(chance.choice(list(daily_dumps.mishaps(chance, rows).values())))
        contents.append(chance.choice(list(daily_dumps.variants(chance, rows, contents).values())))
    first, *paths = map(file, contents)
    load(first, "--cluster", "orion")
    if seed % 2:
        rate(1), *(fund(group, {"c": 100}) for group in ("geo", "bio", "moved"))
        close("2026-03", force=True)
        must("forgetperson", chance.choice(sorted(Owner.objects.values_list("user", flat=True))))
    options = chance.choice([(), (), ("--cluster", "orion"), ("--strict",)])
    compare(paths, *options, withdrawn=chance.sample(paths, min(withdrawals, len(paths))))


@pytest.mark.parametrize(
    ("seed", "days", "mishaps", "withdrawals"),
    [
        pytest.param(1, 6, 0, 1, marks=[pytest.mark.both, pytest.mark.full]),
        pytest.param(2, 10, 1, 10, marks=pytest.mark.full),
    ],
)
def test_every_table_is_as_after_single_loads_also_with_a_file_withdrawn(
    file, together, seed, days, mishaps, withdrawals
):
    random_site(file, seed, days=days, mishaps=mishaps, withdrawals=withdrawals)
    assert len(together) >= 4


def days(file, *rows, **options):
    """Return a file for each row, after one that lets them be loaded together."""
    return [file(sacct(row, **options)) for row in (job(100, "2026-02-01T00:00", 1), *rows)]


FIRST, SECOND, THIRD = (job(number, f"2026-03-0{number}T00:00:07", number) for number in (1, 2, 3))


@pytest.mark.full
def test_a_file_in_the_wrong_zone_is_refused_though_others_repeat_stored_jobs(file, together, monkeypatch):
    monkeypatch.setattr(folders, "_MOST_ALONE", 3)
    shifted = job(1, "2026-03-01T01:00:07", 1)
    paths = days(file, FIRST, SECOND, THIRD, SECOND | {"Account": "bio"}, shifted, THIRD | {"NCPUS": 2})
    assert load(*paths).counts["refused"] == [str(paths[5])]
    assert total() == (1 + 1 + 2 + 3 * 2) * 3600
    assert together == list(map(str, paths[1:4]))


@pytest.mark.full
def test_a_file_with_another_clusters_run_is_refused_though_a_later_one_moves_it(file):
    load(file(sacct(FIRST)), "--cluster", "vega")
    paths = days(file, FIRST, SECOND, FIRST | {"NCPUS": 2})
    assert load(*paths).counts["refused"] == [str(paths[1])]


@pytest.mark.full
def test_a_bad_line_is_mended_by_the_first_file_that_brings_its_run(file):
    load(file(sacct(FIRST | {"NCPUS": "many"})))
    paths = days(file, SECOND, FIRST, FIRST | {"NCPUS": 2})
    load(*paths)
    assert RejectedLine.objects.get().mended_by.file_name == str(paths[2])


@pytest.mark.full
def test_a_waiver_follows_its_run_into_a_folder(file):
    load(file(sacct(FIRST)))
    Waiver.objects.create(run=Run.objects.get(), reason="A fault")
    withdraw(entry=Import.objects.get())
    load(*days(file, SECOND, FIRST, THIRD))
    assert Waiver.objects.get().run.job_id == "1"


@pytest.mark.full
def test_days_with_no_jobs_are_logged_among_the_others(file, together):
    load(file(sacct(FIRST)), "--cluster", "orion")
    compare(
        [file(text) for text in (sacct(FIRST), sacct(), sacct(), sacct(without=["User"]))],
        "--cluster",
        "orion",
    )
    assert len(together) == 3


@pytest.mark.full
def test_files_keep_their_order_where_only_a_stored_job_or_a_submit_time_links_their_ids(file, together):
    def printed(row):
        return sacct(FIRST | {"JobID": "5_1"} | row, SECOND | {"JobID": "20_1"} | row, without=["JobIDRaw"])

    load(file(sacct(FIRST | {"JobID": "5_1", "JobIDRaw": 9})))
    step = FIRST | {"JobIDRaw": "9.batch", "User": "", "TotalCPU": "00:10:00"}
    raw = sacct(step, SECOND | {"JobIDRaw": 30, "Account": "chem"}, without=["JobID"])
    compare([file(text) for text in (sacct(THIRD), printed({}), printed({"Account": "bio"}), raw)])
    assert len(together) == 3


@pytest.mark.full
def test_a_dry_run_counts_each_file_by_itself(file):
    result = load(*days(file, FIRST, FIRST, FIRST), "--dry-run")
    assert result.counts["new"] == 4
    assert not Import.objects.exists()


@pytest.mark.full
def test_a_stopped_load_stores_none_of_the_files_and_shows_until_it_is_repeated(file, together, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    paths = days(file, FIRST, SECOND, THIRD)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("accounting.imports.together.rounds.attachments.reattach", stop)
        load(*paths)
    log = Import.objects.order_by("pk").values_list("status", "new", "unchanged")
    assert list(log.all()) == [("finished", 1, 0), ("interrupted", 0, 0)]
    assert total() == 3600
    load(*paths)
    assert list(log.all())[1:] == [("repeated", 0, 0), ("finished", 0, 1), *[("finished", 1, 0)] * 3]
    assert total() == 7 * 3600
    assert len(together) == 3


@pytest.mark.full
def test_after_a_failure_of_the_database_each_file_is_tried_alone(file, monkeypatch):
    def fail(*_, **__):
        raise OperationalError("Deadlock found")

    monkeypatch.setattr("accounting.imports.together.rounds.attachments.reattach", fail)
    assert load(*days(file, FIRST, SECOND, THIRD)).status == 0
    assert total() == 7 * 3600
    assert not Import.objects.filter(status__in=Import.UNFINISHED)
