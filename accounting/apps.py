from importlib import import_module

from django.apps import AppConfig


class AccountingConfig(AppConfig):
    name = "accounting"

    def ready(self) -> None:
        # Operations send tasks by name, and only a worker would register them otherwise.
        import_module("accounting.tasks")

        from accounting.billing.costing import CurrentCosting
        from accounting.usage.reports import costing

        costing.current = CurrentCosting
