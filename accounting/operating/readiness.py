"""Checks that the database is fit to serve: restored, upgraded, and able to store any text."""

from collections.abc import Sequence
from functools import cache

from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.http import HttpRequest, HttpResponse

from accounting.access.proxy import Handler
from accounting.imports.rebuilding import sums_are_current
from accounting.operating.backups import require_restored
from accounting.operating.busy import plain_answer


def check_character_set(
    *, databases: Sequence[str] | None = None, **arguments: object
) -> list[checks.Warning]:
    """Warn of MySQL columns that refuse some text. Django runs this for `migrate` and `check --database`."""
    if not databases or connection.vendor != "mysql":
        return []
    with connection.cursor() as cursor:
        # Tables keep the character set that the database had when they were created.
        cursor.execute(
            "SELECT default_character_set_name FROM information_schema.schemata "
            "WHERE schema_name = DATABASE() "
            "UNION SELECT character_set_name FROM information_schema.columns WHERE table_schema = DATABASE()"
        )
        others = sorted({name for (name,) in cursor.fetchall()} - {"utf8mb4", None})
    if not others:
        return []
    text = f"The database has the character set {', '.join(others)}, in which some text can't be saved."
    # Converting the tables in place would also replace the binary collation of names.
    hint = (
        "Create a new database with CHARACTER SET utf8mb4. To keep this one's data, run `hpcreport backup` "
        "here and `hpcreport restore` there."
    )
    return [checks.Warning(text, hint=hint, id="accounting.W001")]


def require_ready() -> None:
    require_restored()
    if not sums_are_current():
        raise ImproperlyConfigured("An upgrade of this site has not finished. Run `hpcreport migrate`.")


# A site that has been ready stays so, since its services are stopped for an upgrade.
require_ready_once = cache(require_ready)


def refuse_until_ready(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            if request.path != "/health/":
                require_ready_once()
        except ImproperlyConfigured as error:
            return plain_answer(request, str(error), status=503)
        return get_response(request)

    return middleware
