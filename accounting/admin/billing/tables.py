"""The tables on the pages of closings, statements and lines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone
from django.utils.text import capfirst

from accounting.admin.base import address
from accounting.admin.tables import Links, Shown, shown, texts
from accounting.billing import money
from accounting.billing.closing import reviewed, totals
from accounting.billing.closing.corrected import Bill, Bills
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import wording
from accounting.billing.exports.sheets import own_days, places_needed, quantity_heading, quantity_places
from accounting.billing.models import CostCentre, GroupDraft, Statement, StatementLine
from accounting.billing.models.reviews import restored, title_of
from accounting.billing.models.tiers import RateKey
from accounting.billing.rules.snapshots import Rules
from accounting.billing.tracing import Traced, TracedFigure, TracedRun
from accounting.common.tables import Column, Table, some
from accounting.storage.sizes import TB, spelt

_PROOF = {
    "billed": "Billed",
    "covered": "+ Covered: no payer, and nothing is due",
    "waived": "+ Waived, by policy or by staff",
    "unpriced": "+ Unpriced: the prices have a gap",
    "unassigned": "+ Unassigned: no cost centre funds it",
    "usage": "= Usage",
}


_STORAGE_PROOF = {
    "storage_billed": "Billed",
    "storage_free": "+ Free: within an allowance, or nothing is due",
    "storage_unpriced": _PROOF["unpriced"],
    "storage_unassigned": _PROOF["unassigned"],
    "storage_held": "= Held",
}


def _amount_column(currency: str) -> Column:
    return Column("amount", f"Amount ({currency})", money.places(currency))


def _price_column(prices: Iterable[Decimal | None]) -> Column:
    return Column("price", "Price", places_needed(prices, least=2))


def proofs(sums: Mapping[str, int]) -> list[Shown]:
    """Show the proof of compute, and that of storage if it has a price."""
    kinds = (
        ("Proof", _PROOF, [Column("n", "Core-hours", 2, 3600), Column("n", "Core-seconds", 0)]),
        ("Proof of storage", _STORAGE_PROOF, [Column("n", "TB-days", 3, TB), Column("n", "Byte-days", 0)]),
    )
    return [
        shown(Table(title, [Column("part", "Part"), *columns], rows))
        for title, parts, columns in kinds
        if (rows := [{"part": text, "n": sums[key]} for key, text in parts.items() if key in sums])
    ]


def total(lines: Iterable[StatementLine], *, currency: str) -> Shown:
    *parts, due = (table := totals.of(lines, currency)).rows
    return shown(replace(table, rows=parts)) | {
        "total": table.columns[-1].show(due["amount"]),
        "total_label": due["label"],
    }


def statements(rows: Sequence[Statement], *, currency: str, links: Sequence[str]) -> Shown:
    columns = texts(number="Statement", code="Cost centre", name="Name", email="E-mail")
    # Today's, since those are where mail goes.
    addresses = dict(CostCentre.objects.values_list("pk", "email"))
    columns += [Column("line_count", "Lines", 0), _amount_column(currency)]
    values = [vars(row) | {"amount": row.total, "email": addresses[row.cost_centre_id]} for row in rows]
    bills = Bills(issued := [row for row in rows if row.pk])
    standings = [standing(row, bills) for row in issued]
    if any(each.corrections for each in standings):
        columns += [Column("corrections", "Corrections"), Column("due", "Now due", money.places(currency))]
        values = [value | each._asdict() for value, each in zip(values, standings, strict=True)]
    return shown(Table("Statements", columns, values), [{"number": link} for link in links])


class Standing(NamedTuple):
    """What a list says of a statement's corrections. What a correction changes is due on other statements."""

    corrections: str
    due: Decimal | None


