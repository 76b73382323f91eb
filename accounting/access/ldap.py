"""Sign-in by LDAP. Only a site that has set it up imports this."""

import logging
import ssl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

import ldap
from django.conf import settings
from django.contrib.auth.backends import BaseBackend
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from ldap.dn import escape_dn_chars
from ldap.filter import escape_filter_chars

from accounting.access import directory, sessions
from accounting.access.logins import folded
from accounting.access.models import DirectoryAccount

logger = logging.getLogger(__name__)
_DETAILS = {"email": "mail", "first_name": "givenName", "last_name": "sn"}
# Those of OpenLDAP, Active Directory and 389 Directory Server. Unlike a login, none is given out again.
_IDS = ("entryUUID", "objectGUID", "nsUniqueId")
_STATE = ("createTimestamp", "userAccountControl", "nsAccountLock", "pwdAccountLockedTime")
_SECONDS = 10
_UNREACHABLE = "The directory can't be reached, so your password was not checked. Try again later."

# An entry's attributes, by their names in lower case.
Attributes = dict[str, list[bytes]]


class LdapBackend(BaseBackend):
    """A backend that only vouches for people. Their permissions come from their roles."""

    def authenticate(
        self, request: HttpRequest | None, username: str = "", password: str = "", **more: Any
    ) -> User | None:
        """Check the password. Where it is not at fault, raise `ValidationError`, which the form shows."""
        # LDAP takes an empty password for an anonymous bind, which succeeds.
        if not (username and password):
            return None
        try:
            if (person := _by_password(username, password)) is None:
                return None
            link = directory.signed_in(person)
        except directory.Refused as error:
            raise ValidationError(directory.REFUSED) from error
        except directory.Unreachable as error:
            logger.error("LDAP can't be asked: %s", error)
            # A password that is kept here has been tried, and that failure must count.
            if any(user.has_usable_password() for user in User.objects.filter(username=username)):
                return None
            raise ValidationError(_UNREACHABLE) from error
        if request is not None:
            sessions.vouched_for(request, link)
        return link.user

    def get_user(self, user_id: int) -> User | None:
        return User.objects.filter(pk=user_id, is_active=True).first()


def look_up(link: DirectoryAccount) -> directory.Person | None:
    """Return the link's person, or None if their entry is gone or disabled. Raises `Unreachable`."""
    name, subject = settings.LDAP["login"] if link.is_provisional else link.issuer, link.subject or ""
    value = escape_filter_chars(subject)
    if name == "objectGUID":
        value = "".join(f"\\{byte:02x}" for byte in uuid.UUID(subject).bytes_le)
    with _connected() as connection:
        entry = _entry(connection, f"({name}={value})")
        return _person(connection, *entry) if entry and not _is_disabled(entry[1]) else None


def _by_password(login: str, password: str) -> directory.Person | None:
    name = settings.LDAP["login"]
    with _connected() as connection:
        if not (entry := _entry(connection, f"({name}={escape_filter_chars(login)})")):
            return None
        dn, attributes = entry
        # A server may match more spellings than those whose failures are counted together.
        if folded(login) not in {folded(each.decode()) for each in attributes[name.lower()]}:
            return None
        person = _person(connection, dn, attributes)
        try:
            connection.simple_bind_s(dn, password)
        # Servers answer with the last three for an account that is locked or has no password.
        except (
            ldap.INVALID_CREDENTIALS,
            ldap.INAPPROPRIATE_AUTH,
            ldap.CONSTRAINT_VIOLATION,
            ldap.UNWILLING_TO_PERFORM,
        ):
            return None
        return None if _is_disabled(attributes) else person


@contextmanager
def _connected() -> Iterator[Any]:
    """Connect as the account that searches. Raises `Unreachable`, also for what fails within."""
    given, url = settings.LDAP, urlsplit(settings.LDAP["url"])
    is_local = url.hostname in ("localhost", "127.0.0.1", "::1")
    # A password never crosses a network in clear.
    starts_tls = url.scheme == "ldap" and bool(given["ca_file"] or not is_local)
    try:
        connection = ldap.initialize(f"{url.scheme}://{url.netloc}")
        try:
            connection.set_option(ldap.OPT_REFERRALS, 0)
            connection.set_option(ldap.OPT_NETWORK_TIMEOUT, _SECONDS)
            connection.set_option(ldap.OPT_TIMEOUT, _SECONDS)
            if starts_tls or url.scheme == "ldaps":
                _demand_certificate(connection)
            if starts_tls:
                connection.start_tls_s()
            connection.simple_bind_s(given["bind_dn"], given["bind_password"])
            yield connection
        finally:
            with suppress(ldap.LDAPError):
                connection.unbind_s()
    except ldap.LDAPError as error:
        told = error.args[0] if error.args and isinstance(error.args[0], dict) else {}
        cause = f"{told.get('desc', 'No answer in time')}. {told.get('info', '')}".strip()
        if isinstance(error, ldap.SERVER_DOWN | ldap.CONNECT_ERROR) and (starts_tls or url.scheme == "ldaps"):
            cause += " If the server is up, check its certificate and HPCREPORT_LDAP_CA_FILE."
        raise directory.Unreachable(cause) from error


