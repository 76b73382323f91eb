"""The e-mails of requests and reviews, through a real broker, worker and mail server."""

from datetime import timedelta

from django.utils import timezone

from tests.billing.support import job
from tests.imports.support import sacct
from tests.support import servers
from tests.support.mail import mail_server

ASK = """
from accounting.access.granting import appoint
from accounting.billing.requests.asking import ask
Issuer.objects.create(name="Example Computing", email="hpc@example.org")
appoint(leader=GroupLeader(user=User.objects.create_user("lead", "lead@example.org"), group="geo"))
request = GroupRequest(group="geo", kind="allocation", amount=5, unit="su", reason="A course")
ask(request, user=User.objects.get())
"""


def test_a_worker_sends_what_waited_for_it(site, file):
    with servers.redis() as site.settings["BROKER_URL"], mail_server() as server:
        site.settings["EMAIL_URL"], inbox = f"smtp://127.0.0.1:{server.port}", server.handler
        site.run_all(
            ["loadaccounting", file(sacct(job(1, "2026-03-02T08:00", 10, 3))), "--cluster=orion"],
            ["setrate", "--resource=core", "--price=0.5", "--from=2026-01-01"],
            ["loadfunding", file("group,cost_centre,share,from\ngeo,0041,100,2026-01-01\n")],
            ["shell", "--command", ASK],
            ["closeperiod", "2026-03", f"--review-until={timezone.localdate() + timedelta(7)}"],
        )
        assert inbox.messages == []

        with site.worker() as worker:
            worker.wait_until(lambda: worker.output.count("succeeded in") == 2)

    assert sorted(inbox.recipients) == ["hpc@example.org", "lead@example.org", "lead@example.org"]
    assert sum("Total: 15.00 USD" in each.get_content() for each in inbox.messages) == 1
