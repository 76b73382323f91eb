from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from accounting.access.tokens import issue_token


class Command(BaseCommand):
    help = "Prints a new API token, which has the user's permissions. Delete it in the admin to revoke it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--name", default="command line", help="what will use the token")
        parser.add_argument("--days", type=int, help=f"until it expires (default: {settings.TOKEN_DAYS})")

    def handle(self, *, username: str, name: str, days: int | None, **options: Any) -> None:
        try:
            _, secret = issue_token(user=User.objects.get(username=username), name=name, days=days)
        except User.DoesNotExist as error:
            raise CommandError(
                f"There is no user {username!r}. Add one in the admin, or with `hpcreport createsuperuser`."
            ) from error
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        self.stdout.write(secret)
