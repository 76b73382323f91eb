"""What the database knows of its tables decides whether a list of runs takes a millisecond or seconds."""

import pytest
from django.db import connection

from tests.imports.support import ge_line, load

OWNERS, RUNS_EACH = 20, 500


@pytest.mark.mysql
def test_queries_are_planned_for_what_a_large_load_has_stored(transactional_db, file):
    load(file("".join(ge_line(n + 1, owner=f"user{n % OWNERS}") for n in range(OWNERS * RUNS_EACH))))
    with connection.cursor() as cursor:
        cursor.execute(
            "EXPLAIN SELECT STRAIGHT_JOIN r.id FROM accounting_owner o "
            "JOIN accounting_run r FORCE INDEX (run_owner) ON r.owner_id = o.id"
        )
        plan = dict(zip([column[0] for column in cursor.description], cursor.fetchall()[-1], strict=True))
    assert RUNS_EACH / 5 < int(plan["rows"]) < RUNS_EACH * 5
