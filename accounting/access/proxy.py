"""What a trusted reverse proxy may say about a request: where it comes from, and who has signed on."""

from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare

from accounting.access.standing import Standing

SECRET_HEADER = "X-Hpcreport-Proxy-Secret"
_SIGNED_ON = "signed_on_by_proxy"

Handler = Callable[[HttpRequest], HttpResponse]


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_from_proxy(request: HttpRequest) -> bool:
    """Check the proxy's address and its secret, since every user of its machine has that address."""
    peer = _address(request.META.get("REMOTE_ADDR", ""))
    return (
        peer is not None
        and any(peer in network for network in settings.TRUSTED_PROXIES)
        and constant_time_compare(request.headers.get(SECRET_HEADER, ""), settings.PROXY_SECRET)
    )


def client_address(request: HttpRequest) -> str | None:
    # The proxy appends the last entry; the client may have made up the others.
    forwarded = _address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2])
    return str(forwarded) if forwarded and _is_from_proxy(request) else request.META.get("REMOTE_ADDR")


def single_sign_on(get_response: Handler) -> Handler:
    """Sign in the user whom the proxy names.

    Django's RemoteUserMiddleware would count each request of an unknown user as a failed login.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if settings.SSO_HEADER and not request.headers.get("Authorization", "").lower().startswith("token "):
            _follow(request, request.headers.get(settings.SSO_HEADER, "") if _is_from_proxy(request) else "")
        return get_response(request)

    return middleware


def _follow(request: HttpRequest, name: str) -> None:
    if request.user.is_authenticated and request.user.get_username() == name:
        return
    if request.session.get(_SIGNED_ON):
        auth.logout(request)
    user = User.objects.filter(username=name, is_active=True).first() if name else None
    # MySQL would also find a name that differs in case or accents.
    if user and user.username == name and not Standing.of(user).is_gone:
        auth.login(request, user, backend="accounting.access.backends.ConfiningBackend")
        request.session[_SIGNED_ON] = True
