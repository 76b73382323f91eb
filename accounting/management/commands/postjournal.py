from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.utils import timezone

from accounting.billing import posting
from accounting.billing.models import JournalBatch
from accounting.billing.models.layouts import STANDARD
from accounting.management.base import Job, SiteCommand, failing_on, failure
from accounting.management.rule_changes import login


class Command(SiteCommand):
    job = Job.BILL
    summary = "Write all that is issued and not yet posted as one batch for the ledger."
    help = "With nothing to post, it makes no batch and leaves only the headings in FILE."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--output", metavar="FILE", help="The CSV file to write.")
        parser.add_argument(
            "--dry-run", action="store_true", help="Print the postings; write and store nothing."
        )
        parser.add_argument(
            "--detail", action="store_true", help="Post each usage month and kind of line apart."
        )
        parser.add_argument(
            "--layout",
            metavar="NAME",
            help=f"A journal layout, or {STANDARD}. By default, that of the last batch.",
        )
        parser.add_argument(
            "--current-codes",
            action="store_true",
            help="Where a statement's ledger code doesn't fit the layout, post to today's code.",
        )
        parser.add_argument("--batch", type=int, metavar="N", help="Write that batch again, byte for byte.")
        parser.add_argument(
            "--posted-through",
            metavar="STATEMENT",
            help="Before the first batch: the last statement that the ledger has already, or none.",
        )
        parser.add_argument(
            "--force", action="store_true", help="Store that even if it looks like a mistake."
        )

    def handle(self, *, output: str | None, dry_run: bool, detail: bool, **options: Any) -> None:
        number, through = options["batch"], options["posted_through"]
        style = posting.Style(detail, options["layout"], options["current_codes"])
        if number is not None and (dry_run or style != posting.AS_BEFORE or through is not None):
            raise failure("--batch writes a batch as it was, and takes only --output.")
        if not (output or dry_run) and number is None and through is None:
            raise failure("Give --output FILE, or --dry-run to see what would be posted.")
        with _advising():
            if number is not None:
                self._repeat(number, output)
            elif dry_run:
                self._preview(style, through, force=options["force"])
            else:
                # First of all, so that no refusal leaves an earlier batch there for a script to post.
                with failing_on(OSError, option="--output"):
                    path = posting.emptied(Path(output), style, now=timezone.now()) if output else None
                self._say_posted(through, force=options["force"])
                if path:
                    self._post(path, style)

    def _say_posted(self, through: str | None, *, force: bool) -> None:
        if through is not None:
            self.tell(f"{posting.say_posted_through(through, now=timezone.now(), by=login(), force=force)}.")

    def _preview(self, style: posting.Style, through: str | None, *, force: bool) -> None:
        if batch := posting.preview(style, now=timezone.now(), posted_through=through, force=force):
            self.write(batch.journal)
            self.tell(f"Dry run: nothing was posted. The batch would hold {_contents(batch)}.")
        else:
            self.tell("There is nothing to post.")

    def _post(self, path: Path, style: posting.Style) -> None:
        with failing_on(OSError, option="--output"):
            batch = posting.post_to_file(path, style, now=timezone.now(), by=login())
        if batch:
            self.say(f"{batch} holds {_contents(batch)}.")
            return
        self.say("There is nothing to post, so the file has only the headings.")
        if last := posting.Posted().last_batch:
            self.say(f"The last batch was {last}. --batch {last} writes it again.")

    def _repeat(self, number: int, output: str | None) -> None:
        if not (batch := JournalBatch.objects.filter(pk=number).first()):
            last = posting.Posted().last_batch
            raise failure(
                f"There is no batch {number}. " + (f"The last is {last}." if last else "None is posted.")
            )
        self.write(posting.journal_of(batch), output=output)
        self.tell(f"This is a copy of batch {batch.pk}, of {timezone.localdate(batch.posted_at)}.")


def _contents(batch: JournalBatch) -> str:
    has_choice = len(posting.layout_names(timezone.localdate())) > 1
    layout = f", in the layout {batch.layout}" * has_choice
    return f"{batch.statements}, with a total of {batch.total:,} {batch.currency}{layout}"


@contextmanager
def _advising() -> Iterator[None]:
    """Make a refusal the command's error, with the option that answers it."""
    advice = {
        posting.StartUnknown: ["Give it as --posted-through STATEMENT."],
        posting.DoubtfulStart: ["If that is meant, add --force."],
        posting.CodesCorrected: ["To post to today's codes in place of these, add --current-codes."],
    }
    try:
        yield
    except posting.CannotPost as error:
        raise failure(*str(error).splitlines(), *advice.get(type(error), ())) from error
