"""The classic home-made loader: a table keyed by job number, `LOAD DATA`, and an `UPDATE` for times."""

from scheduler.gridengine.fields import HEAD, TAIL
from scheduler.tables import Kind

_FIELDS = HEAD | TAIL
_TIMES = [name for name, kind in _FIELDS.items() if kind is Kind.TIME]
_WIDTHS = {"group": 10, "owner": 10, "job_name": 255, "category": 255}


def _column(name, kind):
    if kind in (Kind.NAME, Kind.TEXT):
        return f"ge_{name} CHAR({_WIDTHS.get(name, 30)}) NOT NULL"
    return f"{'tmp' if kind is Kind.TIME else 'ge'}_{name} INT UNSIGNED NOT NULL"


def create_table(cursor, *, every_attempt=False):
    """With `every_attempt`, the key also tells apart an array's tasks, and jobs that share a number."""
    # The time comes first, so that rows arrive nearly in the key's order, as they do with unique numbers.
    key = "tmp_submission_time, ge_job_number, ge_task_number" if every_attempt else "ge_job_number"
    columns = [_column(*field) for field in _FIELDS.items()] + [
        f"ge_{name} TIMESTAMP NOT NULL" for name in _TIMES
    ]
    # It relies on values being cut and rounded to fit, which strict mode refuses.
    cursor.execute("SET sql_mode = ''")
    cursor.execute(f"CREATE TABLE ge_jobs ({', '.join(columns)}, PRIMARY KEY ({key}))")


def load(cursor, path):
    cursor.execute(
        "LOAD DATA INFILE %s REPLACE INTO TABLE ge_jobs FIELDS TERMINATED BY ':' IGNORE 4 LINES", [str(path)]
    )
    cursor.execute(
        "UPDATE ge_jobs SET " + ", ".join(f"ge_{name} = FROM_UNIXTIME(tmp_{name})" for name in _TIMES)
    )


def totals(cursor):
    """Jobs and core-seconds."""
    cursor.execute("SELECT COUNT(*), SUM(ge_ru_wallclock * ge_slots) FROM ge_jobs")
    return tuple(map(int, cursor.fetchone()))


def by_month(cursor, year):
    cursor.execute(
        "SELECT MONTH(ge_submission_time) AS m, SUM(ge_ru_wallclock * ge_slots), SUM(ge_ru_wallclock * "
        "ge_slots)"
        " / (DATE_FORMAT(LAST_DAY(ge_submission_time), '%d') * 86400 * 16 * 0.9) * 100"
        f" FROM ge_jobs WHERE YEAR(ge_submission_time) = {year} GROUP BY m ORDER BY m"
    )
    return cursor.fetchall()
