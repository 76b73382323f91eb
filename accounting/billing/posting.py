"""Posts each issued statement to the ledger once, in numbered batches."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO

from django.db import transaction
from django.db.models import Max

from accounting.billing import exports
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import journal
from accounting.billing.models import Closing, JournalBatch, PostedBefore, Statement
from accounting.billing.rules.doubts import Doubt, overrule, unforced
from accounting.common.files import replacing
from accounting.common.tables import as_csv

NONE = "none"


class CannotPost(Exception):
    pass


class StartUnknown(CannotPost):
    """The site has not said which of an earlier release's statements it has posted."""


class DoubtfulStart(CannotPost):
    """What the site says it has posted is probably a mistake. `force` stores it."""


class Posted:
    """Tells which statements are posted, and in which batch."""

    def __init__(self, before: PostedBefore | None = None) -> None:
        self._batches = list(JournalBatch.objects.values_list("pk", "first_statement", "last_statement"))
        self.before = before or PostedBefore.objects.first()
        self.last_batch = self._batches[0][0] if self._batches else 0
        start = self.before.last_statement if self.before else 0
        self.last_statement = self._batches[0][2] if self._batches else start

    def batch_of(self, statement: Statement) -> int | None:
        return next((pk for pk, first, last in self._batches if first <= statement.pk <= last), None)

    def includes(self, statement: Statement) -> bool | None:
        """Tell whether the statement is posted, or return None if only the site can say."""
        return statement.pk <= self.last_statement if self.is_known else None

    @cached_property
    def is_known(self) -> bool:
        old = Closing.objects.filter(Closing.PRICED_THE_OLD_WAY)
        return bool(self.before or self.last_batch) or not Statement.objects.filter(closing__in=old).exists()


def _unposted(posted: Posted) -> list[Draft]:
    """Return the statements that the next batch would hold, or raise `StartUnknown`."""
    if not posted.is_known:
        raise StartUnknown(
            "An earlier release issued statements, and kept no record of posting. Say once which is the last "
            f"statement that your ledger has, or “{NONE}”. The last one issued is {Statement.objects.last()}."
        )
    # A closing is one transaction, so this one query finds all its statements or none.
    return exports.drafts_of(Statement.objects.filter(pk__gt=posted.last_statement))


def preview(
    *, detail: bool = False, posted_through: str | None = None, force: bool = False
) -> JournalBatch | None:
    """Return the next batch unsaved, or None if there is nothing to post. Its rows have no batch's number.

    `posted_through` and `force` are tried as `say_posted_through` would store them.
    """
    posted = Posted()
    if posted_through is not None:
        posted = Posted(before=_start(posted_through, posted, force=force)[0])
    return _batch(_unposted(posted), number=None, detail=detail)


def post(
    *, now: datetime, by: str = "", detail: bool = False, through: int | None = None
) -> JournalBatch | None:
    """Record all that is issued and not posted as one batch, or return None if that has no postings.

    Given the last statement of a preview as `through`, post nothing if others have been issued since.
    """
    with _turn():
        posted = Posted()
        if not (batch := _batch(_unposted(posted), number=posted.last_batch + 1, detail=detail)):
            return None
        if through not in (None, batch.last_statement):
            raise CannotPost("More has been issued since the preview. Check the new one, and try again.")
        batch.posted_at, batch.posted_by = now, by
        batch.seal()
        batch.save(force_insert=True)
    return batch


def emptied(path: Path, *, detail: bool = False) -> Path:
    """Leave only the headings in the file, and return the path that any link leads to."""
    if path.exists() and not path.is_file():
        raise CannotPost(f"{path} is not an ordinary file.")
    path.write_bytes(headings := _headings(detail=detail))
    # A file that can be written and not replaced, as one that is mounted alone, must fail before posting.
    with replacing(path := path.resolve()) as file:
        _fill(file, headings, like=path)
    return path


