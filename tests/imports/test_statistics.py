"""What the database knows of its tables decides whether a list of runs takes a millisecond or seconds."""

import re

import pytest

from tests.imports.support import ge_line, load
from tests.support.queries import plans

OWNERS, RUNS_EACH = 20, 500


@pytest.mark.mysql
def test_queries_are_planned_for_what_a_large_load_has_stored(transactional_db, admin_client, file):
    load(file("".join(ge_line(n + 1, owner=f"user{n % OWNERS}") for n in range(OWNERS * RUNS_EACH))))
    with plans("accounting_run") as found:
        assert admin_client.get("/admin/accounting/run/?q=user3").context["cl"].result_list
    # The last number is how many runs the server expects of one owner.
    expected = re.findall(r" accounting_run ref \S+ run_owner \S+ \S+ (\d+) ", " ".join(found))
    assert expected and all(RUNS_EACH / 5 < int(runs) < RUNS_EACH * 5 for runs in expected)
