"""Sign-in by OpenID Connect: the authorization code flow, with PKCE."""

import logging
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from accounting.access import directory, sessions
from accounting.access.provider import client, person_in

logger = logging.getLogger(__name__)
_NO_GROUPS = (
    "The sign-in service did not tell your groups. Roles that come from them lapse a day after it last did."
)


def _provider() -> Any:
    if not settings.OIDC:
        raise Http404
    return client()


def start(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    request.session["openid_next"] = request.GET.get("next", "")
    try:
        return provider.authorize_redirect(request, request.build_absolute_uri(reverse("openid-finish")))
    except (OSError, ValueError) as error:
        return _failed(request, "The sign-in service can't be reached.", error)


def finish(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    try:
        token = provider.authorize_access_token(request)
        person = person_in(provider, token, dict(token["userinfo"]))
    # Its libraries raise several unrelated kinds for an answer that they reject.
    except Exception as error:
        return _failed(request, "The sign-in did not succeed.", error)
    try:
        link = directory.signed_in(person)
    except directory.Refused:
        text = directory.REFUSED if person.login else "The sign-in service did not tell your login."
        return _failed(request, text, person.subject)
    if person.roles is None and settings.DIRECTORY_ROLES:
        logger.warning("The provider did not tell the groups of %a.", link.user.username)
        messages.warning(request, _NO_GROUPS)
    sessions.vouched_for(request, link)
    wanted = request.session.pop("openid_next", "")
    auth.login(request, link.user, backend="accounting.access.backends.ConfiningBackend")
    return redirect(
        wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "admin:index"
    )


def _failed(request: HttpRequest, text: str, cause: object) -> HttpResponse:
    logger.warning("%s %a", text, cause)
    messages.error(request, text)
    return redirect("admin:login")
