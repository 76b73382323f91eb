from datetime import date

import pytest

from accounting.common.periods import Interval, Period, parse_date


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("2026", "2026-01-01", "2026-12-31"),
        ("2026-Q1", "2026-01-01", "2026-03-31"),
        (" 2026-q4 ", "2026-10-01", "2026-12-31"),
        ("2024-02", "2024-02-01", "2024-02-29"),
        ("2026-3", "2026-03-01", "2026-03-31"),
    ],
)
def test_a_period_is_read(text, first, last):
    period = Period.parse(text)
    assert (str(period.first_date), str(period.last_date)) == (first, last)


@pytest.mark.parametrize("text", ["", "26", "2026-13", "2026-00", "2026-Q5", "2026-03-01", "0000", "9999"])
def test_a_malformed_period_is_refused(text):
    with pytest.raises(ValueError, match=r"period|year"):
        Period.parse(text)


@pytest.mark.parametrize("text", ["03/04/2026", "2026-02-30", "2026-03", "9999-12-31"])
def test_an_ambiguous_or_impossible_date_is_refused(text):
    with pytest.raises(ValueError, match=r"date|year"):
        parse_date(text)


def test_weeks_follow_iso_and_are_cut_to_the_period():
    weeks = Period(date(2026, 12, 24), date(2027, 1, 6)).split(Interval.WEEK)
    assert [
        (Interval.WEEK.label(week.last_date), week.first_date.day, week.last_date.day) for week in weeks
    ] == [
        ("2026-W52", 24, 27),
        ("2026-W53", 28, 3),
        ("2027-W01", 4, 5),
    ]