def standing(statement: Statement, bills: Bills) -> Standing:
    touched = bills.touched_by(statement) if statement.correction_id else [bills.of(statement)]
    own = next((each for each in touched if each.first.statement_id == statement.pk), None)
    notes = []
    if statement.correction_id:
        earlier = [each.first.number for each in touched if each is not own]
        notes.append(f"Corrects {some(earlier, 3)}" if earlier else "A correction")
    if own and own.changes:
        notes.append(capfirst(wording.changed_by(own)))
    return Standing(". ".join(notes), own.due if own else None)


def bill(found: Bill, *, currency: str) -> Shown:
    """Show a statement's total and its corrections as a sum. Later adjustments stand beside it."""
    columns = texts(number="Statement", description="What")
    if not all(each.is_correction for each in found.changes):
        columns.append(Column("elsewhere", "Settled there", money.places(currency)))
    columns.append(_amount_column(currency))
    rows = [
        {
            "number": found.first.number,
            "description": "As issued",
            "elsewhere": None,
            "amount": found.first.amount,
        }
    ]
    rows += [
        {
            "number": each.number,
            "description": "Correction"
            if each.is_correction
            else f"Adjustment on the statement for {each.month:%B %Y}",
            "elsewhere": None if each.is_correction else each.amount,
            "amount": each.amount if each.is_correction else None,
        }
        for each in found.changes
    ]
    links = [{"number": address("statement", each.statement_id)} for each in (found.first, *found.changes)]
    table = shown(
        Table(
            f"What is due on {found.first.number}, for {wording.months_in_words(found.months)}", columns, rows
        ),
        links,
    )
    return table | {"total": columns[-1].show(found.due), "total_label": "Now due"}


def drafts(
    found: Sequence[Draft], *, currency: str, code_as: str = "cost_centre", **parameters: str
) -> Shown:
    """Show a preview's statements. Each links to its PDF, on the same page with these parameters."""
    rows = [draft.statement for draft in found]
    links = ["?" + urlencode(parameters | {"format": "pdf", code_as: row.code}) for row in rows]
    return statements(rows, currency=currency, links=links)


def _lines(rows: Sequence[StatementLine], currency: str) -> tuple[list[Column], list[dict[str, Any]]]:
    columns = texts(kind="Kind", month="Month", group="Group", cluster_name="Cluster", description="For")
    columns += [
        Column("share", "Share (%)", 2),
        Column("quantity", quantity_heading(rows), max(3, quantity_places(rows))),
    ]
    columns += [_price_column(line.price for line in rows), _amount_column(currency)]
    values = [
        vars(line)
        | {"description": f"{line.item}. {line.explanation}" if line.explanation else line.item}
        | {
            "month": own_days(line) or f"{line.usage_month:%Y-%m}",
            "quantity": line.quantity,
            "amount": line.amount,
        }
        | {"line": f"{line.statement.number}/{line.position}" if line.pk else None}
        for line in rows
    ]
    return columns, values


def lines(title: str, rows: Sequence[StatementLine], *, currency: str, linked: bool) -> Shown:
    columns, values = _lines(rows, currency)
    if any(line.pk for line in rows):
        columns.insert(0, Column("line", "Line"))
    links = [{"line": address("statementline", line.pk)} for line in rows] if linked else None
    total = columns[-1].show(sum(line.amount for line in rows))
    return shown(Table(title, columns, values), links) | {"total": total}


def draft_line(draft_id: int, position: int) -> str:
    return reverse("admin:accounting_groupdraft_line", args=[draft_id, position])


def draft_lines(draft: GroupDraft, disputes: Mapping[int, str], links: Links) -> Shown:
    """Show a group's draft. `disputes` has the status of each disputed line, by its position."""
    columns, values = _lines(draft.rows, draft.currency)
    own = texts(line="Line", payer="Payer", **({"dispute": "Dispute"} if disputes else {}))
    named = {each.key: each for each in (*own, *columns)}
    # What a phone has room for comes first.
    order = "line description amount dispute payer kind month cluster_name share quantity price"
    rows = [
        value
        | {"line": line.position, "payer": line.statement.code, "dispute": disputes.get(line.position, "")}
        for line, value in zip(draft.rows, values, strict=True)
    ]
    return shown(Table("Lines", [named[key] for key in order.split() if key in named], rows), links)


