"""Changes to rates."""

from datetime import date
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.db import transaction

from accounting.billing.models import Rate
from scheduler.models import Cluster


@transaction.atomic
def set_rate(
    *,
    price: Decimal | str,
    first_date: date,
    last_date: date | None = None,
    cluster_name: str | None = None,
    **scope: str,
) -> Rate:
    """Replaces a rate of the same scope and first day. Raises ValidationError."""
    clusters = {cluster.name: cluster for cluster in Cluster.objects.all()}
    if cluster_name is not None and cluster_name not in clusters:
        known = ", ".join(clusters) or "none"
        raise ValidationError({"cluster": f"There is no cluster named {cluster_name!r}. Known: {known}."})
    rate = Rate(cluster=clusters.get(cluster_name or ""), first_date=first_date, **scope)
    rate = Rate.objects.filter(**rate.scope, first_date=first_date).first() or rate
    before = (rate.price, rate.last_date)
    rate.price, rate.last_date = price, last_date
    rate.full_clean()
    if (rate.price, rate.last_date) != before:
        rate.save()
    return rate
