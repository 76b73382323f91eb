"""The organization and names."""

from django_filters import rest_framework as filters
from rest_framework import serializers

from accounting.api.rules.base import RuleSerializer, RuleViewSet
from accounting.usage.models import FullName, OrgUnit, Placement
from scheduler.web.api import StrictFilterSet


class OrgUnitSerializer(RuleSerializer):
    parent = serializers.SlugRelatedField[OrgUnit](  # type: ignore[assignment]
        "code", queryset=OrgUnit.objects.all(), required=False, allow_null=True
    )

    class Meta:
        model = OrgUnit
        fields = ["id", "code", "name", "parent"]


class OrgUnitViewSet(RuleViewSet):
    """Schools, departments and institutes."""

    queryset = OrgUnit.objects.select_related("parent")
    serializer_class = OrgUnitSerializer


class PlacementSerializer(RuleSerializer):
    unit = serializers.SlugRelatedField[OrgUnit]("code", queryset=OrgUnit.objects.all())

    class Meta:
        model = Placement
        fields = ["id", "group", "unit", "first_date"]


class PlacementFilterSet(StrictFilterSet):
    group = filters.CharFilter()


class PlacementViewSet(RuleViewSet):
    """Each group's dated places in the organization."""

    queryset = Placement.objects.select_related("unit")
    serializer_class = PlacementSerializer
    filterset_class = PlacementFilterSet


class FullNameSerializer(RuleSerializer):
    class Meta:
        model = FullName
        fields = ["id", "login", "name", "email", "institution"]


class FullNameFilterSet(StrictFilterSet):
    login = filters.CharFilter()


class FullNameViewSet(RuleViewSet):
    """The names of people and groups."""

    queryset = FullName.objects.all()
    serializer_class = FullNameSerializer
    filterset_class = FullNameFilterSet
