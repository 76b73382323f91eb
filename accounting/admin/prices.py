"""The Price list page."""

from django import forms
from django.http import HttpRequest, HttpResponse

from accounting.admin.base import page
from accounting.admin.tables import shown
from accounting.billing.policies.tables import may_apply, may_export
from accounting.billing.publishing.asking import ListForm
from accounting.billing.quoting import QuoteForm, quote
from accounting.usage.resources import Resource


def price_list_page(request: HttpRequest) -> HttpResponse:
    form = ListForm(request.GET, user=request.user)
    if not form.is_valid():
        return page(request, "accounting/prices", status=400, title="Price list", form=form)
    if form.cleaned_data["format"] == "pdf":
        return form.download()
    prices = form.answer()
    job = QuoteForm(request.GET if {"cores", "hours"} & request.GET.keys() else None, user=request.user)
    job.rules, job.audience = form.rules, form.audience
    answer = quote(job)
    return page(
        request,
        "accounting/prices",
        status=400 if job.errors else 200,
        title="Price list",
        form=form,
        prices=prices,
        sections=[(each, [shown(table) for table in each.tables]) for each in prices.sections],
        job=job,
        job_fields=_asked(job),
        quote=answer,
        may_apply=may_apply(request.user),
        may_export=may_export(request.user),
    )


def _asked(job: QuoteForm) -> list[forms.BoundField]:
    """Return the fields that matter on this site. The day is that of the list."""
    # One of the user's groups is chosen from the start, so that the quote has the prices of its payers.
    if groups := sorted(job.audience.groups or ()):
        job.fields["group"].widget = forms.Select(choices=[(name, name) for name in groups])
    is_needed = {
        "on": False,
        "cluster": len(job.rules.clusters) > 1,
        "group": job.audience.groups != frozenset(),
        "billing": any(
            each.resource == Resource.BILLING and job.audience.sees_class(each.rate_class)
            for each in job.rules.rates
        ),
    }
    return [field for field in job if is_needed.get(field.name, True)]
