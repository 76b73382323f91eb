#!/usr/bin/env python3
"""Print your groups' balances and limits, your storage and your costliest recent runs.

Get a token from "Your usage" on the site, and keep it in a file that only you can read.
Exit status: 0 done, 1 no usable answer from the site, 2 wrong set-up, 3 token refused.
"""

# This file is copied to login nodes by itself, so it must run on Python 3.6 with only the standard library.

import argparse
import http.client
import ipaddress
import json
import os
import re
import ssl
import stat
import sys
import threading
import urllib.error
import urllib.request
from decimal import Decimal
from pathlib import Path
from typing import Any, Iterator, List, Sequence

# A site writes its own address here in the copies that it hands out.
SITE = ""
TOKEN_FILE = "~/.config/hpcbalance/token"
NO_ANSWER, SET_UP, REFUSED = 1, 2, 3
LARGEST_ANSWER = 5_000_000


class Failure(Exception):
    """Its arguments are the exit status and the message."""


def read_token(name: str) -> str:
    try:
        with Path(name).expanduser().open("rb") as file:
            facts, content = os.fstat(file.fileno()), file.read(1000)
    except FileNotFoundError:
        raise Failure(
            SET_UP, f'There is no token in {name}. Get one from "Your usage" on the site.'
        ) from None
    except (OSError, KeyError, RuntimeError) as error:
        raise Failure(SET_UP, f"Cannot read {name}: {getattr(error, 'strerror', error)}.") from None
    if facts.st_uid != os.geteuid():
        raise Failure(SET_UP, f"{name} belongs to another user, so it is not used.")
    if stat.S_IMODE(facts.st_mode) & 0o077:
        raise Failure(
            SET_UP, f"Others can read or change {name}. Replace the token, and run: chmod 600 {name}"
        )
    token = content.decode("utf-8-sig", "replace").strip()
    if not re.fullmatch("[0-9a-f]{64}", token):
        raise Failure(SET_UP, f"{name} must hold the token's 64 characters, and nothing else.")
    return token


def is_this_host(site: str) -> bool:
    host = re.sub(r"^https?://|(:[0-9]+)?/?$", "", site).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_site(address: str) -> str:
    """Return the site's address, if a token may be sent there."""
    if not address:
        raise Failure(SET_UP, "This copy knows no site. Give --url, or set HPCBALANCE_URL.")
    # Nothing that two parsers could read differently passes, such as a user's name before the host.
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?/?", address, re.ASCII):
        raise Failure(SET_UP, "The site's address must look like https://usage.example.org, with no path.")
    if address.startswith("http:") and not is_this_host(address):
        raise Failure(SET_UP, f"{address} is plain HTTP, which shows your token to the network. Use https.")
    return address.rstrip("/")


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


def fetch(site: str, token: str, runs: int) -> Any:
    # A proxy only tunnels HTTPS, but would read a token in plain HTTP, which goes only to this host.
    proxies = urllib.request.ProxyHandler({} if is_this_host(site) else None)
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context())
    headers = {"Authorization": f"Token {token}", "Accept": "application/json", "User-Agent": "hpcbalance"}
    request = urllib.request.Request(f"{site}/api/v1/me/balance/?runs={runs}", headers=headers)
    try:
        with urllib.request.build_opener(proxies, secure, NoRedirects).open(request) as response:
            return json.loads(response.read(LARGEST_ANSWER).decode("utf-8"))
    except urllib.error.HTTPError as error:
        raise refusal(site, error) from None
    except (OSError, OverflowError, http.client.HTTPException) as error:
        cause = str(getattr(error, "reason", error))
        hint = " SSL_CERT_FILE can name your centre's certificate." if "CERTIFICATE" in cause else ""
        raise Failure(NO_ANSWER, f"Cannot reach {site}: {cause}.{hint}") from None


def refusal(site: str, error: urllib.error.HTTPError) -> Failure:
    if 300 <= error.code < 400:
        target = error.headers.get("Location", "")[:200]
        return Failure(NO_ANSWER, f"{site} redirects to {target}, and the token is not sent on.")
    try:
        detail = json.loads(error.read(10_000).decode("utf-8"))["detail"][:200]
    except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
        detail = f"{error.code} {error.reason}."
    if error.code in (401, 403):
        return Failure(REFUSED, f"The token was refused: {detail} Get a new one at {site}/admin/me/")
    return Failure(NO_ANSWER, f"{site} answered: {detail}")


def fetch_within(seconds: float, site: str, token: str, runs: int) -> Any:
    """Give up on time. A socket's own time-out covers neither the name service nor a trickling answer."""
    results: List[Any] = []

    def work() -> None:
        try:
            results.append(fetch(site, token, runs))
        except Exception as error:
            results.append(error)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(seconds)
    if not results:
        raise Failure(NO_ANSWER, f"{site} did not answer within {seconds:g} s.")
    if isinstance(results[0], Exception):
        raise results[0]
    return results[0]


