"""Gives a queue, a node or the like its name back, where release 0.2.0 took it for a forgotten login."""

import re
from collections import Counter
from functools import partial
from urllib.parse import quote_plus

import polars as pl

from accounting.billing.models import Closing, Correction, Rate
from accounting.common import bulk
from accounting.imports.pseudonyms import GROUP_KEYS
from accounting.imports.records import TABLES, mirror
from accounting.people.replacing import PARAMETER
from accounting.people.stored_records import StoredRecords
from accounting.people.stored_rows import Cell, Role, rewrite_rows
from accounting.usage.models import Run, RunVersion, Weight
from scheduler.personal import PERSONAL, Personal


def restore_names(*, login: str, pseudonym: str) -> Counter[str]:
    """Put the login back where it named no person, and return the number of changed rows by kind.

    This may be done only once, and the sums then need a rebuild.
    """
    counts = rewrite_rows(partial(_in_cell, login, pseudonym))
    for rules in (Rate, Weight):
        _drop_superseded(rules, login)

    def restored(rows: pl.DataFrame, cluster_id: int) -> pl.DataFrame:
        return rows.with_columns(pl.col(pl.String).str.replace_all(pseudonym, login, literal=True))

    with bulk.Bulk() as io:
        stored = StoredRecords(io)
        for table in TABLES:
            personal = PERSONAL.get(table.model, Personal())
            texts = {name for name, kind in bulk.schema(mirror(table)).items() if kind == pl.String}
            # The login goes back into the slots too, and the forgetting that follows knows their places.
            columns = sorted(texts - {personal.user, *personal.groups, *personal.typed})
            stored.rewrite(mirror(table), columns, restored)
            stored.rewrite_versions(table, columns, restored)
            stored.rewrite_sightings(table, columns, restored)
        for model in (Run, RunVersion):
            stored.rewrite(model, ("job_id", "state", "hosts"), restored)
    return counts + stored.counts


def _in_cell(login: str, pseudonym: str, text: str, cell: Cell) -> str:
    def in_parameter(match: re.Match[str]) -> str:
        names_person = match[1] in ("user", *GROUP_KEYS)
        return match[0] if names_person else match[0].replace(pseudonym, quote_plus(login))

    if cell.role is Role.VIEW:
        return PARAMETER.sub(in_parameter, text)
    if cell.role is not Role.PLACE:
        return text
    # A rate that was made for the real name missed. It must still miss in what was issued, or that wouldn't
    # reconcile. The next correction bills the difference.
    if text == login and cell.model in (Closing, Correction):
        return pseudonym
    return text.replace(pseudonym, login)


def _drop_superseded(model: type[Rate | Weight], login: str) -> None:
    """Delete the earlier of two rules that now have one scope and first day."""
    for row in model.objects.order_by("pk"):
        later = model.objects.filter(**row.scope, first_date=row.first_date, pk__gt=row.pk)
        if login in row.scope.values() and later.exists():
            row.delete()