def review(found: reviewed.Standing | None, *, currency: str) -> list[Shown]:
    """Show those of a review's lists that have any rows."""
    if not found:
        return []
    disputes = [
        {"request": each.pk, "group": each.group, "description": title_of(line), "name": each.reason}
        | {
            "payer": line.statement.code,
            "amount": line.amount,
            "line": draft_line(each.line["draft"], line.position),
        }
        for each in found.disputes
        for line in [restored(each.line)]
    ]
    columns = texts(request="Request", group="Group", payer="Payer", description="Line", name="Reason")
    totals = [Column(key, f"{key.title()} ({currency})", money.places(currency)) for key in ("sent", "now")]
    untold = [{"group": group, "description": cause} for group, cause in found.untold.items()]
    tables = (
        Table("Open disputes", [*columns, _amount_column(currency)], disputes),
        Table(
            "Changed since sent", [*texts(group="Group"), *totals], [each._asdict() for each in found.changed]
        ),
        Table("Not told", texts(group="Group", description="Why"), untold),
    )
    links: Links = {
        "request": lambda row: address("grouprequest", row["request"]),
        "description": lambda row: row.get("line"),
    }
    return [shown(each, links) for each in tables if each.rows]


def parts(traced: Sequence[Traced], *, currency: str) -> Shown:
    """Show what is behind a line that is not for runs, with a column for each fact that its source gives."""
    columns = [Column(key, key.replace("_", " ").capitalize()) for key in (traced[0].facts if traced else ())]
    if any(each.quantity for each in traced):
        columns.append(Column("quantity", "Quantity", 3))
    rows = [{**each.facts, "quantity": each.quantity, "amount": each.amount} for each in traced]
    return shown(Table("Behind this line", [*columns, _amount_column(currency)], rows))


def runs(rows: Sequence[TracedRun], *, currency: str) -> Table:
    columns = texts(job_id="Job", user="User", outcome="Outcome", started_at="Started", ended_at="Ended")
    columns += [Column("cores", "Cores", 0), Column("gpus", "GPUs", 0), Column("quantity", "Quantity", 3)]
    columns += [_price_column({run.price for run in rows}), _amount_column(currency)]
    columns += [Column("file", "File"), Column("line", "Line", 0)]
    values = [
        asdict(run) | {"started_at": _local(run.started_at), "ended_at": _local(run.ended_at)} for run in rows
    ]
    return Table("Runs", columns, values)


def figures(rows: Sequence[TracedFigure], *, currency: str) -> Table:
    """Return the daily figures behind a line, without the names that its reports don't give."""
    names = texts(owner="Owner", user="User", mountpoint="Mount point", part="Part")
    columns = [Column("date", "Day"), *(each for each in names if any(vars(row)[each.key] for row in rows))]
    columns += [Column("bytes", "Bytes", 0), Column("free_bytes", "Group's free bytes", 0)]
    columns += [Column("quantity", "Quantity", 6), _amount_column(currency)]
    columns += [*texts(observed_at="Observed", file="File"), Column("line", "Line", 0)]
    return Table(
        "Daily figures",
        columns,
        [
            vars(row) | {"observed_at": f"{timezone.localtime(row.observed_at):%Y-%m-%d %H:%M}"}
            for row in rows
        ],
    )


def _local(moment: datetime | None) -> str | None:
    return None if moment is None else timezone.localtime(moment).isoformat(" ")


