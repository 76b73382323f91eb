from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class AccountingConfig(AppConfig):
    name = "accounting"

    def ready(self) -> None:
        # Operations send tasks by name, and only a worker would register them otherwise.
        import_module("accounting.tasks")

        from accounting.access.roles import complete_roles
        from accounting.billing.costing import CurrentCosting
        from accounting.usage.reports import costing

        costing.current = CurrentCosting
        post_migrate.connect(complete_roles, sender=self)