def _demand_certificate(connection: Any) -> None:
    """Require a valid certificate, whatever the host's ldap.conf says.

    A connection's own TLS context inherits none of that configuration's files, so they are set again.
    """
    file, folder = ldap.OPT_X_TLS_CACERTFILE, ldap.OPT_X_TLS_CACERTDIR
    others = (ldap.OPT_X_TLS_CERTFILE, ldap.OPT_X_TLS_KEYFILE, ldap.OPT_X_TLS_CIPHER_SUITE)
    options = {option: ldap.get_option(option) for option in (file, folder, *others)}
    if settings.LDAP["ca_file"]:
        options |= {file: settings.LDAP["ca_file"], folder: None}
    elif not (options[file] or options[folder]):
        system = ssl.get_default_verify_paths()
        options |= {file: system.cafile} if system.cafile else {folder: system.capath}
    for option, value in options.items():
        if value:
            connection.set_option(option, value)
    connection.set_option(ldap.OPT_X_TLS_REQUIRE_CERT, ldap.OPT_X_TLS_DEMAND)
    try:
        connection.set_option(ldap.OPT_X_TLS_NEWCTX, 0)
    except ValueError as error:
        raise directory.Unreachable(
            f"{options[file] or options[folder]} has no usable certificate."
        ) from error


def _base() -> str:
    return unquote(urlsplit(settings.LDAP["url"]).path[1:])


def _entry(connection: Any, condition: str) -> tuple[str, Attributes] | None:
    """Return the DN and attributes of the person who meets the condition, if there is exactly one."""
    login = settings.LDAP["login"]
    wanted = [login, *_DETAILS.values(), *_IDS, *_STATE]
    rows = connection.search_s(_base(), ldap.SCOPE_SUBTREE, condition, wanted)
    # Referrals have no DN.
    found = [(dn, {name.lower(): values for name, values in each.items()}) for dn, each in rows if dn]
    return found[0] if len(found) == 1 and login.lower() in found[0][1] else None


def _text(attributes: Attributes, name: str) -> str:
    return attributes.get(name.lower(), [b""])[0].decode(errors="replace")


def _is_disabled(attributes: Attributes) -> bool:
    """Tell whether an administrator disabled the entry. Anyone can cause a lock with wrong passwords."""
    return (
        bool(int(_text(attributes, "userAccountControl") or 0) & 2)
        or _text(attributes, "nsAccountLock").lower() == "true"
        or _text(attributes, "pwdAccountLockedTime") == "000001010000Z"
    )


def _person(connection: Any, dn: str, attributes: Attributes) -> directory.Person:
    if not (issuer := next((name for name in _IDS if name.lower() in attributes), None)):
        raise directory.Unreachable(f"It shows none of {', '.join(_IDS)} for {dn}.")
    subject = _text(attributes, issuer)
    if issuer == "objectGUID":
        subject = str(uuid.UUID(bytes_le=attributes["objectguid"][0]))
    # It is the directory's own spelling: its searches ignore case.
    login, created = _text(attributes, settings.LDAP["login"]), _text(attributes, "createTimestamp")
    return directory.Person(
        source=DirectoryAccount.Source.LDAP,
        issuer=issuer,
        subject=subject,
        login=login,
        roles=frozenset(
            role for role, group in settings.DIRECTORY_ROLES if _is_member(connection, group, dn, login)
        ),
        details={key: text for key, name in _DETAILS.items() if (text := _text(attributes, name))},
        created_at=datetime.strptime(created[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC) if created else None,
    )


def _is_member(connection: Any, group: str, dn: str, login: str) -> bool:
    """Tell whether the person is in the group, given as a DN or a name.

    A name stands for one entry, directly under the groups' base: people may make groups elsewhere.
    """
    if "=" not in group:
        group = f"cn={escape_dn_chars(group)},{settings.LDAP['group_base'] or _base()}"
    dn, login = escape_filter_chars(dn), escape_filter_chars(login)
    members = f"(|(member={dn})(uniqueMember={dn})(memberUid={login}))"
    try:
        return any(found for found, _ in connection.search_s(group, ldap.SCOPE_BASE, members, ["1.1"]))
    except (ldap.NO_SUCH_OBJECT, ldap.REFERRAL, ldap.INVALID_DN_SYNTAX):
        logger.warning("LDAP has no group %s. Give its DN in HPCREPORT_DIRECTORY_ROLES.", group)
        return False
