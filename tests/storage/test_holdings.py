"""How pictures hold, replace each other and add up."""

from collections import Counter
from datetime import date, timedelta

import pytest

from accounting.common.periods import Period
from accounting.models import Filesystem, GroupAlias, Picture
from accounting.storage import holdings, sizes
from accounting.usage.groups.grouping import Grouping
from accounting.usage.groups.holders import daily_by_group
from tests.storage.support import TB, TIB, picture

pytestmark = pytest.mark.django_db


def held(day, *, turn=None):
    """Return each group's TB on a day, or None if nothing covers it. A longer span must agree."""
    on, found, system = date.fromisoformat(day), holdings.Holdings(turn), Filesystem.objects.get()
    rows, results = found.counted(system), []
    for first in (on, date(2025, 12, 1)):
        own = found.held(system, Period(first, on + timedelta(1 if first == on else 50)))
        names = holdings.owners(system, rows)
        daily = daily_by_group(own, names, grouping=Grouping.load(), filesystem=system.name, rows=rows)
        sums = Counter()
        for row in daily.to_dicts():
            if row["day"] == (on - date(1970, 1, 1)).days:
                sums[row["group"]] += row["used"] / TB
        results.append(dict(sums) if on in own.covered else None)
    assert results[0] == results[1]
    return results[0]


@pytest.mark.both
def test_a_figure_holds_until_the_next_for_at_most_35_days():
    picture("2026-01-01", geo=1, bio=2), picture("2026-01-11", geo=3)
    assert held("2025-12-31") is None
    assert held("2026-01-10") == {"geo": 1, "bio": 2}
    assert held("2026-01-11") == held("2026-02-14") == {"geo": 3}
    assert held("2026-02-15") is None


def test_files_of_one_day_add_up_and_the_later_figure_replaces_its_own_part():
    picture("2026-01-01T09:00", geo={"used": 5 * TB, "part": "a"})
    picture("2026-01-01T08:00", geo={"used": TB, "part": "a"}, bio=2)
    picture("2026-01-01T08:00", geo={"used": 3 * TB, "part": "b"})
    assert held("2026-01-02") == {"geo": 8, "bio": 2}


def test_a_partial_picture_says_nothing_of_the_others():
    picture("2026-01-01", geo=1, bio=2), picture("2026-01-20", geo=4, whole=False)
    assert held("2026-01-20") == {"geo": 4, "bio": 2}
    assert held("2026-02-05") == {"geo": 4}


def test_each_mount_point_has_pictures_of_its_own():
    picture("2026-01-01", geo=1, mountpoint="/a"), picture("2026-01-05", geo=2, mountpoint="/b")
    assert held("2026-01-05") == {"geo": 3}


def test_whoever_a_bad_line_may_hide_keeps_their_figure_until_the_file_is_mended():
    picture("2026-01-01", geo=1, bio=2, gone=7, art=3)
    picture("2026-01-02", geo=4, damaged=True), picture("2026-01-02", art=5)
    assert held("2026-01-02") == {"geo": 4, "bio": 2, "gone": 7, "art": 5}
    picture("2026-01-02", geo=4, bio=6)
    assert held("2026-01-02") == {"geo": 4, "bio": 6, "art": 5}


def test_only_one_kind_of_rows_counts():
    picture("2026-01-01", ada=9, rows="users"), picture("2026-01-01", lab=8, **{"1009": 2}, rows="projects")
    assert held("2026-01-01") == {"lab": 8, "(none)": 2}
    GroupAlias.objects.create(name="1009", group="lab", filesystem="scratch", first_date=date(2026, 1, 3))
    GroupAlias.objects.create(name="lab", group="other", filesystem="home")
    assert held("2026-01-03") == {"lab": 10}
    picture("2026-01-01", geo=7)
    assert held("2026-01-01") == {"geo": 7}
    Filesystem.objects.update(counts="users")
    assert held("2026-01-01") == {"(none)": 9}


def test_a_retired_file_system_holds_nothing():
    picture("2026-01-01", geo=1)
    Filesystem.objects.update(retired_on=date(2026, 1, 10))
    assert (held("2026-01-09"), held("2026-01-10")) == ({"geo": 1}, None)


def test_a_turn_gives_the_pictures_as_they_stood():
    picture("2026-01-01", geo=1)
    wrong = picture("2026-01-01", geo=2)
    Picture.objects.filter(pk=wrong.pk).update(withdrawn_turn=3)
    assert [held("2026-01-01", turn=turn) for turn in (0, 1, 2, 3, None)] == [
        None,
        *({"geo": size} for size in (1, 2, 1, 1)),
    ]


@pytest.mark.parametrize(
    ("text", "size"),
    [("20 TB", 20 * TB), ("1 TiB", TIB), ("500 GB", TB // 2), ("1.5 TiB", 3 * 2**39), ("0 B", 0)],
)
def test_sizes_are_read_and_spelt_exactly(text, size):
    assert (sizes.parse(text), sizes.parse(text.replace(" ", "").lower()), sizes.spelt(size)) == (
        size,
        size,
        text,
    )


@pytest.mark.parametrize("text", ["2T", "2", "-1TB", "1,5TB", "2 XB", "2EB"])
def test_a_size_that_is_ambiguous_or_none_is_refused(text):
    with pytest.raises(ValueError, match=text):
        sizes.parse(text)
