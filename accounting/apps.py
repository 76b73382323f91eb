from importlib import import_module

from django.apps import AppConfig
from django.contrib.admin import apps
from django.contrib.auth.signals import user_logged_in
from django.core import checks
from django.db.models.signals import post_migrate


class AccountingConfig(AppConfig):
    name = "accounting"
    default = True

    def ready(self) -> None:
        # Operations send tasks by name, and only a worker would register them otherwise.
        import_module("accounting.tasks")

        from accounting.access.logins import note_last_login
        from accounting.billing import currency
        from accounting.common import periods
        from accounting.imports.rebuilding import rebuild_after_upgrade
        from accounting.operating.readiness import check_character_set
        from accounting.people.roles import complete_roles

        # This app is ready before Django's own, whose receiver of the same id is then left out.
        user_logged_in.connect(note_last_login, dispatch_uid="update_last_login")
        checks.register(currency.check)
        periods.FIXED_FISCAL_MONTH[:] = [currency.fixed_fiscal_month]
        checks.register(check_character_set, checks.Tags.database)
        post_migrate.connect(complete_roles, sender=self)
        post_migrate.connect(rebuild_after_upgrade, sender=self)


class AdminConfig(apps.SimpleAdminConfig):
    """An admin whose pages are found by the URL list, so that most commands start a third faster."""

    default = False
    default_site = "accounting.admin.site.AdminSite"
