"""Results are worked out once, and never outlive their inputs or the code that made them."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest

from accounting.common import contents, memo
from accounting.common.periods import Period
from accounting.models import CostCentre, Rate
from accounting.usage.models import UsageStamp
from accounting.usage.sums import stamps

JANUARY, FEBRUARY, MARCH = (date(2026, month, 1) for month in (1, 2, 3))


@pytest.fixture(autouse=True)
def folder(settings, tmp_path):
    results = settings.CACHES["results"] | {"LOCATION": tmp_path / "cache"}
    settings.CACHES = settings.CACHES | {"results": results}
    return results["LOCATION"]


def squares(numbers, calls):
    def work_out(missing):
        calls.append(missing)
        time.sleep(0.02)
        return {number: number**2 for number in missing}

    return memo.remember({number: ("square", number) for number in numbers}, work_out, keep_if=lambda: True)


def test_only_missing_results_are_worked_out_and_in_one_call():
    calls = []
    assert squares([0, 2], calls) == {0: 0, 2: 4}
    assert list(squares([3, 2, 1, 0], calls).items()) == [(3, 9), (2, 4), (1, 1), (0, 0)]
    assert squares([1, 3], calls) == {1: 1, 3: 9}
    assert calls == [[0, 2], [3, 1]]


def test_one_of_several_threads_works_a_result_out():
    calls = []
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: squares([5], calls), range(4))) == [{5: 25}] * 4
    assert calls == [[5]]


def test_a_folder_that_cannot_be_written_only_costs_time(folder):
    folder.write_text("A file is in the way.")
    calls = []
    assert squares([3], calls) == squares([3], calls) == {3: 9}
    memo.forget_all()
    assert calls == [[3], [3]]


def test_a_full_folder_drops_what_was_read_longest_ago(settings, folder):
    settings.CACHES = settings.CACHES | {
        "results": settings.CACHES["results"] | {"OPTIONS": {"MAX_ENTRIES": 6}}
    }
    calls = []
    squares(range(6), calls)
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    squares([0, 1, 3, 5], calls), squares([6], calls), squares([0, 1, 3, 5, 6], calls)
    assert calls == [[0, 1, 2, 3, 4, 5], [6]]
    assert [path.suffix for path in folder.iterdir()] == [".djcache"] * 5


@pytest.mark.both
@pytest.mark.django_db
def test_the_mark_of_a_table_follows_each_value_however_it_is_written():
    rows, marks = CostCentre.objects.all(), [contents.mark([CostCentre, Rate])]
    CostCentre.objects.bulk_create([CostCentre(code="A")])
    for change in (
        {},
        {"name": "x"},
        {"name": "X"},
        {"name": "X "},
        {"name": "", "department": "X "},
        {"last_date": JANUARY},
        {"last_date": FEBRUARY},
    ):
        rows.update(**change)
        marks.append(contents.mark([CostCentre, Rate]))
    assert len(set(marks)) == len(marks) and contents.mark([CostCentre, Rate]) == marks[-1]


@pytest.mark.django_db
def test_a_month_is_read_again_once_it_changes_or_if_an_import_ended_meanwhile():
    for month in (JANUARY, FEBRUARY, MARCH):
        UsageStamp.objects.create(date=month, writer=1, mark="a")
    calls = []

    def ask(meanwhile=""):
        def read(months):
            calls.append(months)
            if meanwhile:
                UsageStamp.objects.filter(date=MARCH).update(mark=meanwhile)
            return {month: month.month for month in months}

        return stamps.remembered_by_month("number", [Period(date(2026, 1, 20), MARCH)], read)

    assert ask(meanwhile="b") == ask() == ask() == {JANUARY: 1, FEBRUARY: 2}
    UsageStamp.objects.filter(date=FEBRUARY).update(mark="c")
    ask()
    assert calls == [[JANUARY, FEBRUARY], [JANUARY, FEBRUARY], [FEBRUARY]]


ASK = """
import sys
from django.conf import settings
backend = "django.core.cache.backends.filebased.FileBasedCache"
settings.configure(CACHES={"results": {"BACKEND": backend, "LOCATION": "cache"}})
from accounting.common import memo
from accounting.price import PRICE
exec(sys.argv[1])
print(memo.remember({0: "price"}, lambda _: print("new") or {0: PRICE}, keep_if=lambda: True)[0])
"""


@pytest.mark.full
def test_a_result_of_other_code_is_never_read(tmp_path):
    (tmp_path / "accounting/common").mkdir(parents=True)
    (tmp_path / "accounting/__init__.py").touch()
    shutil.copy(Path(memo.__file__), tmp_path / "accounting/common")
    (tmp_path / "accounting/price.py").write_text("PRICE = 1")

    def ask(once_started="pass"):
        command = [sys.executable, "-B", "-c", ASK, once_started]
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}, "text": True}
        return subprocess.check_output(command, **options).split()

    # The checkout is updated under a running server, with no new version number.
    assert ask("open('accounting/price.py', 'w').write('PRICE = 2')") == ["new", "1"]
    assert ask() == ["new", "2"]
    assert ask() == ["2"]
