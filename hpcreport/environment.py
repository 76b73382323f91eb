"""Turns the `HPCREPORT_*` variables and the data folder into values for the settings."""

import os
import re
from collections.abc import Callable
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import environ
import platformdirs
import tzlocal
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock


def setting(name: str, default: str = "") -> str:
    return os.environ.get(f"HPCREPORT_{name}", "").strip() or default


def listed(name: str, shape: str, example: str) -> list[str]:
    entries = [entry.strip() for entry in setting(name).split(",") if entry.strip()]
    for entry in entries:
        if not re.fullmatch(shape, entry):
            raise ImproperlyConfigured(f"HPCREPORT_{name}: {entry!r} must look like {example}.")
    return entries


def full_path(name: str, example: str) -> str:
    if (path := setting(name)) and not path.startswith("/"):
        raise ImproperlyConfigured(f"HPCREPORT_{name}: {path!r} must be a full path, such as {example}.")
    return path


def currency() -> str:
    code = setting("CURRENCY", "USD").upper()
    if not re.fullmatch("[A-Z]{3}", code):
        raise ImproperlyConfigured(f"HPCREPORT_CURRENCY: {code!r} is not a code such as USD or EUR.")
    return code


def mail_server() -> dict[str, Any]:
    """Return Django's `EMAIL_*` settings. The host is empty if there is no server."""
    url, ports = setting("EMAIL_URL"), {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}
    scheme = url.partition("://")[0]
    # The message leaves the URL out, since it may hold a password.
    wrong = ImproperlyConfigured(
        "HPCREPORT_EMAIL_URL must look like smtp://host:25, smtp+tls://user:password@host or smtp+ssl://host."
    )
    try:
        config = dict(environ.Env.email_url_config(url or "smtp://"))
    except (ValueError, ImproperlyConfigured) as error:
        raise wrong from error
    if url and not (scheme in ports and config["EMAIL_HOST"]):
        raise wrong
    return config | {
        "EMAIL_HOST": config["EMAIL_HOST"] or "",
        "EMAIL_PORT": config["EMAIL_PORT"] or ports.get(scheme),
    }


def trusted_proxies() -> list[IPv4Network | IPv6Network]:
    try:
        networks = [ip_network(entry) for entry in listed("TRUSTED_PROXIES", r"\S+", "127.0.0.1")]
    except ValueError as error:
        raise ImproperlyConfigured(f"HPCREPORT_TRUSTED_PROXIES: {error}.") from error
    if networks and len(setting("PROXY_SECRET")) < 32:
        raise ImproperlyConfigured(
            "HPCREPORT_TRUSTED_PROXIES needs HPCREPORT_PROXY_SECRET, of at least 32 characters."
        )
    return networks


def sso_header() -> str:
    name = setting("SSO_HEADER")
    # The server drops headers with underscores, since Django can't tell them from those with dashes.
    if not re.fullmatch("[A-Za-z0-9-]*", name):
        raise ImproperlyConfigured(f"HPCREPORT_SSO_HEADER: {name!r} must look like X-Remote-User.")
    if name and not trusted_proxies():
        raise ImproperlyConfigured("HPCREPORT_SSO_HEADER needs HPCREPORT_TRUSTED_PROXIES.")
    return name


def whole_number(name: str, default: int, *, most: int) -> int:
    text = setting(name, str(default))
    if not text.isdecimal() or not 0 < int(text) <= most:
        raise ImproperlyConfigured(f"HPCREPORT_{name}: {text!r} is not a whole number from 1 to {most}.")
    return int(text)


def data_dir() -> Path:
    folder = Path(setting("DATA_DIR") or platformdirs.user_data_dir("hpcreport")).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"HPCREPORT_DATA_DIR: cannot create {folder}: {error.strerror}") from error
    return folder


def remembered(path: Path, first_value: Callable[[], str]) -> str:
    """Return the text of a private file, which the first caller writes."""
    if not path.exists():
        with FileLock(path.with_name("setup.lock")):
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                draft.write_text(first_value() + "\n")
                draft.rename(path)
    return path.read_text().strip()


