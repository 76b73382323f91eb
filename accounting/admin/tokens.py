"""API tokens."""

from typing import Any

import knox.admin
from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html

from accounting.access.models import ApiToken
from accounting.access.tokens import ending_soon, expiry_notice, issue_token, site_address, tokens_managed_by
from accounting.admin.base import PagesAdmin
from accounting.people import hpcbalance, own

_MOST_WARNINGS = 3

# Knox's own page would let anyone who may add a token act as any user.
admin.site.unregister(knox.admin.models.AuthToken)


def warn_of_expiry(request: HttpRequest) -> None:
    """Warn of tokens that expire soon. A superuser sees everyone's, since a script's user never signs in."""
    tokens = tokens_managed_by(request.user).filter(Q(own_only=False) | Q(user=request.user.pk))
    for token in ending_soon(tokens, now=timezone.now())[:_MOST_WARNINGS]:
        text = '{} Replace it under <a href="{}">API tokens</a>.'
        address = reverse("admin:accounting_apitoken_changelist")
        messages.warning(request, format_html(text, expiry_notice(token), address))


class TokenForm(forms.Form):
    name = ApiToken._meta.get_field("name").formfield()
    days = forms.IntegerField(
        min_value=1,
        max_value=settings.LONGEST_TOKEN_DAYS,
        initial=settings.TOKEN_DAYS,
        required=False,
        help_text="It expires after this many days. A reminder comes before that.",
    )
    own_only = ApiToken._meta.get_field("own_only").formfield()

    class Media:
        js = ["accounting/token_form.js"]

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        users = User.objects.filter(is_active=True).order_by("username")
        self.fields["user"] = forms.ModelChoiceField(
            users if request.user.is_superuser else users.filter(username=request.user),
            initial=request.user.pk,
            help_text="The token has this user's permissions, unless it is for their own figures only.",
        )

    def clean(self) -> None:
        """Refuse a name that is taken, since reloading the page of a new token posts this form again."""
        user, name = self.cleaned_data.get("user"), self.cleaned_data.get("name")
        if not (user and name):
            return
        # The two posts of a double click take turns.
        User.objects.select_for_update().get(pk=user.pk)
        if ApiToken.objects.filter(user=user, name=name).exists():
            self.add_error(
                "name",
                f"{user} has a token of this name already, and it cannot be shown again. "
                "Delete that one, or choose another name.",
            )


@admin.register(ApiToken)
class ApiTokenAdmin(PagesAdmin):
    template_folder = "apitoken"
    list_display = fields = ("name", "user", "own_only", "starts_with", "created", "expires")
    list_filter = ["own_only"]
    readonly_fields = ["user", "own_only", "starts_with", "created", "expires"]
    search_fields = ["name", "user__username"]
    ordering = ["-created"]

    def starts_with(self, token: ApiToken) -> str:
        return f"{token.token_key[:8]}…"

    @admin.display(ordering="expiry")
    def expires(self, token: ApiToken) -> str:
        if token.expiry is None:
            return "never"
        day = timezone.localdate(token.expiry)
        return f"{day} (expired)" if token.expiry <= timezone.now() else str(day)

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiToken]:
        return tokens_managed_by(request.user)

    @transaction.atomic
    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = TokenForm(request)
        if not form.is_valid():
            return self.form_page(request, form, title="Add API token", verb="Create")
        token, secret = issue_token(**form.cleaned_data)
        self.log_addition(request, token, [{"added": {}}])
        # In the page itself: a message would pass through a cookie or the session table.
        shown: dict[str, Any] = {"secret": secret, "expires": self.expires(token)}
        if token.own_only:
            shown |= {"title": "Set up hpcbalance", "owner": token.user, **_for_hpcbalance(request)}
            return self.page(request, "hpcbalance", **shown)
        return self.page(request, "secret", title=f"API token “{token}”", **shown)


def _for_hpcbalance(request: HttpRequest) -> dict[str, object]:
    """Return the site's address for the lines to paste, or why they would not work."""
    if not own.open_clusters().exists():
        return {"refusal": "No cluster lets users see their own runs."}
    try:
        site = hpcbalance.checked_site(site_address(request))
    except hpcbalance.Failure as failure:
        return {"refusal": failure.args[1]}
    return {"site": site, "is_local": hpcbalance.is_this_host(site)}