def rules(used: Rules) -> list[Shown]:
    """Show the rules from the closing's own copy. Nothing here is read from today's rows."""
    clusters: dict[int | None, str] = {None: "any"} | {each.pk: each.name for each in used.clusters}
    centres = {centre.pk: centre.code for centre in used.centres}
    start, share = Column("first_date", "From"), Column("share", "Share (%)", 4)
    rates = [
        vars(rate) | {"description": rate.description, "cluster": clusters.get(rate.cluster_id)}
        for rate in used.rates
    ]
    funding = [
        vars(row)
        | {
            "cluster": clusters.get(row.cluster_id),
            "centre": centres[row.cost_centre_id],
            "part": row.part or "all",
        }
        for row in used.funding
    ]
    price = _price_column(rate.price for rate in used.rates)
    rate_columns = [*texts(description="Per", cluster="Cluster", first_date="From", last_date="Until"), price]
    payers = texts(group="Group", part="For", cluster="Cluster", centre="Cost centre")
    tables = [
        Table("Rates", rate_columns, rates),
        Table("Policy", [Column("outcome", "Outcome"), start, share], list(map(vars, used.policies))),
        Table("Funding", [*payers, start, share], funding),
    ]
    if used.weights:
        rows = [
            vars(each)
            | {
                "cluster": clusters.get(each.cluster_id),
                "formula": each.formula,
                "size": str(each.least).strip(),
            }
            for each in used.weights
        ]
        columns = texts(
            first_date="From",
            cluster="Cluster",
            queue="Queue",
            qos="QOS",
            size="Size",
            formula="Units an hour",
        )
        tables.append(Table("Service units", columns, rows))
    if used.allocations:
        rows = [
            vars(each) | {"holder": each.whom or centres.get(each.cost_centre_id or 0)}
            for each in used.allocations
        ]
        columns = texts(holder="For", first_date="From", last_date="Until", every="Renews every", unit="Unit")
        terms = {"priority": "Priority", "factors": "Factors"}
        columns += texts(**{key: text for key, text in terms.items() if any(row[key] for row in rows)})
        tables.append(Table("Allocations", [*columns, Column("amount", "Amount", 2)], rows))
    others = [*_tiers_and_surcharges(used, clusters), *_beside_compute(used, centres)]
    return list(map(shown, [*tables, *(each for each in others if each.rows)]))


def _tiers_and_surcharges(used: Rules, clusters: Mapping[int | None, str]) -> list[Table]:
    days = texts(first_date="From", last_date="Until")
    tiers = [
        vars(each)
        | {"per": RateKey.by(each).description, "above": each.threshold, "on": clusters.get(each.cluster_id)}
        for each in used.tiers
    ]
    price, factor = _price_column(each.price for each in used.tiers), Column("factor", "Factor", 4)
    return [
        Table("Tiers", [*texts(per="Per", on="Cluster", above="Above"), *days, price], tiers),
        Table("Surcharges", [*texts(rate_class="Class"), *days, factor], list(map(vars, used.surcharges))),
    ]


def _beside_compute(used: Rules, centres: Mapping[int, str]) -> list[Table]:
    days = texts(first_date="From", last_date="Until")
    rates = [
        vars(each) | {"description": each.description, "free": each.free and spelt(each.free)}
        for each in used.storage_rates
    ]
    spaces = [
        vars(each) | {"group": each.whom, "size": spelt(each.size)} for each in used.storage_allocations
    ]
    fees = [vars(each) | {"holder": each.group or centres[each.cost_centre_id or 0]} for each in used.fees]
    price, places = _price_column(each.price for each in used.storage_rates), money.places(used.currency)
    per, space = Column("per", "Per"), texts(group="For", size="Size", filesystem="File system")
    return [
        Table("Storage rates", [*texts(description="Per", free="Free"), *days, price], rates),
        Table("Storage allocations", [*space, *days, Column("fee", "Fee", places), per], spaces),
        Table(
            "Fees",
            [*texts(holder="For", description="What"), *days, _amount_column(used.currency), per],
            fees,
        ),
    ]
