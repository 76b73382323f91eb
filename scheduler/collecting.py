"""How a scheduler is asked for its data. Nothing here runs a program or opens a connection."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

# None of these ends a counted value, or means something in a format for output.
_PUNCTUATION = "^~!@#&;<>?{}|$"


def random_delimiter() -> str:
    """Make a delimiter that users cannot foresee, so that their unescaped text can forge no record."""
    return "".join(secrets.SystemRandom().sample(_PUNCTUATION, 8))


@dataclass(frozen=True)
class Question:
    """What a collector asks for. Only a collector with windows is given `start` and `end`."""

    cluster: str = ""  # the scheduler's own name for it; empty for the local one
    start: datetime | None = None
    end: datetime | None = None
    api_version: str = ""
    delimiter: str = ""
    keep_environment: bool = False
    job_ids: tuple[str, ...] = ()  # only these jobs, as the scheduler prints them

    def window(self) -> tuple[datetime, datetime]:
        assert self.start and self.end
        return self.start, self.end


@dataclass(frozen=True)
class Program:
    name: str
    arguments: Callable[[Question], list[str]]
    environment: Mapping[str, str] = field(default_factory=dict)
    inherits: tuple[str, ...] = ()  # the variables by which it finds its cluster
    delimited: bool = False  # each record starts a line that holds the question's delimiter
    complaint: str = ""  # a pattern for standard error that means failure, whatever the exit status


@dataclass(frozen=True)
class Endpoint:
    target: Callable[[Question], str]  # the encoded path and query
    token_header: str
    user_header: str
    complaint: str  # a pattern for a short answer that means failure, whatever the status


@dataclass(frozen=True)
class Lookup:
    """A question whose answer is a list of names."""

    asks: Program | Endpoint
    names: Callable[[bytes], list[str]]  # empty if the answer is no such list


@dataclass(frozen=True)
class Collector:
    name: str
    label: str
    asks: Program | Endpoint
    minutes: int  # the usual time between two calls
    accounting: bool = False  # bills depend on it
    windows: bool = False
    takes_cluster: bool = False
    needs_cluster: bool = False  # without a name, the answer would mix several clusters
    nothing: str = ""  # a pattern for a short answer that only says that there are no records
    # A pattern for the reader's guesses at how a dump was made, which are moot when we made it.
    moot_warnings: str = ""
    too_wide: str = ""  # a pattern for the refusal of a window that is too long
    ids_at_once: int = 0  # how many `job_ids` a question may hold
    clusters: Lookup | None = None  # for a scheduler that answers an unknown cluster like an idle one
    versions: Lookup | None = None  # the API's versions, oldest first
