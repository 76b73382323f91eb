"""What every mirror shares, and how a reader's columns become model fields."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db import models

from scheduler.models.cluster import Cluster
from scheduler.models.fields import FreeTextField, NameField, RecordIdField, bulk_reference
from scheduler.tables import Columns, Kind

# Each cluster numbers its own records, so imports of different clusters share no counter.
IDS_PER_CLUSTER = 10**11
_FIELDS: dict[Kind, type[models.Field[Any, Any]]] = {
    Kind.NAME: NameField,
    Kind.TEXT: FreeTextField,
    Kind.JSON: models.JSONField,
    Kind.INTEGER: models.BigIntegerField,
    Kind.NUMBER: models.FloatField,
    Kind.TIME: models.DateTimeField,
    Kind.FLAG: models.BooleanField,
}


class Mirror(models.Model):
    """A scheduler's own record. Null means that no source has given the field."""

    id = RecordIdField(primary_key=True)
    cluster: "models.ForeignKey[Cluster, Cluster]" = bulk_reference(Cluster, related_name="+")
    import_id = models.IntegerField("import")
    line = models.BigIntegerField()

    class Meta:
        abstract = True


M = TypeVar("M", bound=type[Mirror])


def with_columns(columns: Columns) -> Callable[[M], M]:
    def add_fields(model: M) -> M:
        for name, kind in columns.items():
            label = name.removeprefix("ge_").replace("_", " ")
            _FIELDS[kind](verbose_name=label, null=True, blank=True).contribute_to_class(model, name)
        return model

    return add_fields
