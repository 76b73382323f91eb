import json
import sys
from datetime import UTC, datetime

from benchmarks import data
from benchmarks.measuring import Comparison, measure_command
from tests.support.servers import mariadb
from tests.support.site import Site

GROUPS = 500
_RULES = f"""
from datetime import date
from accounting.models import CostCentre, Rate
Rate.objects.create(price="0.05", first_date=date(2025, 1, 1))
Rate.objects.create(price="0.03", first_date=date(2025, 1, 1), queue="long.q")
for number in range({GROUPS}):
    for payer, share in ((number, 60), ((number + 1) % {GROUPS}, 40)):
        centre, _ = CostCentre.objects.get_or_create(code=payer)
        centre.funding.create(group=f"group{{number}}", share=share, first_date=date(2025, 1, 1))
"""
_CLOSE_EARLIER = """
from django.utils import timezone
from accounting.billing.closing import close_month, parse_month
for month in range(1, 12):
    close_month(month=parse_month(f"2025-{month:02}"), now=timezone.now())
"""


def month_into_statements(*, folder, records):
    edges = [
        int(datetime(2025 + month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp()) for month in range(13)
    ]
    earlier, december = folder / "earlier", folder / "december"
    # Closing reads daily rows, not runs. Fewer and longer runs give the earlier months as many of those.
    data.write_uniform_file(
        earlier, records=records, start=edges[0], end=edges[11], groups=GROUPS, hours=24 * 22
    )
    data.write_uniform_file(
        december,
        records=records,
        start=edges[11],
        end=edges[12],
        groups=GROUPS,
        hours=4,
        first_number=records + 1,
    )
    with mariadb("--innodb-buffer-pool-size=1G") as server:
        site = Site(folder, DATABASE_URL=server.create_database("hpcreport"), TIME_ZONE="UTC")
        site.run("migrate")
        site.run("loadaccounting", earlier)
        site.run("shell", "--command", _RULES + _CLOSE_EARLIER)
        loading, _ = measure_command(site, "loadaccounting", december)
        seconds, peak_mib = measure_command(site, "closeperiod", "2025-12")
        issued = json.loads(site.run("statements", "--period=2025-12", "--format=json").stdout)["statements"]
        with server.connect("hpcreport") as connection, connection.cursor() as cursor:
            cursor.execute("SELECT COUNT(*) FROM accounting_dailyusage GROUP BY MONTH(date)")
            print(f"Daily rows by month: {[count for (count,) in cursor]}", file=sys.stderr)
    if len(issued) != GROUPS:
        sys.exit(f"{len(issued)} statements were issued for {GROUPS} cost centres.")
    return Comparison(
        work=f"closing a month of {records:,} runs and {GROUPS} groups, after 11 closed months",
        peer="loading that month",
        peer_seconds=loading,
        seconds=seconds,
        peak_mib=peak_mib,
    )
