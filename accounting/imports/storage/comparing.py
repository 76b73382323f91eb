"""Compares a new picture with the others of its day, for an import's counts and for mended lines."""

from collections.abc import Sequence

from django.db.models import QuerySet

from accounting.imports.models import Import, RejectedLine
from accounting.storage import figures
from accounting.storage.models import Picture

_VALUES = ("owner_id", "used", "quota", "files")


def count(entry: Import, picture: Picture) -> None:
    """Add each figure to the import's counts, by what its owner had on that day."""
    own = figures.unpack(picture.packed, _VALUES)
    fresh = differing = own
    outranked = 0
    for at, packed in (
        _of_its_day(picture).order_by("-observed_at", "-pk").values_list("observed_at", "packed")
    ):
        other = figures.unpack(packed, _VALUES)
        same = fresh.join(other, on=_VALUES, how="semi", nulls_equal=True)
        met = fresh.join(other, on="owner_id", how="semi")
        is_later = at > picture.observed_at
        outranked += len(met) - len(same) if is_later else 0
        differing = differing.join(met if is_later else same, on="owner_id", how="anti")
        fresh = fresh.join(met, on="owner_id", how="anti")
    entry.new += len(fresh)
    entry.updated += len(differing) - len(fresh)
    entry.unchanged += len(own) - len(differing)
    if outranked:
        entry.warnings.append(
            f"{outranked:,} of its figures don't count, since {picture} has others from a later time of "
            "that day. If this file corrects those, withdraw their import."
        )


def note_mended(entry: Import, pictures: Sequence[Picture]) -> None:
    """Mark the bad lines of each import that this one repeats without any: for all its days and owners."""
    waiting = RejectedLine.unreviewed().filter(found_by__cluster=None, found_by__format=entry.format)
    if entry.rejected or not (pictures and waiting.exists()):
        return
    own = {_place(picture): picture for picture in pictures}
    days = (min(each.date for each in pictures), max(each.date for each in pictures))
    damaged = Picture.objects.filter(imported_by__in=waiting.values("found_by"), date__range=days)
    for earlier in Import.objects.filter(pk__in=damaged.values("imported_by")):
        # Another file with fewer rows may lack just those that were bad.
        has_all = earlier.file_name == entry.file_name or earlier.records <= entry.records
        if has_all and all(_is_within(old, own.get(_place(old))) for old in earlier.pictures.iterator(20)):
            RejectedLine.objects.filter(found_by=earlier).update(mended_by=entry)


def _place(picture: Picture) -> tuple[object, ...]:
    return picture.filesystem_id, picture.rows, picture.mountpoint, picture.date


def _of_its_day(picture: Picture) -> QuerySet[Picture]:
    place = dict(zip(("filesystem", "rows", "mountpoint", "date"), _place(picture), strict=True))
    return Picture.standing().filter(**place).exclude(pk=picture.pk)


def _is_within(old: Picture, new: Picture | None) -> bool:
    if new is None or new.observed_at < old.observed_at:
        return False
    listed, lists = (figures.unpack(each.packed, ["owner_id"]) for each in (old, new))
    return listed.join(lists, on="owner_id", how="anti").is_empty()
