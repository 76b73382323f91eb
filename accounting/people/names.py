"""Loads the names of people and groups: all rows, or none."""

import io
import re

from django.core.validators import MaxLengthValidator, validate_email
from django.db import transaction

from accounting.common.sheets import storing, tables, values
from accounting.common.sheets.cells import located, refusal
from accounting.imports.pseudonyms import Pseudonyms
from accounting.usage.groups.known_names import KnownNames, Spellings
from accounting.usage.groups.mentions import Mark
from accounting.usage.groups.renames import Renames
from accounting.usage.models import FullName, Owner
from scheduler.reading.text import plain


def checked_text(column: str, cell: str) -> str:
    MaxLengthValidator(120 if column.endswith("_name") else 254)(cell)
    if column == "email":
        validate_email(cell)
    return values.name(cell)


_SPELLINGS = {
    "login": "user username userid uid group",
    "name": "fullname displayname",
    "first_name": "givenname",
    "last_name": "surname familyname",
    "email": tables.EMAIL,
    "institution": "organization organisation",
}
_LAYOUT = tables.Layout("names", _SPELLINGS, ("login",), checked_text)
# Headings in other languages. They aren't read, since `Nom` may be a whole name or a surname.
_FOREIGN = re.compile(
    r"(pr[eé]|cog)?nome?(complet)?|(vor|nach)name|nombre|apellidos?|(voor|achter)?naam|navn|namn"
)


@transaction.atomic
def load_names(*, content: bytes, name: str) -> storing.Loaded:
    """Load Open XDMoD's names.csv, or a table with a header. Raises `BadFile`."""
    users, groups = set(Owner.objects.values_list("user", flat=True).distinct()), KnownNames().groups()
    renames = Renames()
    known = Spellings(users | groups | renames.followed.keys())
    if tables.has_header(content, name, _LAYOUT):
        contents = tables.read(io.BytesIO(content), name, _LAYOUT)
    else:
        rows = tables.bare_rows(content, name)
        _refuse_unknown_header(rows, name, known)
        contents = tables.read_bare(rows, name, ["login", "first_name", "last_name", "institution"], _LAYOUT)
    given: dict[str, tuple[int, dict[str, str]]] = {}
    for line, row in contents.rows:
        full = row.get("name") or " ".join(filter(None, (row.get("first_name"), row.get("last_name"))))
        fields = {"name": full} | {key: row[key] for key in ("email", "institution") if key in row}
        meant = known.of(row["login"])
        first, earlier = given.setdefault(meant[0] if len(meant) == 1 else row["login"], (line, fields))
        if not full:
            contents.problems.append((line, "There is no name."))
        elif earlier != fields:
            contents.problems.append((line, f"Line {first} says otherwise of {row['login']}."))
    if contents.problems:
        raise refusal(name, contents.problems)
    # A user keeps a name that a group has given up. As in a rename, the new name's own row wins.
    for old in [login for login in given if login in renames.followed and login not in users]:
        line, fields = given.pop(old)
        if (first := given.setdefault(renames.today(old), (line, fields))[0]) == line:
            contents.warnings += [(line, text) for text in renames.notes(old)]
        else:
            contents.warnings.append((line, f"{old} is now {renames.today(old)}, whose row is line {first}."))
    stored, forgotten, states = {each.login: each for each in FullName.objects.all()}, Pseudonyms(), []
    for login, (line, fields) in given.items():
        kept = _without_forgotten(login, fields, forgotten, users=users, groups=groups)
        if kept is None:
            contents.warnings.append((line, "This person has been forgotten, and is left out."))
        else:
            row = stored.get(login) or FullName(login=login)
            states.append(storing.store(row, kept, storing.history(name)))
    return storing.Loaded(f"Names: {storing.counted(states)}.", located(name, contents.warnings))


def _without_forgotten(
    login: str, fields: dict[str, str], forgotten: Pseudonyms, *, users: set[str], groups: set[str]
) -> dict[str, str] | None:
    """Return the fields without forgotten people, or None for such a person's own row.

    Another user who has the same name keeps it.
    """
    mentions = forgotten.mentions
    if forgotten.among([login]):
        return None
    if login in users:
        return fields
    has_address = mentions.marked(Mark.ADDRESS, fields.get("email", "").lower())
    if login not in groups:
        return None if has_address or mentions.marked(Mark.LOGIN, login.lower()) else fields
    # A group often bears its leader's name and address.
    return fields | {"name": mentions.replaced(fields["name"])[:255]} | ({"email": ""} if has_address else {})


def _refuse_unknown_header(rows: list[tuple[int, list[str]]], name: str, known: Spellings) -> None:
    """Refuse a first row that looks like a header, since it would be stored as a person."""
    (line, (login, *cells)), others = rows[0], [row[0] for _, row in rows[1:]]
    # A group's name often ends in `Group`, which is also a heading for the login.
    has_heading = any(
        _LAYOUT.column(cell) not in ("", "login") or _FOREIGN.fullmatch(plain(cell)) for cell in cells
    )
    stands_out = login != login.lower() and others and all(each == each.lower() for each in others)
    if (_LAYOUT.column(login) or has_heading or stands_out) and not known.of(login):
        reason = (
            f"{', '.join([login, *cells])[:120]!r} reads as a header, but not one that is known. Head the "
            "columns login and name, or login, first_name and last_name."
        )
        raise refusal(name, [(line, reason)])