def post_to_file(path: Path, *, now: datetime, by: str = "", detail: bool = False) -> JournalBatch | None:
    """Post, and put the batch in place of an `emptied` file. If it can't be written, nothing is recorded.

    The file is replaced only once the batch is recorded, so it never holds what a later batch would repeat.
    """
    with replacing(path) as file, transaction.atomic():
        batch = post(now=now, by=by, detail=detail)
        _fill(file, journal_of(batch) if batch else _headings(detail=detail), like=path)
    return batch


def _fill(file: IO[bytes], content: bytes, *, like: Path) -> None:
    """Put the content on the disk now, with the permissions of the file that it will replace."""
    file.write(content)
    file.flush()
    os.fchmod(file.fileno(), stat.S_IMODE(like.stat().st_mode))
    os.fsync(file)


def journal_of(batch: JournalBatch) -> bytes:
    """Return a batch's file as it was first written, or raise `CannotPost`."""
    if batch.digest != batch.expected_digest():
        raise CannotPost(f"{batch} has been changed in the database. Take it from a backup.")
    return batch.journal.encode()


def say_posted_through(number: str, *, now: datetime, by: str = "", force: bool = False) -> PostedBefore:
    """Record the last statement that was posted without a batch, or `NONE`. A batch makes it final."""
    with _turn():
        said, doubts = _start(number, Posted(), force=force)
        if not said.pk:
            overrule(doubts, by=by)
            said.said_at, said.said_by = now, by
            said.seal()
            said.save()
    return said


def _start(number: str, posted: Posted, *, force: bool) -> tuple[PostedBefore, list[Doubt]]:
    """Return the row that says so, which is unsaved if it is new, and the doubts that `force` overrules."""
    last = _statement(number.strip())
    said = PostedBefore(last_statement=last.pk if last else 0)
    if posted.before and posted.before.last_statement == said.last_statement:
        return posted.before, []
    if posted.last_batch:
        raise CannotPost("Once there is a batch, what was posted before it can no longer be changed.")
    if (doubts := unforced(_split_issue(last))) and not force:
        raise DoubtfulStart(doubts[0].text)
    return said, doubts


@contextmanager
def _turn() -> Iterator[None]:
    """Make those who post wait for each other, until the outermost transaction ends."""
    with transaction.atomic():
        # Without a closing there is nothing to post, and the first one is always the same row.
        Closing.objects.select_for_update().order_by("month").values_list("pk").first()
        yield


def _batch(drafts: list[Draft], *, number: int | None, detail: bool) -> JournalBatch | None:
    if not (table := journal.batch_table(drafts, number=number, detail=detail)).rows:
        return None
    batch = JournalBatch(
        first_statement=drafts[0].statement.pk,
        last_statement=drafts[-1].statement.pk,
        has_detail=detail,
        currency=drafts[0].statement.currency,
        total_minor=sum(draft.statement.total_minor for draft in drafts),
        journal=as_csv(table),
    )
    batch.pk = number
    return batch


def _headings(*, detail: bool) -> bytes:
    return as_csv(journal.batch_table([], number=None, detail=detail)).encode()


def _statement(number: str) -> Statement | None:
    if number.lower() == NONE:
        return None
    if found := Statement.objects.filter(number=number.upper()).first():
        return found
    last = Statement.objects.last()
    raise CannotPost(
        f"No statement has the number {number!r}. "
        + (f"Give one from {Statement.number_of(1)} to {last}, or “{NONE}”." if last else "None is issued.")
    )


def _split_issue(last: Statement | None) -> Iterator[Doubt]:
    """Doubt that only some of the statements of a closing or a correction were posted."""
    if last:
        together = Statement.objects.filter(closing=last.closing_id, correction=last.correction_id)
        if (end := together.aggregate(end=Max("pk"))["end"]) != last.pk:
            yield Doubt(
                f"{last} was issued for {last.month:%Y-%m} together with others, up to "
                f"{Statement.number_of(end)}. Those after it would be posted in the first batch.",
                ["posted through", last.pk],
            )
