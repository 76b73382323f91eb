"""Takes one person out of all that is stored, once their `Pseudonym` says what to look for."""

import re
from collections import Counter, defaultdict
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote_plus, unquote_plus

import polars as pl
from django.contrib.admin.models import LogEntry
from django.db.models import Q

from accounting.common import bulk
from accounting.imports.models import RejectedLine
from accounting.imports.pseudonyms import Pseudonyms, as_word
from accounting.imports.records import TABLES, mirror
from accounting.people.stored_records import StoredRecords
from accounting.people.stored_rows import Cell, Role, rewrite_rows
from accounting.people.traces import Leftovers
from accounting.storage.models import Rows, StorageOwner
from accounting.usage.models import Owner, Run, RunVersion
from scheduler import personal
from scheduler.personal import JOB_LINKS, PERSONAL
from scheduler.reading.batches import Reject
from scheduler.tables import Table

PARAMETER = re.compile(r"(?<![^?&])(\w+)=([^&]*)")


class Replacing:
    def __init__(self, *, login: str, pseudonym: str, left: Leftovers) -> None:
        self._login, self._pseudonym, self._left = login, pseudonym, left
        self._forgotten = Pseudonyms()
        self._has_storage = StorageOwner.objects.filter(rows=Rows.USERS, name__in=[login, pseudonym]).exists()
        self._changed = lru_cache(2**16)(self._change)
        # By cluster their Slurm jobs, and the ids of all their records.
        self._jobs: dict[int, pl.DataFrame] = defaultdict(
            lambda: personal.as_jobs(pl.DataFrame(schema={"job_id": pl.Int64})).clear()
        )
        self._records: set[int] = set()
        # By the name of a model, the ids of its rows whose user or group was replaced.
        self._renamed: dict[str, set[str]] = defaultdict(set)

    def everywhere(self) -> Counter[str]:
        """Replace the person, and return the number of changed rows by kind."""
        counts = self._in_storage() + self._in_bad_lines() + rewrite_rows(self._in_cell)
        self._in_the_log()
        owners = list(Owner.objects.filter(user=self._pseudonym).values_list("pk", flat=True))
        with bulk.Bulk() as io:
            stored = StoredRecords(io)
            for table in (table for table in TABLES if table.model in PERSONAL):
                columns, links = PERSONAL[table.model].columns, JOB_LINKS.get(table.model, ())
                stored.rewrite(mirror(table), (*columns, *links), partial(self._in_mirror, table))
                stored.rewrite_versions(table, (*columns, *links), partial(self._in_records, table))
                stored.rewrite_sightings(table, columns, partial(self._in_sighting, table))
            for model in (Run, RunVersion):
                stored.rewrite(model, ("owner_id", "name"), partial(self._in_runs, owners))
        return counts + stored.counts

    def _in_mirror(self, table: Table, rows: pl.DataFrame, cluster_id: int) -> pl.DataFrame:
        rows = self._in_records(table, rows, cluster_id)
        self._left.check_rows(mirror(table), rows, PERSONAL[table.model].typed)
        return rows

    def _in_records(self, table: Table, rows: pl.DataFrame, cluster_id: int) -> pl.DataFrame:
        columns, is_linked = PERSONAL[table.model], table.model in JOB_LINKS
        users = personal.users_by_job(rows, self._jobs[cluster_id]) if is_linked else None
        rows = self._forgotten.scrubbed(rows, columns, cluster_id=cluster_id, users=users)
        if is_linked:
            self._jobs[cluster_id] = pl.concat([self._jobs[cluster_id], self._forgotten.their_jobs(rows)])
        whose: Any = rows[columns.user] if columns.user else users
        self._records.update(rows["id"].filter(whose == self._pseudonym))
        return rows

    def _in_sighting(self, table: Table, rows: pl.DataFrame, cluster_id: int) -> pl.DataFrame:
        users = pl.Series(
            [self._pseudonym if pk in self._records else None for pk in rows["id"]], dtype=pl.String
        )
        return self._forgotten.scrubbed(rows, PERSONAL[table.model], cluster_id=cluster_id, users=users)

    def _in_runs(self, owners: list[int], runs: pl.DataFrame, cluster_id: int) -> pl.DataFrame:
        name = pl.col("name").replace(self._forgotten.mentions.replacements(runs["name"])).str.head(255)
        is_theirs = pl.col("owner_id").is_in(owners)
        return runs.with_columns(name=pl.when(is_theirs).then(pl.lit("")).otherwise(name))

    def _in_storage(self) -> Counter[str]:
        """Rename owners as a later load would, so that its figures replace theirs."""
        count, names = 0, ("name", "user", "part")
        theirs = StorageOwner.objects.filter(Q(*((name, self._login) for name in names), _connector=Q.OR))
        for rows in Rows.values:
            if not (found := list(theirs.filter(rows=rows).values("pk", *names))):
                continue
            changed = self._forgotten.storage_owners(pl.DataFrame(found), rows=rows).to_dicts()
            for old, new in zip(found, changed, strict=True):
                self._left.check(StorageOwner, "name", new["pk"], new["name"])
                if new != old:
                    count += StorageOwner.objects.filter(pk=new.pop("pk")).update(**new)
        return Counter({str(StorageOwner._meta.verbose_name_plural): count})

    def _in_bad_lines(self) -> Counter[str]:
        count = 0
        lines = RejectedLine.objects.filter(text__icontains=self._login).order_by()
        for pk, cluster_id, reason, text in lines.values_list("pk", "found_by__cluster", "reason", "text"):
            if (new := self._forgotten.bad_line(old := Reject(0, reason, text), cluster_id)) != old:
                count += RejectedLine.objects.filter(pk=pk).update(text=new.text, reason=new.reason)
        return Counter({str(RejectedLine._meta.verbose_name_plural): count})

    def _in_cell(self, text: str, cell: Cell) -> str:
        if cell.role is Role.PLACE:
            return text
        login = cell.row.get("user") if cell.role is Role.GROUP else ""
        user = self._forgotten.user(login) if login else ""
        new = self._changed(text, cell.role, cell.row.get("cluster_id"), user)
        if cell.key == "username" and text.lower() == self._login.lower():
            new = self._pseudonym
        if new != text and cell.role in (Role.USER, Role.GROUP, Role.ALIAS):
            live = getattr(cell.model, "instance_type", cell.model)
            self._renamed[str(live._meta.model_name)].add(str(cell.row.get("id")))
        if cell.role is not Role.VIEW and cell.model is not LogEntry:
            self._left.check(cell.model, cell.key, cell.row["pk"], new)
        return new

    def _change(self, text: str, role: Role, cluster_id: int | None, user: str) -> str:
        if role is Role.USER or (role is Role.ALIAS and self._has_storage and text == self._login):
            return self._forgotten.user(text, cluster_id)
        if role in (Role.GROUP, Role.ALIAS):
            return self._forgotten.group(text, user=user)
        if role is Role.PART:
            key, _, name = text.partition(" ")
            return f"{key} {self._forgotten.named(key, name)}"
        if role is Role.VIEW:
            return PARAMETER.sub(self._in_parameter, text)
        if role is Role.ADDRESSES:
            return self._forgotten.addresses(text)
        return self._forgotten.mentions.replaced(text) if role is Role.TEXT else text

    def _in_parameter(self, match: re.Match[str]) -> str:
        new = self._forgotten.named(match[1], name := unquote_plus(match[2]))
        return match[0] if new == name else f"{match[1]}={quote_plus(new)}"

    def _in_the_log(self) -> None:
        """Replace the login in the admin's log, wherever the row that an entry describes was renamed."""
        for entry in LogEntry.objects.select_related("content_type").iterator():
            kind, text = entry.content_type.model if entry.content_type else "", entry.object_repr
            if entry.object_id in self._renamed[kind]:
                text = re.sub(as_word(self._login), self._pseudonym, text)
            elif kind in ("groupleader", "unithead") and text.startswith(f"{self._login} "):
                text = self._pseudonym + text.removeprefix(self._login)
            if text != entry.object_repr:
                LogEntry.objects.filter(pk=entry.pk).update(object_repr=text[:200])
            self._left.check(LogEntry, "object_repr", entry.pk, text)
