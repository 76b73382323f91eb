"""A job's GPUs. Only its request tells, under a name and with a meaning that each site chooses."""

import re

import polars as pl

from scheduler import limits
from scheduler.reading import frames
from scheduler.tables import Store

# A job's category holds its requests, written as options of `qsub`.
_OPTION = re.compile(r"(?:^| )(-[A-Za-z]\w*)(?= |$)")
# A resource map's amount may go on to choose devices: 2(V100).
_AMOUNT = re.compile(r"(\d{1,15}(?:\.\d*)?|\.\d+)(?:[(\[].*)?")
_TRUTH = {"TRUE": "1", "FALSE": "0"}
_SCOPES = ("global", "master", "slave")
_USUAL_NAMES = r"[ ,]((?i:(?:n|num_?)?gpus?(?:_cards?)?))=[1-9]"
_REQUESTS = {
    "ge_category": pl.String,
    **dict.fromkeys(["readable", "master_named", "slave_named"], pl.Boolean),
    **dict.fromkeys(["master", "slave", "master_slots", "slave_slots"], pl.Float64),
}
_SLOTS, _MASTER, _SLAVE = pl.col("ge_slots"), pl.col("master"), pl.col("slave")


def _request(category: str, consumable: str) -> frames.Row:
    """Read a category's hard requests for a consumable. A soft one need not have been granted."""
    # The amounts and the allocation rules are by scope.
    amounts, rules = dict[str, float](), dict[str, str]()
    scope, is_hard, readable = "global", True, True
    _, *parts = _OPTION.split(category)
    for option, value in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
        if option == "-scope":
            scope = value
        elif option == "-petask":
            scope = option
        elif option in ("-hard", "-soft"):
            is_hard = option == "-hard"
        elif option == "-par":
            rules[scope] = value
        elif option == "-masterl" or (option == "-l" and is_hard):
            for text in re.findall(rf"(?:^|[ ,]){re.escape(consumable)}=([^, ]*)", value):
                amount = _AMOUNT.fullmatch(_TRUTH.get(text.upper(), text))
                if amount and scope in _SCOPES:
                    amounts["master" if option == "-masterl" else scope] = float(amount[1])
                else:
                    readable = False
    row: frames.Row = {"ge_category": category, "readable": readable}
    row |= {"master_named": bool(amounts.keys() - {"slave"}), "slave_named": "slave" in amounts}
    for scope in ("master", "slave"):
        row[scope] = amounts.get(scope, amounts.get("global", 0.0))
        row[f"{scope}_slots"] = _slots_per_host(rules.get(scope, rules.get("global", "")))
    return row


def _slots_per_host(rule: str) -> float | None:
    """Return infinity where all slots are on one host, and None where the scheduler may choose."""
    if rule == "$pe_slots":
        return float("inf")
    return float(rule) if re.fullmatch(r"[1-9][0-9]{0,8}", rule) else None


def with_gpus(jobs: pl.DataFrame, tasks: pl.DataFrame, store: Store) -> pl.DataFrame:
    """Add `gpus` to the jobs. `tasks` has each parallel task's `host`, and the `id` of its job."""
    settings = store.settings
    categories = jobs["ge_category"].drop_nulls().unique()
    _warn_of_other_names(categories, store)
    if not settings.gpu_consumable:
        store.unshown("gpu")
        return jobs.with_columns(gpus=pl.lit(0))
    asking = categories.filter(categories.str.contains(f"{settings.gpu_consumable}=", literal=True))
    requests = frames.from_rows((_request(text, settings.gpu_consumable) for text in asking), _REQUESTS)
    jobs = jobs.join(requests, on="ge_category", how="left", maintain_order="left")
    unreadable, hosts_unknown = ~pl.col("readable"), pl.lit(False)
    if settings.gpus_per_host:
        jobs = _with_hosts(jobs, tasks)
        others = pl.col("other_hosts")
        on_master_host = (
            pl.when("master_named").then(_MASTER).when("slave_on_master").then(_SLAVE).otherwise(0)
        )
        gpus = on_master_host + _SLAVE * others.fill_null(0)
        hosts_unknown = others.is_null() & (_SLAVE > 0)
    elif settings.gpus_per_slot:
        gpus = _MASTER * _SLOTS.clip(0, 1) + _SLAVE * (_SLOTS - 1).clip(0)
    else:
        # A consumable per job is taken where the master runs.
        gpus = _MASTER
        unreadable |= pl.col("slave_named") & (_SLAVE > 0)
    for doubt, test in {
        "in a way that cannot be read, and that part counts as none": unreadable,
        "per host, but nothing tells on how many hosts they ran, so they count one host": hosts_unknown,
    }.items():
        if _warn(jobs.filter(test), doubt, store):
            store.unshown("gpu")
    _warn(jobs.filter((gpus - gpus.round()).abs() > 1e-6), "in fractions, which are rounded", store)
    return jobs.with_columns(gpus=frames.whole(gpus.clip(0, limits.CORES)))


def _with_hosts(jobs: pl.DataFrame, tasks: pl.DataFrame) -> pl.DataFrame:
    """Add the number of `other_hosts` than the master's, null if unknown, and `slave_on_master`."""
    is_other = pl.col("host") != pl.col("ge_hostname")
    seen = (
        tasks.join(jobs.select("id", "ge_hostname"), on="id")
        .group_by("id")
        .agg(task_hosts=pl.col("host").filter(is_other).n_unique(), task_on_master=(~is_other).any())
    )
    beside_master = pl.when(_SLOTS <= 1).then(1).otherwise(pl.col("master_slots").clip(upper_bound=_SLOTS))
    rest = _SLOTS - beside_master
    by_rule = pl.when(rest <= 0).then(0).otherwise((rest / pl.col("slave_slots")).ceil().clip(1))
    return jobs.join(seen, on="id", how="left", maintain_order="left").with_columns(
        other_hosts=pl.coalesce(by_rule, "task_hosts"),
        slave_on_master=pl.coalesce(beside_master > 1, "task_on_master", True),
    )


def _warn(jobs: pl.DataFrame, doubt: str, store: Store) -> bool:
    """Warn of those jobs that ran, and tell whether there were any."""
    ran = jobs.filter(pl.col("ge_start_time").is_not_null())
    if len(ran):
        number, category = ran.select("ge_job_number", "ge_category").row(0)
        store.warn(
            f"Some jobs ({len(ran):,}, such as {number} with '{category[:200]}') ask for "
            f"`{store.settings.gpu_consumable}` {doubt}."
        )
    return len(ran) > 0


def _warn_of_other_names(categories: pl.Series, store: Store) -> None:
    consumable = store.settings.gpu_consumable
    if consumable:
        categories = categories.filter(~categories.str.contains(rf"[ ,]{pl.escape_regex(consumable)}="))
    for name in categories.str.extract(_USUAL_NAMES).drop_nulls().unique().sort():
        store.warn(
            f"Some jobs ask for `{name}`. To count GPUs, name that consumable in the cluster's settings."
        )
        store.unshown("gpu")
