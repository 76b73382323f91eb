"""The changes that were stored although they looked like mistakes."""

from rest_framework import serializers

from accounting.billing.models import ForcedChange
from scheduler.web.api import ListViewSet


class ForcedChangeSerializer(serializers.ModelSerializer[ForcedChange]):
    class Meta:
        model = ForcedChange
        fields = ["id", "forced_at", "forced_by", "doubt"]


class ForcedChangeViewSet(ListViewSet):
    """The changes that were stored although they looked like mistakes."""

    queryset = ForcedChange.objects.all()
    serializer_class = ForcedChangeSerializer
    lookup_value_converter = "int"
