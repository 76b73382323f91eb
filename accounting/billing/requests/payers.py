"""Requests for other payers, or other shares."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q

from accounting.billing.changes.applying import doubt, store
from accounting.billing.models import CostCentre, Funding, GroupRequest
from accounting.billing.requests.base import Asking, Granted, Terms
from accounting.billing.rules.doubts import Doubt
from accounting.common.tables import plain, some
from accounting.usage.groups.known_names import nearest

MOST_PAYERS = 10


def _percentages(shares: list[dict[str, Any]]) -> dict[str, Decimal]:
    """Return each code's percentage, or raise ValidationError. A single payer needs none."""
    found: dict[str, Decimal] = {}
    try:
        if not 0 < len(shares) <= MOST_PAYERS:
            raise ValidationError(f"Give from 1 to {MOST_PAYERS} payers.")
        for each in shares:
            code = CostCentre._meta.get_field("code").clean(each["cost_centre"].strip(), None)
            if not code.isprintable():
                raise ValidationError(f"{code!r} is not a code.")
            if code in found:
                raise ValidationError(f"{code} is given twice.")
            given = each.get("share")
            if given in (None, "") and shares[1:]:
                raise ValidationError(f"Give the share of {code}.")
            share = "100" if given in (None, "") else str(given).strip(" %")
            found[code] = Funding._meta.get_field("share").clean(share, None)
        if (total := sum(found.values(), Decimal(0))) != 100:
            raise ValidationError(f"The shares add up to {plain(total)}%, and not to 100%.")
    except ValidationError as error:
        raise ValidationError({"shares": error.messages}) from error
    return {code: share for code, share in found.items() if share}


class ForPayers(Asking):
    """The codes are looked up only for Finance. A leader could otherwise try out which ones exist."""

    kind, title = GroupRequest.Kind.PAYERS, "Ask to change who pays"
    fields, required = ("shares", "first_date", "cluster"), ("shares", "first_date")
    terms = ("shares", "first_date")
    models = (Funding,)

    def complete(self, request: GroupRequest) -> None:
        shares = _percentages(request.shares).items()
        request.shares = [{"cost_centre": code, "share": plain(share)} for code, share in shares]

    def describe(self, request: GroupRequest) -> str:
        return self._text(request, vars(request))

    def grant(self, request: GroupRequest, terms: Terms) -> Granted:
        shares, day = _percentages(terms["shares"]), terms["first_date"]
        centres = {code: _centre(code, day) for code in shares}
        warnings = [text for centre in centres.values() for text in _warnings(centre, request.group)]
        whole = Funding.objects.filter(group=request.group, **dict.fromkeys(Funding.PARTS, ""))
        whole.filter(cluster=request.cluster, first_date=day).delete()
        for code, share in shares.items():
            place = {"group": request.group, "cluster": request.cluster, "first_date": day}
            store(Funding(cost_centre=centres[code], share=share, **place))
        kept = list(_exceptions(request, day))
        doubt(Doubt(text, ["kept", request.pk, text]) for text in kept)
        return Granted(" ".join([f"{self._text(request, terms)}.", *kept]).removesuffix("."), warnings)

    def _text(self, request: GroupRequest, terms: Terms) -> str:
        shares = (f"{plain(share)}% by {code}" for code, share in _percentages(terms["shares"]).items())
        where = f" on {request.cluster}" if request.cluster else ""
        return f"{', '.join(shares)}{where}, from {terms['first_date']}"


def _centre(code: str, day: date) -> CostCentre:
    if not (centre := CostCentre.objects.filter(code=code).first()):
        offer = nearest(code, CostCentre.objects.values_list("code", flat=True))
        raise ValidationError({"shares": f"No cost centre has the code {code!r}. Add it first.{offer}"})
    if centre.last_date and centre.last_date < day:
        raise ValidationError({"shares": f"Cost centre {code} ended on {centre.last_date}."})
    return centre


def _warnings(centre: CostCentre, group: str) -> Iterator[str]:
    funded = set(centre.funding.values_list("group", flat=True))
    if funded and group not in funded:
        yield f"{centre} has paid only for {some(sorted(funded))}. Check that its holder agrees."
    if centre.last_date:
        yield f"{centre} ends on {centre.last_date}."


def _exceptions(request: GroupRequest, day: date) -> Iterator[str]:
    """Name the group's other shares that would hold in place of the new ones."""
    rows = Funding.objects.filter(group=request.group).select_related("cluster")
    if request.cluster:
        rows = rows.filter(Q(cluster=request.cluster) | Q(cluster=None))
    places, later = set(), set()
    for row in rows:
        if row.part or (row.cluster and not request.cluster):
            places.add(" on ".join(filter(None, (row.part, str(row.cluster or "")))))
        elif row.cluster == request.cluster and row.first_date > day:
            later.add(row.first_date)
    if places:
        yield f"The shares that are set apart for {some(sorted(places))} stay as they are."
    if later:
        yield f"From {min(later)}, the shares that are stored for that day take over."
