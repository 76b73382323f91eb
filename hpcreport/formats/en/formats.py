"""Dates as schedulers print them: Django's own format drops the seconds that usage is counted in."""

DATE_FORMAT = "Y-m-d"
DATETIME_FORMAT = "Y-m-d H:i:s"