def time_zone(folder: Path) -> str:
    chosen = setting("TIME_ZONE")
    if chosen:
        try:
            ZoneInfo(chosen)
        except (KeyError, ValueError, OSError) as error:
            raise ImproperlyConfigured(
                f"HPCREPORT_TIME_ZONE: {chosen!r} is not a zone such as Europe/Berlin."
            ) from error
    first = remembered(folder / "time-zone", lambda: chosen or _machine_zone())
    return chosen or first


def _machine_zone() -> str:
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (KeyError, ValueError) as error:
        raise ImproperlyConfigured(
            "This machine's time zone has no name. Set HPCREPORT_TIME_ZONE."
        ) from error


def database(folder: Path) -> dict[str, Any]:
    url = setting("DATABASE_URL")
    if url and not url.startswith(("mysql://", "sqlite://")):
        raise ImproperlyConfigured("HPCREPORT_DATABASE_URL must start with mysql:// or sqlite://.")
    config: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "hpcreport.sqlite3"}
    if url:
        config = dict(environ.Env.db_url_config(url))
    if config["ENGINE"].endswith("mysql"):
        options: dict[str, Any] = {
            "charset": "utf8mb4",
            "local_infile": 1,
            "init_command": "SET sql_mode='STRICT_TRANS_TABLES'",
        }
    else:
        # Writers queue behind an import, however long, while readers carry on.
        options = {
            "transaction_mode": "IMMEDIATE",
            "timeout": 24 * 3600,
            "init_command": "PRAGMA page_size=16384; PRAGMA journal_mode=WAL; PRAGMA cache_size=-65536",
        }
    config["OPTIONS"] = options | config.get("OPTIONS", {})
    return config


def _extra(name: str, module: str) -> None:
    if not find_spec(module):
        raise ImproperlyConfigured(f"HPCREPORT_{name.upper()}_URL needs: pip install 'hpcreport[{name}]'")


def ldap() -> dict[str, str]:
    if not (url := setting("LDAP_URL")):
        return {}
    if not re.fullmatch(r"ldaps?://[^/\s]+/.+=.+", url):
        raise ImproperlyConfigured(
            "HPCREPORT_LDAP_URL must look like ldaps://ldap.example.org/dc=example,dc=org."
        )
    _extra("ldap", "ldap")
    names = ("bind_dn", "bind_password", "group_base", "ca_file")
    given = {name: setting(f"LDAP_{name.upper()}") for name in names}
    if given["ca_file"] and not (Path(given["ca_file"]).is_file() and os.access(given["ca_file"], os.R_OK)):
        raise ImproperlyConfigured(f"HPCREPORT_LDAP_CA_FILE: cannot read {given['ca_file']}.")
    return {"url": url, "login": setting("LDAP_LOGIN", "uid"), **given}


def openid() -> dict[str, str]:
    if not (url := setting("OIDC_URL").rstrip("/")):
        return {}
    given = {name: setting(f"OIDC_{name.upper()}") for name in ("client_id", "client_secret")}
    if not (
        all(given.values())
        and re.fullmatch(r"https://\S+|http://(localhost|127\.0\.0\.1)(:\d+)?(/\S*)?", url)
    ):
        raise ImproperlyConfigured(
            "HPCREPORT_OIDC_URL must be an https address, with HPCREPORT_OIDC_CLIENT_ID and _SECRET."
        )
    _extra("oidc", "authlib")
    defaults = {"scopes": "openid profile email", "login": "preferred_username", "groups": "groups"}
    given |= {name: setting(f"OIDC_{name.upper()}", each) for name, each in defaults.items()}
    return {"url": url, **given}


def directory_roles() -> list[tuple[str, str]]:
    """Return pairs of a role and a directory's group."""
    pairs = [entry.partition("=") for entry in setting("DIRECTORY_ROLES").split(";") if entry.strip()]
    if not all(role.strip() and group.strip() for role, _, group in pairs):
        raise ImproperlyConfigured(
            "HPCREPORT_DIRECTORY_ROLES must look like Finance=hpc-finance;Operator=hpc-ops."
        )
    return [(role.strip(), group.strip()) for role, _, group in pairs]
