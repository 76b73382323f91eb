"""The removal of forgotten people from records, both those being loaded and those stored."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import polars as pl
from django.db.models import Q

from accounting.storage.models import Rows
from accounting.usage.groups.mentions import PSEUDONYM, Mark, Mentions
from accounting.usage.models import Owner, Pseudonym
from scheduler import facts, personal
from scheduler.personal import JOB_LINKS, PERSONAL, Personal
from scheduler.reading.batches import Batch, Reject
from scheduler.tables import Store, Table

GROUP_FIELDS = ("unix_group", "account", "project", "department", "default_group")
GROUP_KEYS = {"group", "parent_account", "top_account", *GROUP_FIELDS}
_BETWEEN_FIELDS = re.compile(r'[|:;,"\t\n]| {2,}')
# One blank is enough between the columns of a quota report.
_BETWEEN_WORDS = re.compile(r'[|:;,"\s]')
_NAMED_USER = re.compile(r'\b(?:user\w*|owner)"?[=:] ?"?([\w.-]+)', re.IGNORECASE)
# The search for a mended line needs its numbers, its keys, its state, and the head of a record of PBS.
_KEPT = r'[\w.]+=|"\w+":|^[\d/: ]+;\w;[^;]*;|\b(?:PENDING|RUNNING|SUSPENDED|COMPLETED|FAILED)\b'
_MASKED = re.compile(rf"({PSEUDONYM.pattern}|(?<![\w.])(?:{_KEPT}))|[^\W\d_]{{2,}}")
_QUOTED = re.compile(r"(?<!\w)'.*?'(?!\w)")


class Pseudonyms:
    """The forgotten people. Only digests are stored, so a login is known only where it stands alone."""

    def __init__(self) -> None:
        people = list(Pseudonym.objects.all())
        self._by_digest, self._salt = {each.digest: each for each in people}, people[0].salt if people else ""
        self._names, self.mentions = {each.name for each in people}, Mentions(people)
        self._person = lru_cache(2**16)(self._find)

    def among(self, logins: Iterable[str]) -> dict[str, str]:
        """Map the forgotten ones among these logins to their pseudonyms."""
        return {login: person.name for login in logins if (person := self._person(login))}

    def user(self, name: str, cluster_id: int | None = None) -> str:
        """Return the name that is stored for a user. A record without a login has the uid for its user."""
        if person := self._person(name):
            return person.name
        return (name.isdecimal() and self.mentions.marked(Mark.UID, f"{cluster_id}:{name}")) or name

    def group(self, name: str, *, user: str = "") -> str:
        """Return the name that is stored for a group. `user` is the stored user of the job that names it."""
        # A star marks the default among a user's keys in Slurm.
        person = self._person(login := name.removeprefix("*"))
        if person and (person.has_group or (person.has_group is None and user == person.name)):
            return name.removesuffix(login) + person.name
        return name

    def addresses(self, text: str) -> str:
        """Remove forgotten people's addresses from a list of e-mail addresses."""
        listed = list(filter(None, re.split(r"[,;\s]+", text)))
        # Release 0.2.0 put the pseudonym in the place of the address, or of the login in it.
        others = [
            each
            for each in listed
            if not (PSEUDONYM.search(each) or self.mentions.marked(Mark.ADDRESS, each.lower()))
        ]
        return text if others == listed else ", ".join(others)

    def named(self, key: str, text: str) -> str:
        """Return what is stored for a value under this heading of a file of rules, or parameter of a view."""
        if key in GROUP_KEYS:
            return self.group(text)
        if key in ("name", "address", "reason"):
            return self.mentions.replaced(text)
        return self.user(text) if key == "user" else self.addresses(text) if key == "email" else text

    def applied(self, batch: Batch, tables: Iterable[Table], store: Store, *, cluster_id: int) -> Batch:
        if not self._names:
            return batch
        records, jobs = dict(batch.records), []
        # A scheduler's jobs come before its steps.
        for name in (*(table.model for table in tables), *facts.COLUMNS):
            if not ((columns := PERSONAL.get(name)) and len(rows := records.get(name, pl.DataFrame()))):
                continue
            users = None
            if name in JOB_LINKS:
                unnamed = rows.filter(pl.col(columns.user).is_null()) if columns.user in rows else rows
                jobs.append(self.their_jobs(personal.stored_jobs(unnamed, store)))
                users = personal.users_by_job(rows, pl.concat(jobs))
            records[name] = self.scrubbed(rows, columns, cluster_id=cluster_id, users=users)
            if name in JOB_LINKS:
                jobs.append(self.their_jobs(records[name]))
        rejects = [self.bad_line(each, cluster_id) for each in batch.rejects]
        warnings = list(map(self.mentions.replaced, batch.warnings))
        return replace(batch, records=records, rejects=rejects, warnings=warnings)

    def their_jobs(self, scrubbed: pl.DataFrame) -> pl.DataFrame:
        """Return the jobs of forgotten people among rows of `JOB_LINKS`, for `users_by_job`."""
        return personal.as_jobs(scrubbed).filter(pl.col("user_name").is_in(self._names))

    def scrubbed(
        self, rows: pl.DataFrame, columns: Personal, *, cluster_id: int, users: pl.Series | None = None
    ) -> pl.DataFrame:
        """Take forgotten people out of rows.

        `users` has the pseudonyms of rows that are known to be theirs, though they name no user.
        """
        texts = {name for name, kind in rows.schema.items() if kind == pl.String}
        rows = rows.with_columns(_person=self._people(rows, columns, cluster_id, users))
        is_theirs = pl.col("_person").is_not_null()
        changes = {columns.user: pl.coalesce("_person", columns.user)} if columns.user else {}
        if columns.uid in rows:
            changes[columns.uid] = pl.when(~is_theirs).then(columns.uid)
            # The uid goes, so the row needs a user.
            rows = rows if columns.user in rows else rows.with_columns(pl.lit(None).alias(columns.user))
        for name in texts.intersection(columns.groups):
            changes[name] = self._groups(rows, name)
        if columns.gid in rows and columns.groups[0] in changes:
            is_their_group = changes[columns.groups[0]].is_in(self._names).fill_null(False)
            changes[columns.gid] = pl.when(~is_their_group).then(columns.gid)
        for name in texts.intersection(columns.typed):
            mentioned = self.mentions.replacements(rows.filter(~is_theirs)[name])
            changes[name] = pl.when(~is_theirs).then(pl.col(name).replace(mentioned))
        for name in texts.intersection(columns.slots):
            found = rows[name].drop_nulls().unique()
            changes[name] = pl.col(name).replace(
                {text: re.sub(columns.slots[name], self._in_slot, text) for text in found}
            )
        changes = {name: new for name, new in changes.items() if name in rows}
        return rows.with_columns(**changes).drop("_person")

    def storage_owners(self, owners: pl.DataFrame, *, rows: str) -> pl.DataFrame:
        """Take forgotten people out of the `name`, `user` and `part` of one kind of rows of storage."""
        if not self._names:
            return owners
        theirs = self.among(pl.concat([owners[each] for each in ("name", "user", "part")]).unique())
        owners = owners.with_columns(pl.col("user", "part").replace(theirs))
        if rows == Rows.USERS:
            return owners.with_columns(pl.col("name").replace(theirs))
        named = owners.filter(pl.col("name").is_in(list(theirs))).with_columns(_person="user")
        return (
            owners.with_columns(_person="user").with_columns(name=self._groups(named, "name")).drop("_person")
        )

    def bad_line(self, reject: Reject, cluster_id: int | None) -> Reject:
        """Mask a forgotten person's bad line throughout, since it is unknown which field is which."""
        text, reason = reject.text, reject.reason
        fields = map(str.strip, (_BETWEEN_FIELDS if cluster_id else _BETWEEN_WORDS).split(text))
        alone = [login for login in self.among(fields) if not self.mentions.marked(Mark.SHARED, login)]
        found = self.among([*alone, *_NAMED_USER.findall(text)])
        text, reason = map(self.mentions.replaced, (text, reason))
        for login, pseudonym in found.items():
            text, reason = (re.sub(as_word(login), pseudonym, each) for each in (text, reason))
        if found:
            text = _MASKED.sub(lambda match: match[1] or "*", text)
            text = re.sub(r"(?<![\w.:-])\d+(?![\w.:-])", lambda match: self.user(match[0], cluster_id), text)
            reason = _QUOTED.sub("'*'", reason)
        return reject._replace(text=text, reason=reason)

    def _find(self, login: str) -> Pseudonym | None:
        return self._by_digest.get(Pseudonym.digest_of(self._salt, login)) if self._names else None

    def _people(
        self, rows: pl.DataFrame, columns: Personal, cluster_id: int, users: pl.Series | None
    ) -> pl.Expr:
        """Give each row the pseudonym of its user, or null."""
        nobody = pl.lit(None, pl.String)
        login, uid = (
            pl.col(name).cast(pl.String) if name in rows else nobody for name in (columns.user, columns.uid)
        )
        said = rows.select(pl.coalesce(login, uid)).to_series().drop_nulls().unique()
        theirs = {name: stored for name in said if (stored := self.user(name, cluster_id)) in self._names}
        by_name = pl.coalesce(login, uid).replace_strict(theirs, default=None, return_dtype=pl.String)
        by_job = nobody if users is None else pl.when(login.is_null()).then(pl.lit(users, pl.String))
        return pl.coalesce(by_name if theirs else nobody, by_job)

    def _groups(self, rows: pl.DataFrame, column: str) -> pl.Expr:
        result = pl.col(column)
        for name, user in rows.select(column, "_person").drop_nulls(column).unique().iter_rows():
            if (stored := self.group(name, user=user or "")) != name:
                here = (pl.col(column) == name) & pl.col("_person").eq_missing(user)
                result = pl.when(here).then(pl.lit(stored)).otherwise(result)
        return result

    def _in_slot(self, match: re.Match[str]) -> str:
        return self.user(match[0]) if match.lastgroup == "user" else self.group(match[0])


def renamed_by_mistake() -> Iterator[str]:
    """Yield a reason to close no month for each queue, QOS or GPU type that got a pseudonym.

    New jobs have the real name again, so rates for the pseudonym miss them.
    """
    for name in Pseudonym.objects.filter(marks__isnull=True).values_list("name", flat=True):
        if Owner.objects.filter(Q(queue=name) | Q(qos=name) | Q(gpu_type=name)).exists():
            yield (
                f"A queue, QOS or GPU type became {name} when a login of its name was forgotten, so its "
                "rates miss some jobs. Run `hpcreport forgetperson` for that login again."
            )


def as_word(login: str) -> str:
    """Return a pattern for the login in any case, with no letter or digit beside it."""
    return rf"(?i)(?<![^\W_]){re.escape(login)}(?![^\W_])"