def safe(text: object) -> str:
    """Replace what could steer a terminal, and what its encoding lacks."""
    encoding = sys.stdout.encoding or "ascii"
    shown = "".join(each if each.isprintable() else "?" for each in str(text))
    return shown.encode(encoding, "replace").decode(encoding)


def number(value: Any) -> str:
    """Spell a figure to two places, unless that would make it look like nothing."""
    figure = Decimal(value)
    return f"{figure if 0 < figure < 0.01 else round(figure, 2):,f}"


def hours(seconds: int) -> str:
    return f"{seconds / 3600:,.1f}"


def size(count: Any) -> str:
    if count is None:
        return "-"
    power = min((len(str(int(count))) - 1) // 3, 5)
    return f"{count / 1000**power:,.{1 if power else 0}f} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def table(title: str, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Yield a table without its empty columns. A heading that starts with > is one of figures."""
    if not rows:
        return
    columns = []
    for heading, cells in zip(headings, zip(*rows)):
        if any(cell not in (None, "-") for cell in cells):
            texts = [heading.lstrip(">"), *("-" if cell is None else safe(cell) for cell in cells)]
            pad, width = str.rjust if heading.startswith(">") else str.ljust, max(map(len, texts))
            columns.append([pad(text, width) for text in texts])
    yield from ("", title)
    yield from ("  ".join(cells).rstrip() for cells in zip(*columns))


def as_lines(data: Any) -> Iterator[str]:
    yield f"Figures of {data['user']} on {data['date']}"
    yield from (f"STOPPED: {each['text']}" for each in data["stops"])
    if not (data["balances"] or data["limits"]):
        yield "No group in which you ran in the last twelve months has an allocation or a limit."
    pools = [(each["name"], each["allocated"], each) for each in data["balances"]]
    pools += [("Limit", each["limit"], each) for each in data["limits"]]
    yield from table(
        "Balances",
        ("Group", "What", ">Left", ">Of", "Unit", "Until", "Runs out"),
        [
            (
                *(each["group"], name, ("" if each["is_complete"] else "at most ") + number(each["left"])),
                *(number(whole), each["unit"], each["to"], each["runs_out_date"]),
            )
            for name, whole, each in pools
        ],
    )
    yield from table(
        "Your storage",
        ("Where", ">Used", ">Quota", ">%", ">Files"),
        [
            (
                *(", ".join(each["place"]), size(each["used_bytes"]), size(each["quota_bytes"] or None)),
                *(each["percent"], None if each["files"] is None else f"{each['files']:,}"),
            )
            for each in data["storage"]
        ],
    )
    yield from table(
        f"Your costliest runs of the last {data['days']} days",
        ("Job", "Name", "Cluster", "Group", "Day", ">Units", ">Core-hours", ">GPU-hours"),
        [
            (
                *(each["job_id"], each["name"][:24], each["cluster"], each["group"], each["date"]),
                *(each["units"] and number(each["units"]), hours(each["core_seconds"])),
                hours(each["gpu_seconds"]) if each["gpu_seconds"] else None,
            )
            for each in data["runs"]
        ],
    )


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hpcbalance", description=__doc__)
    add, site = parser.add_argument, os.environ.get("HPCBALANCE_URL") or SITE
    add("--json", action="store_true", help="print JSON in place of tables")
    add("--runs", type=int, default=5, metavar="N", help="list so many runs, from 0 to 50 (default: 5)")
    add("--url", default=site, help="the site (default: HPCBALANCE_URL, or the one that this copy came from)")
    add("--token-file", default=TOKEN_FILE, metavar="FILE", help=f"default: {TOKEN_FILE}")
    add("--timeout", type=float, default=20, metavar="SECONDS", help="give up after this time (default: 20)")
    given = parser.parse_args()
    if not (0 <= given.runs <= 50 and 0 < given.timeout <= 3600):
        raise Failure(SET_UP, "--runs takes 0 to 50, and --timeout more than 0 and at most 3600 seconds.")
    return given


def report(given: argparse.Namespace) -> str:
    site, token = checked_site(given.url), read_token(given.token_file)
    try:
        data = fetch_within(given.timeout, site, token, given.runs)
        # The tables are made for JSON too, since that shows whether the answer is the one expected.
        lines = [safe(line) for line in as_lines(data)]
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError):
        raise Failure(
            NO_ANSWER, f"The answer of {site} is not a balance. Is that the right address?"
        ) from None
    return json.dumps(data, indent=2) if given.json else "\n".join(lines)


def main() -> int:
    try:
        print(report(options()), flush=True)
    except Failure as failure:
        print(safe(f"hpcbalance: {failure.args[1]}"), file=sys.stderr)
        return int(failure.args[0])
    except BrokenPipeError:
        # Python would otherwise complain as it flushes at the end.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
