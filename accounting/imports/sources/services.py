"""Requests to a scheduler's web service, by `http.client`, which follows no redirect and knows no proxy."""

import http.client
import mmap
import re
from contextlib import closing
from typing import IO

from accounting.imports.sources import allowed
from accounting.imports.sources.models import Source
from accounting.imports.sources.output import PIECE, Deadline, Failed, NotFound, append, short_text
from scheduler.collecting import Endpoint, Question

# A JSON web token, perhaps as the variable that a scheduler prints. No other file's text is ever sent.
_TOKEN = re.compile(r"\s*(?:\w+=)?([\w-]{8,}\.[\w-]+\.[\w-]+)\s*", re.ASCII)
# Where slurmrestd hands a bad token on to slurmdbd, it reports only that it got no connection.
_BAD_TOKEN_STATUSES = (401, 403, 502, 511)


def token_in(text: str) -> str | None:
    match = _TOKEN.fullmatch(text.removeprefix("\ufeff"))
    return match[1] if match else None


def fetch(*, source: Source, endpoint: Endpoint, question: Question, output: IO[bytes], nothing: str) -> None:
    address = allowed.address(source.url)
    token = _token(source, address)
    headers = {"Accept": "application/json", endpoint.token_header: token}
    if source.user_name:
        headers[endpoint.user_header] = source.user_name
    try:
        status = _get(address, endpoint.target(question), headers, output)
    except http.client.HTTPException as error:
        # Its text may quote the server, which may quote the token.
        raise Failed(f"{source.url} gave a broken answer ({type(error).__name__}).") from None
    except OSError as error:
        raise Failed(f"{source.url} cannot be reached: {error}") from None
    _blot_out(token, output)
    text = short_text(output) or ""
    is_answer = status == http.HTTPStatus.OK or (nothing and re.search(nothing, text))
    if not is_answer or re.search(endpoint.complaint, text):
        doubtful = status in _BAD_TOKEN_STATUSES or "authentication" in text.lower()
        hint = " The token may have expired." if doubtful else ""
        said = "; ".join(dict.fromkeys(re.findall(r'"(?:description|error)":\s*"([^"]+)"', text))) or text
        raise (NotFound if status == http.HTTPStatus.NOT_FOUND else Failed)(
            f"{source.url} gave an error (status {status}).{hint} {' '.join(said.split())[:500]}".strip()
        )


def _token(source: Source, address: allowed.Address) -> str:
    if source.token_file:
        with allowed.open_file(source.token_file) as file:
            token = token_in(file.read(PIECE).decode(errors="replace"))
        if not token:
            raise Failed(f"{source.token_file} holds no token.")
        return token
    if source.has_lost_token:
        raise Failed("The stored token was encrypted with another secret key. Enter it again.")
    if not source.token or source.token_address != str(address):
        raise Failed("No token has been entered for this URL.")
    return source.token


def _get(address: allowed.Address, target: str, headers: dict[str, str], output: IO[bytes]) -> int:
    deadline = Deadline()
    kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
    with closing(kind(address.host, address.port, timeout=deadline.left())) as connection:
        try:
            connection.request("GET", address.prefix + target, headers=headers)
            with connection.getresponse() as response:
                while piece := response.read1(PIECE):
                    append(output, piece)
                    deadline.left()
                if response.length:
                    raise http.client.IncompleteRead(b"")
                return response.status
        except TimeoutError:
            raise deadline.missed() from None


def _blot_out(token: str, output: IO[bytes]) -> None:
    """Overwrite the token, since an error page or a job's command line may quote it and would be stored."""
    output.flush()
    if output.tell():
        with mmap.mmap(output.fileno(), 0) as body:
            at = 0
            while (at := body.find(token.encode(), at)) >= 0:
                body[at : at + len(token)] = b"*" * len(token)
