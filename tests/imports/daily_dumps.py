"""Synthetic daily dumps of a small Slurm site, with the mishaps that a real folder of them has."""

import gzip
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.imports.support import DAY, MARCH_1, ge_line, sacct

_USERS = ("ada", "bo", "cy")
_BLANK_IN_A_STEP = dict.fromkeys(("User", "Partition", "Timelimit"), "")


@dataclass
class Attempt:
    printed: str
    raw: int
    submit: int
    start: int
    end: int
    state: str
    held: dict


def attempts(chance, days):
    """Return plain jobs, arrays and requeued jobs. Ids come round again."""
    found, raw = [], 0
    for submit in sorted(chance.sample(range(MARCH_1, MARCH_1 + days * DAY), 3 * days)):
        held = {"User": chance.choice(_USERS), "Account": chance.choice(["geo", "bio"]), "Partition": "main"}
        held |= {
            "NCPUS": (cores := chance.choice([1, 4])),
            "AllocTRES": f"billing=1,cpu={cores},mem=1G,node=1",
        }
        tasks, first = chance.choice([0, 0, 0, 3]), raw % 30 + 1
        wait = chance.choice([7, 7, 3_000, 90_000])
        for task in range(max(tasks, 1)):
            printed, start = f"{first}_{task}" if tasks else str(first), submit + wait
            end = start + chance.choice([601, 20_000, 70_000, 200_000])
            again = chance.random() < 0.2
            state = "REQUEUED" if again else chance.choice(["COMPLETED", "COMPLETED", "FAILED"])
            found.append(Attempt(printed, first + task, submit, start, end, state, held))
            if again:
                found.append(Attempt(printed, first + task, end, end + 61, end + 50_000, "COMPLETED", held))
        raw += max(tasks, 1)
    return sorted(found, key=lambda each: each.submit)


def rows_of_day(chance, jobs, day):
    """Return what `sacct` shows at the end of a day. Some steps come a day late, and some rows never."""
    begin, now, rows = MARCH_1 + day * DAY, MARCH_1 + (day + 1) * DAY - 1, []
    for each in jobs:
        if each.submit > now or each.end < begin - DAY:
            continue
        is_begun, is_over = each.start <= now, each.end <= now
        row = each.held | {
            "JobID": each.printed,
            "JobIDRaw": each.raw,
            "Cluster": "orion",
            "JobName": f"run of {each.held['User']}",
            "State": each.state if is_over else "RUNNING" if is_begun else "PENDING",
            "Submit": _time(each.submit),
            "Start": _time(each.start) if is_begun else "Unknown",
            "End": _time(each.end) if is_over else "Unknown",
            "Elapsed": _duration(max(0, min(each.end, now) - each.start)),
            "Timelimit": "3-00:00:00",
        }
        if each.end >= begin and chance.random() < 0.9:
            rows.append(row | ({"Account": "moved"} if chance.random() < 0.05 else {}))
        if is_begun and chance.random() < 0.5:
            ids = {"JobID": f"{each.printed}.batch", "JobIDRaw": f"{each.raw}.batch", "Submit": row["Start"]}
            rows.append(row | ids | _BLANK_IN_A_STEP | {"TotalCPU": _duration(day + 60), "MaxRSS": f"{day}M"})
    return rows


def variants(chance, rows, earlier):
    """Return ways to save a day's rows, by name. None keeps the day from being loaded with the others."""
    secret, odd = f"<{chance.getrandbits(32):08x}>", chance.choice(rows)

    def but(**changes):
        return sacct(*(row | changes if row is odd else row for row in rows))

    return {
        "plain": sacct(*rows),
        "random delimiter": sacct(*rows, delimiter=secret),
        "no raw ids": sacct(*rows, without=["JobIDRaw"]),
        "only raw ids": sacct(*rows, without=["JobID"]),
        "no resources": sacct(*rows, without=["AllocTRES", "Account"]),
        "compressed": gzip.compress(sacct(*rows).encode(), mtime=0),
        "wide": sacct(*rows).replace("\n", "\r\n").encode("utf-16"),
        "windows": but(JobName="café").encode("cp1252"),
        "spreadsheet": sacct(*rows, delimiter=";"),
        "stray delimiter": but(JobName="a|b"),
        "odd values": but(State="ODD", MaxRSS="much"),
        "only steps": sacct(*([row for row in rows if not row.get("User")] or rows)),
        "shuffled": sacct(*reversed(rows)),
        "repeated": chance.choice(earlier or [sacct(*rows)]),
    }


def mishaps(chance, rows):
    """Return files, by name, that may need an import of their own."""
    jobs = [row for row in rows if row.get("User")] or rows
    odd = chance.choice(jobs)
    later = {name: _shifted(odd[name]) for name in ("Submit", "Start", "End")}
    return {
        "bad line": sacct(*(row | {"NCPUS": "many"} if row is odd else row for row in rows)),
        "no format": "Dear all,\n",
        "other format": ge_line(),
        "other cluster": sacct(*(row | {"Cluster": "vega"} for row in rows)),
        "two clusters": sacct(*rows, odd | {"Cluster": "lyra", "JobID": 999, "JobIDRaw": 999}),
        "no jobs": sacct(),
        "no elapsed time": sacct(*rows, without=["Elapsed"]),
        "no submit time": sacct(*rows, without=["Submit"]),
        "cut short": sacct(*rows)[:-30],
        "joined": sacct(*rows) + sacct(*jobs),
        "wrong zone": sacct(odd | later),
    }


def _time(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}"


def _shifted(text):
    return text if text == "Unknown" else _time(datetime.fromisoformat(f"{text}Z").timestamp() + 3600)


def _duration(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
