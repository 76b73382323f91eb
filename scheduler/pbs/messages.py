"""Splits the `key=value` messages of accounting records.

PBS escapes nothing, so a user can type pairs into an account, a name or a resource. A pair counts only
where the server writes it: its times stand between the names and the resources, and its usage comes last.
"""

import re
from collections.abc import Mapping

import polars as pl

# Stands in for a blank inside a value, so that all messages can be split at blanks.
_BLANK = "\x1f"
_NAMES = ("user", "group", "account", "project", "jobname", "queue", "resvID")
_HAS_BLANK_IN_VALUE = r"""="[^" ]* |='|(?:^| )[^ =]*(?: |$)| Resource_Request_2\.0="""
_PLAIN_NAMES = (
    r"^user=[^ ]* group=[^ ]* (?:account=[^ ]* )?(?:project=[^ ]* )?jobname=[^ ]* queue=[^ ]* ctime="
)
_OUT_OF_PLACE = rf" ctime=.* (?:ctime|{'|'.join(_NAMES)})=| Resource_List\..* owner="
_UNQUOTED = r"(-L \S+(?: -L \S+)*|[^ ]*(?: ++[^ =]++(?= |$))*)"
_PAIR = re.compile(rf"""([\w.-]+)=(?:"([^"]*)"(?= |$)|'([^']*)'(?= |$)|{_UNQUOTED})|[^ ]+""")
_TORQUE_PAIR = re.compile(rf"([\w.-]+)={_UNQUOTED}|[^ ]+")
_SERVERS_ORDER = re.compile(r'(?:gridname="[^"]*" )?user=\S* group=')
_TORQUE_TIMES = re.compile(r"(?: [cqe]time=\d+)+ start=\d+ owner=")
_BEFORE_RESOURCES = (*_NAMES, "etime", "start", "owner", "exec_host", "exec_vnode")
_ONLY_IN_PRO = ("project", "exec_vnode", "run_count", "Resource_List.select")
_DOUBT = "doubt"


def values(messages: pl.Series, keys: Mapping[str, str]) -> pl.DataFrame:
    """Return a column of text for each of `keys`, under its name. An empty value is null.

    `doubt` names a key that is there twice, where the server's own can't be told.
    """
    is_odd = messages.str.contains(f"{_HAS_BLANK_IN_VALUE}|{_OUT_OF_PLACE}")
    if len(odd := (is_odd | ~messages.str.contains(_PLAIN_NAMES)).arg_true()):
        messages = messages.clone().scatter(odd, [_plain(text) for text in messages.gather(odd)])
    keys = {**keys, _DOUBT: _BLANK}
    pairs = (
        messages.str.split(" ")
        .to_frame("pair")
        .with_row_index("row")
        .explode("pair")
        .select("row", pl.col("pair").str.splitn("=", 2).struct.rename_fields(["key", "value"]))
        .unnest("pair")
        .with_columns(pl.col("key").cast(pl.Enum(list(keys.values())), strict=False))
        .drop_nulls("key")
    )
    found, columns, doubts = pairs.partition_by("key", as_dict=True), {}, []
    rows = pl.int_range(len(messages), dtype=pl.UInt32, eager=True).to_frame("row")
    for name, key in keys.items():
        own = found.get((key,), pairs.clear())
        if own["row"].n_unique() < len(own):
            if key.startswith("Resource_"):
                doubts.append(
                    (key, own.unique().filter(pl.col("row").is_duplicated())["row"].unique().sort())
                )
            own = own.unique("row", keep="first" if key in _BEFORE_RESOURCES else "last", maintain_order=True)
        own = own if len(own) == len(rows) else rows.join(own, on="row", how="left", maintain_order="left")
        columns[name] = own["value"]
    for key, doubtful in doubts:
        columns[_DOUBT] = columns[_DOUBT].scatter(doubtful, key)
    text = pl.all().str.strip_chars('"')
    text = text.str.replace_all(_BLANK, " ", literal=True) if len(odd) else text
    is_pro = pl.col("owner").is_null()
    return (
        pl.DataFrame(columns)
        .select(text)
        .select(pl.when(pl.col(name) != "").then(name) for name in keys)
        .with_columns(pl.when(is_pro).then(name) for name, key in keys.items() if key in _ONLY_IN_PRO)
    )


def _plain(message: str) -> str:
    """Rewrite a message with no blank in a value, and without pairs that only a user can have added."""
    times = message.rfind(" ctime=")
    if times < 0 or not _SERVERS_ORDER.match(message):
        pairs = _pairs(message, _PAIR)
    elif message.count(" ctime=") > 1 and " Resource_List." in message[:times]:
        pairs = [*_pairs(message, _PAIR), (_BLANK, "ctime")]
    else:
        is_torque = bool(_TORQUE_TIMES.match(message, times))
        syntax = _TORQUE_PAIR if is_torque else _PAIR
        rest = _pairs(message[times:], syntax)
        end = max((at for at, (key, _) in enumerate(rest) if key == "end"), default=len(rest))
        pairs = [
            *_names(_pairs(message[:times], syntax)).items(),
            *(pair for pair in rest[:end] if pair[0] not in _NAMES and (is_torque or pair[0] != "owner")),
            *rest[end:],
        ]
    return " ".join(f"{key}={value.replace(' ', _BLANK)}" for key, value in pairs)


def _pairs(text: str, syntax: re.Pattern[str]) -> list[tuple[str, str]]:
    matches = (match.groups("") for match in syntax.finditer(text))
    return [(key, "".join(value)) for key, *value in matches if key]


def _names(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Pick the names among the pairs before the times.

    The server's project follows the account, and its queue the job's name.
    """
    names: dict[str, str] = {}
    for key, value in pairs:
        if key in ("project", "queue", "resvID") or (key in _NAMES and not names.keys() & {key, "jobname"}):
            names[key] = value
        elif "jobname" in names and "queue" not in names:
            names["jobname"] += f" {key}={value}"
    return names
