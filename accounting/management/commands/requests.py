from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import PermissionDenied
from django.utils import timezone

from accounting.billing.changes.applying import Doubtful
from accounting.billing.models import GroupRequest
from accounting.billing.requests import deciding
from accounting.billing.requests.kinds import ASKINGS
from accounting.common.tables import Column, Table, as_text
from accounting.management import rule_changes
from accounting.management.base import Job, SiteCommand, failing_on, failure
from accounting.storage import sizes

_TERMS = ("amount", "size", "from", "to", "fee", "per")


class Command(SiteCommand):
    job = Job.BILL
    summary = "List the requests of leaders that wait, or approve or decline one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        decision = parser.add_mutually_exclusive_group()
        decision.add_argument("--approve", type=int, metavar="N", help="Apply this request.")
        decision.add_argument("--decline", type=int, metavar="N", help="Decline it, with a --reason.")
        parser.add_argument("--reason", help="For the group's leaders.")
        for name in ("amount", "size", "from", "to"):
            parser.add_argument(f"--{name}", help="In place of what was asked.")
        parser.add_argument("--fee", help="Sell the space that was asked for, at this fee.")
        parser.add_argument("--per", help="What the fee is per: month or year.")
        rule_changes.add_dry_run(parser)
        rule_changes.add_force(parser)

    def handle(self, *, approve: int | None, decline: int | None, **options: Any) -> None:
        if approve is None:
            others = (*_TERMS, "dry_run", "force", *(["reason"] if decline is None else []))
            rule_changes.refuse(options, others, beside="the list" if decline is None else "--decline")
        if (pk := decline if approve is None else approve) is None:
            return self._list()
        if not (request := GroupRequest.objects.filter(pk=pk).first()):
            raise failure(f"There is no request {pk}.")
        who, answer = rule_changes.login(), options["reason"] or ""
        with failing_on(deciding.NotOpen), failing_on(PermissionDenied):
            if approve is not None:
                return self._approve(request, who, answer, options)
            with rule_changes.naming_options(answer="--reason"):
                self.say(f"{deciding.decline(request, who=who, answer=answer)} is declined.")

    def _approve(self, request: GroupRequest, who: str, answer: str, options: Any) -> None:
        terms = rule_changes.given(
            options | rule_changes.days(options), ("amount", "fee", "per", "first_date", "last_date")
        )
        with failing_on(ValueError, option="--size"):
            terms |= {"size": sizes.parse(options["size"])} if options["size"] else {}
        dry_run, force = options["dry_run"], options["force"]
        with rule_changes.naming_options(answer="--reason", shares="--approve", runs="--approve"):
            try:
                outcome = deciding.approve(
                    request, who=who, terms=terms, answer=answer, dry_run=dry_run, force=force
                )
            except Doubtful as error:
                rule_changes.show_effect(self, error.outcome.effect)
                raise rule_changes.doubted(error.outcome.doubts) from error
        rule_changes.show_effect(self, outcome.result.open_effect)
        rule_changes.report(self, outcome, dry_run=dry_run)
        self.say(f"{request} {'would be' if dry_run else 'is'} approved: {outcome.result.text}.")

    def _list(self) -> None:
        rows = [
            vars(each)
            | {"asked": timezone.localdate(each.asked_at), "for": ASKINGS[each.kind].describe(each)}
            for each in deciding.waiting()
        ]
        columns = [
            Column(key, key.replace("_", " ").capitalize())
            for key in ("id", "group", "for", "asked_by", "asked", "reason")
        ]
        self.stdout.write(
            as_text(Table("Requests that wait", columns, rows)) if rows else "No request waits."
        )
