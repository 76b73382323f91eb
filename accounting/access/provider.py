"""Asks the OpenID provider who someone is."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from filelock import FileLock, Timeout

from accounting.access.directory import Person, Unreachable
from accounting.access.models import DirectoryAccount

logger = logging.getLogger(__name__)
_NAMES = {"first_name": "given_name", "last_name": "family_name"}
_SECONDS = 10


def client() -> Any:
    # An optional extra.
    from authlib.integrations.django_client import OAuth

    given = settings.OIDC
    return OAuth().register(
        "provider",
        client_id=given["client_id"],
        client_secret=given["client_secret"],
        server_metadata_url=f"{given['url']}/.well-known/openid-configuration",
        client_kwargs={
            "scope": given["scopes"],
            "code_challenge_method": "S256",
            "default_timeout": _SECONDS,
        },
    )


def person_in(provider: Any, token: Any, identity: dict[str, Any]) -> Person:
    """Return the person whom a token is for.

    `identity` has the ID token's claims. Providers put the others there, or give them only when asked.
    """
    more = _userinfo(provider, token, identity["sub"])
    claims, name = (more or {}) | identity, settings.OIDC["groups"]
    # Someone in many groups gets a pointer to them, or a flag, in place of the claim.
    is_left_out = more is None or name in (claims.get("_claim_names") or ()) or claims.get("hasgroups")
    details = {key: str(claims[each]) for key, each in _NAMES.items() if claims.get(each)}
    # An address counts as verified only by the answer that gives it.
    for answer in (more or {}, identity):
        if answer.get("email") and answer.get("email_verified") in (True, "true"):
            details["email"] = str(answer["email"])
    return Person(
        source=DirectoryAccount.Source.OIDC,
        issuer=str(identity["iss"]),
        subject=str(identity["sub"]),
        login=str(claims.get(settings.OIDC["login"], "")),
        roles=None if is_left_out and name not in claims else _roles(claims.get(name) or []),
        details=details,
        unverified_email="" if "email" in details else str(claims.get("email", "")),
        refresh_token=token.get("refresh_token", ""),
    )


def look_up(link: DirectoryAccount) -> Person | None:
    """Trade the link's refresh token for the next, and return its person, or None if that proves nothing.

    Raises `Unreachable`.
    """
    provider = client()
    try:
        # One provider's secret must not go to the next.
        if provider.load_server_metadata()["issuer"] != link.issuer:
            return None
        token = provider.fetch_access_token(grant_type="refresh_token", refresh_token=link.refresh_token)
        link.refresh_token = token.get("refresh_token") or link.refresh_token
        if "id_token" in token:
            return person_in(provider, token, dict(provider.parse_id_token(token, nonce=None)))
    # Its libraries raise several unrelated kinds for an answer that they reject.
    except Exception as error:
        if getattr(error, "error", None) != "invalid_grant":
            raise Unreachable(str(error)) from error
        link.refresh_token = ""
        return None
    # Without an ID token, an answer with no groups doesn't show that they have none.
    more = _userinfo(provider, token, link.subject) or {}
    return (
        person_in(provider, token, more | {"iss": link.issuer}) if settings.OIDC["groups"] in more else None
    )


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Make a request wait for the answer that another is getting. Raises `Unreachable`."""
    try:
        with FileLock(settings.DATA_DIR / "openid.lock", timeout=_SECONDS):
            yield
    except Timeout as error:
        raise Unreachable("An earlier question is still unanswered.") from error


def _userinfo(provider: Any, token: Any, subject: str | None) -> dict[str, Any] | None:
    """Ask the provider for the subject's further claims. Return None if the call fails."""
    if "userinfo_endpoint" not in provider.server_metadata:
        return {}
    try:
        answer = dict(provider.userinfo(token=token))
    except Exception as error:
        logger.warning("The provider's userinfo call failed: %a", error)
        return None
    return answer if answer.get("sub") == subject else None


def _roles(groups: object) -> frozenset[str]:
    folded = {str(group).casefold() for group in (groups if isinstance(groups, list) else [groups])}
    return frozenset(role for role, group in settings.DIRECTORY_ROLES if group.casefold() in folded)
