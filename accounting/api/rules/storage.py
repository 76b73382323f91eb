"""Rates of storage."""

from typing import Any

from django.db.models import Model

from accounting.api.rules.base import RuleSerializer
from accounting.billing.models import StorageRate


class StorageRateSerializer(RuleSerializer):
    class Meta:
        model = StorageRate

    def row_and_options(self) -> tuple[Model, dict[str, Any]]:
        row, options = super().row_and_options()
        vars(row)["stated"] = list(self.validated_data)
        return row, options
