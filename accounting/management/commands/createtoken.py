from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import CommandError

from accounting.access.tokens import issue_token
from accounting.management.base import Job, SiteCommand


class Command(SiteCommand):
    job = Job.PEOPLE
    summary = "Print a new API token for a user."
    help = "It has the user's permissions. Delete it in the admin to revoke it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--name", default="command line", help="What will use the token.")
        parser.add_argument("--days", type=int, help=f"How long it lasts. By default, {settings.TOKEN_DAYS}.")
        parser.add_argument(
            "--own-only", action="store_true", help="It reads only the user's own figures, for hpcbalance."
        )

    def handle(self, *, username: str, name: str, days: int | None, own_only: bool, **options: Any) -> None:
        try:
            user = User.objects.get(username=username)
            _, secret = issue_token(user=user, name=name, days=days, own_only=own_only)
        except User.DoesNotExist as error:
            raise CommandError(
                f"There is no user {username!r}. Add one in the admin, or with `hpcreport createsuperuser`."
            ) from error
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        self.stdout.write(secret)
