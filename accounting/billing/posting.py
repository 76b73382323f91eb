"""Posts each issued statement to the ledger once, in numbered batches."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from accounting.billing import exports
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import journal, laid_out
from accounting.billing.models import Closing, JournalBatch, JournalLayout, PostedBefore, Statement
from accounting.billing.models.layouts import STANDARD
from accounting.billing.rules.doubts import Doubt, overrule, unforced
from accounting.common.files import replacing
from accounting.common.tables import as_csv
from accounting.usage.groups.known_names import nearest

NONE = "none"
_FAULTS_SHOWN = 20


class CannotPost(Exception):
    pass


class StartUnknown(CannotPost):
    """The site has not said which of an earlier release's statements it has posted."""


class DoubtfulStart(CannotPost):
    """What the site says it has posted is probably a mistake. `force` stores it."""


class CodesCorrected(CannotPost):
    """Some statements' ledger codes don't fit the layout, and today's do. `current_codes` takes those."""


class Style(NamedTuple):
    """How a batch is to be written."""

    detail: bool = False
    # Without a name, the last batch's layout stays, so that a ledger never gets another format unasked.
    layout: str | None = None
    current_codes: bool = False


AS_BEFORE = Style()


def layout_names(day: date) -> list[str]:
    """Return the layouts that a batch of that day can have."""
    begun = JournalLayout.objects.filter(first_date__lte=day).values_list("name", flat=True)
    return [STANDARD, *sorted(set(begun))]


def last_layout() -> str:
    return JournalBatch.objects.values_list("layout", flat=True).first() or STANDARD


def _layout(style: Style, now: datetime) -> JournalLayout | None:
    """Return the layout that holds now, or None for the standard one."""
    name, day = last_layout() if style.layout is None else style.layout, timezone.localdate(now)
    if name == STANDARD:
        return None
    named = JournalLayout.objects.filter(name=name).order_by("first_date")
    if found := named.filter(first_date__lte=day).last():
        return found
    if coming := named.first():
        raise CannotPost(f"The layout {name!r} begins only on {coming.first_date}.")
    names = layout_names(day)
    if style.layout is None:
        raise CannotPost(f"The last batch's layout {name!r} is gone. Name one of: {', '.join(names)}.")
    raise CannotPost(
        f"There is no layout {name!r}." + (nearest(name, names) or f" Known: {', '.join(names)}.")
    )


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
    style: Style = AS_BEFORE, *, now: datetime, posted_through: str | None = None, force: bool = False
) -> JournalBatch | None:
    """Return the next batch unsaved, or None if there is nothing to post. Its rows have no batch's number.

    `posted_through` and `force` are tried as `say_posted_through` would store them.
    """
    posted = Posted()
    if posted_through is not None:
        posted = Posted(before=_start(posted_through, posted, force=force)[0])
    return _batch(posted, style, number=None, now=now)


def post(
    style: Style = AS_BEFORE, *, now: datetime, by: str = "", through: int | None = None
) -> JournalBatch | None:
    """Record all that is issued and not posted as one batch, or return None if that has no postings.

    Given the last statement of a preview as `through`, post nothing if others have been issued since.
    """
    with _turn():
        posted = Posted()
        if not (batch := _batch(posted, style, number=posted.last_batch + 1, now=now)):
            return None
        if through not in (None, batch.last_statement):
            raise CannotPost("More has been issued since the preview. Check the new one, and try again.")
        batch.posted_at, batch.posted_by = now, by
        batch.seal()
        batch.save(force_insert=True)
    return batch


def emptied(path: Path, style: Style, *, now: datetime) -> Path:
    """Leave only the headings in the file, and return the path that any link leads to."""
    if path.exists() and not path.is_file():
        raise CannotPost(f"{path} is not an ordinary file.")
    # This comes first, since the layout may be refused.
    path.write_bytes(b"")
    headings = _headings(style, now)
    # A file that can be written and not replaced, as one that is mounted alone, must fail before posting.
    with replacing(path := path.resolve()) as file:
        _fill(file, headings, like=path)
    return path


def post_to_file(path: Path, style: Style, *, now: datetime, by: str = "") -> JournalBatch | None:
    """Post, and put the batch in place of an `emptied` file. If it can't be written, nothing is recorded.

    The file is replaced only once the batch is recorded, so it never holds what a later batch would repeat.
    """
    with replacing(path) as file, transaction.atomic():
        batch = post(style, now=now, by=by)
        _fill(file, journal_of(batch) if batch else _headings(style, now), like=path)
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


def _batch(posted: Posted, style: Style, *, number: int | None, now: datetime) -> JournalBatch | None:
    drafts, layout = _unposted(posted), _layout(style, now)
    detail = style.detail or bool(layout and layout.needs_detail)
    if not (
        rows := [each for each in journal.postings(drafts, detail=detail) if each["debit"] or each["credit"]]
    ):
        return None
    try:
        text = (
            laid_out.text(layout, rows, number=number, current_codes=style.current_codes)
            if layout
            else as_csv(journal.batch_table(drafts, rows, number=number, detail=detail))
        )
    except laid_out.UnfitCodes as error:
        raise _refusal(error, layout) from error
    batch = JournalBatch(
        first_statement=drafts[0].statement.pk,
        last_statement=drafts[-1].statement.pk,
        has_detail=detail,
        layout=layout.name if layout else STANDARD,
        currency=drafts[0].statement.currency,
        total_minor=sum(draft.statement.total_minor for draft in drafts),
        journal=text,
    )
    batch.pk = number
    return batch


def _refusal(error: laid_out.UnfitCodes, layout: JournalLayout | None) -> CannotPost:
    lines = [f"Not every ledger code fits the layout {layout}.", *error.faults[:_FAULTS_SHOWN]]
    if more := len(error.faults[_FAULTS_SHOWN:]):
        lines.append(f"{more:,} more don't fit.")
    if error.current_ones_fit:
        return CodesCorrected("\n".join(lines))
    return CannotPost("\n".join([*lines, "Correct those codes, or the layout."]))


def _headings(style: Style, now: datetime) -> bytes:
    if layout := _layout(style, now):
        return laid_out.headings(layout).encode()
    return as_csv(journal.batch_table([], [], number=None, detail=style.detail)).encode()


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
