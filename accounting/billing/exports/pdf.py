"""Statements as A4 pages."""

from collections.abc import Sequence
from decimal import Decimal
from io import BytesIO
from itertools import groupby, zip_longest
from typing import Any

from django.utils import timezone
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    BaseDocTemplate,
    CallerMacro,
    Flowable,
    LongTable,
    NextPageTemplate,
    PageBreak,
    PageTemplate,
    Spacer,
    Table,
)

from accounting.billing import money
from accounting.billing.charges import SOURCES
from accounting.billing.closing.corrected import Bills
from accounting.billing.closing.issuing import Draft, section_of
from accounting.billing.exports import wording
from accounting.billing.exports.sheets import (
    balances_table,
    own_days,
    places_needed,
    quantity_heading,
    quantity_places,
)
from accounting.billing.models import Statement, StatementLine
from accounting.common import pdf, tables
from accounting.common.pdf import (
    ACCENT,
    GREY,
    MARGIN,
    TABLE_STYLE,
    TINT,
    WIDTH,
    band_and_footer,
    frame,
    grid,
    paragraph,
)
from accounting.common.periods import Interval
from accounting.common.tables import plain, some
from accounting.usage.resources import Resource

# Any other line stands under its source's heading.
_OWN_SECTIONS = (StatementLine.Kind.CREDIT, StatementLine.Kind.ADJUSTMENT)
_ABOUT_ADJUSTMENTS = (
    "An adjustment is what an earlier month costs now, less what was billed for it. It shows the change in "
    "quantity, if any, and the price that now applies."
)


def as_pdf(drafts: list[Draft], appendices: Sequence[tables.Table] = ()) -> bytes:
    """Write the statements, each with any appendix. Each starts a page, and counts its own pages."""
    output, bills = BytesIO(), Bills(draft.statement for draft in drafts)
    with pdf.LOCK:
        pdf.register()
        pages = [_Pages(draft, number) for number, draft in enumerate(drafts)]
        story: list[Flowable] = []
        for draft, own, appendix in zip_longest(drafts, pages, appendices):
            if story:
                story += [NextPageTemplate(own.id), PageBreak()]
            story += [*_story(draft, bills), *_appendix(appendix), CallerMacro(own.write_total)]
        BaseDocTemplate(
            output,
            pagesize=A4,
            pageTemplates=pages or [PageTemplate(frames=frame())],
            initialFontName=pdf.REGULAR,
            lang="en",
            title=wording.title(drafts[0]) if len(drafts) == 1 else "Statements",
            author=drafts[0].statement.issuer_name if drafts else "",
        ).build(story or [paragraph("No statements.")])
    return output.getvalue()


class _Pages(PageTemplate):
    """One statement's pages. Their number is known only at the end, so each footer refers to a PDF form."""

    def __init__(self, draft: Draft, number: int) -> None:
        super().__init__(f"pages{number}", frame())
        self._statement, self._months, self._count = draft.statement, wording.months_of(draft), 0

    def beforeDrawPage(self, canvas: Canvas, document: BaseDocTemplate) -> None:
        self._count += 1
        _decorate(canvas, self._statement, self._months, self._count, self.id)

    def write_total(self, end: Flowable) -> None:
        end.canv.beginForm(self.id)
        end.canv.setFont(pdf.REGULAR, 7.5)
        end.canv.setFillColor(GREY)
        end.canv.drawString(0, 1, str(self._count))
        end.canv.endForm()


def _decorate(canvas: Canvas, statement: Statement, months: str, page: int, total_form: str) -> None:
    canvas.saveState()
    label = f"{_number(statement)} · {months} · Cost centre {statement.code}"
    band_and_footer(canvas, label, width=WIDTH - 30 * mm)
    canvas.setFont(pdf.REGULAR, 7.5)
    canvas.setFillColor(GREY)
    right, baseline = A4[0] - MARGIN - 3 * mm, 17 * mm - 7.5
    canvas.drawRightString(right, baseline, f"Page {page} of ")
    canvas.translate(right, baseline - 1)
    canvas.doForm(total_form)
    canvas.restoreState()
    if statement.pk is None:
        pdf.mark_as_draft(canvas)


def _number(statement: Statement) -> str:
    return "Draft, not issued" if statement.pk is None else statement.number


def notes_on(lines: Sequence[StatementLine], *more: str, email: str) -> list[str]:
    """Return the small print that explains these lines."""
    sources = dict.fromkeys(line.source for line in lines if line.kind not in _OWN_SECTIONS)
    notes = [note for name in sources if (note := SOURCES[name].labels.note)]
    if any(line.kind == StatementLine.Kind.ADJUSTMENT for line in lines):
        notes.append(_ABOUT_ADJUSTMENTS)
    notes += dict.fromkeys(filter(None, map(wording.about, lines)))
    if any(line.resource == Resource.UNIT for line in lines):
        notes.append("Where the item is a service unit, the quantity is in those units, not in hours.")
    return [*notes, *more, *[f"For questions, or what is behind a line, write to {email}."] * bool(email)]


def _story(draft: Draft, bills: Bills) -> list[Flowable]:
    statement, notes = draft.statement, []
    if any(each["group"] for each in statement.balances):
        notes.append("A group’s balance is that of the whole group, whichever cost centres fund it.")
    if any(each["to"] and each["to"].startswith(f"{statement.month:%Y-%m}") for each in statement.balances):
        notes.append("Where an allocation or prepayment ends in this month, its closing balance lapses.")
    notes = notes_on(draft.lines, *notes, email=statement.issuer_email)
    story = [_letterhead(draft, bills), Spacer(0, 7 * mm), lines_grid(draft), Spacer(0, 4 * mm)]
    if refunds := wording.refunds(statement):
        story += [*map(paragraph, refunds), Spacer(0, 4 * mm)]
    if statement.correction_id and (due := _now_due(statement, bills)).rows:
        story += [grid(due, figure_width=24 * mm), Spacer(0, 4 * mm)]
        notes.insert(0, "Whatever has been paid on a statement counts towards what is now due on it.")
    if statement.balances:
        story += [_balances(draft), Spacer(0, 4 * mm)]
    return story + [paragraph(note, size=7.5, colour=GREY) for note in notes]


def _now_due(correction: Statement, bills: Bills) -> tables.Table:
    """Return what a correction leaves due on each statement. Later corrections don't change its PDF."""
    headings = {"before": "Due before", "change": "This correction", "due": "Now due"}
    figures = [tables.Column(key, text, money.places(correction.currency)) for key, text in headings.items()]
    touched = [bill.as_of(correction.pk) for bill in bills.touched_by(correction)]
    rows = [
        {
            "title": wording.bill_title(bill),
            "before": (before := bill.as_of(correction.pk - 1).due if bill.changes else 0),
            "change": bill.due - before,
            "due": bill.due,
        }
        for bill in touched
    ]
    is_news = any(bill.changes for bill in touched)
    return tables.Table("Now due", [tables.Column("title", "It corrects"), *figures], rows if is_news else [])


def _appendix(table: tables.Table | None) -> list[Flowable]:
    if not (table and table.rows):
        return []
    title = paragraph(f"{table.title}: this cost centre’s share", size=11, bold=True, colour=ACCENT)
    return [Spacer(0, 8 * mm), title, Spacer(0, 2 * mm), grid(table, figure_width=28 * mm)]


def _letterhead(draft: Draft, bills: Bills) -> Table:
    statement, month = draft.statement, Interval.MONTH.around(draft.statement.month)
    days = f"{month.first_date} to {month.last_date}"
    facts = {
        "Number": _number(statement),
        "Date": f"{timezone.localdate(statement.issued_at)}",
        "Period": wording.months_of(draft, "%Y-%m") if draft.is_correction else days,
        "Corrects": some(bills.corrects(draft), 12) if draft.is_correction else "",
        "Cost centre": statement.code,
        "Order reference": statement.order_reference,
        "Ledger code": statement.ledger_code,
    }
    shown = [
        [paragraph(name, colour=GREY), paragraph(value, right=True)] for name, value in facts.items() if value
    ]
    total = paragraph(f"{statement.total:,} {statement.currency}", size=11, bold=True, right=True)
    shown.append([paragraph("Total" if statement.total >= 0 else "Credit", size=11, bold=True), total])
    box_style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("TOPPADDING", (0, 0), (-1, -2), 1),
        ("BOTTOMPADDING", (0, 0), (-1, -3), 1),
        ("BACKGROUND", (0, -1), (-1, -1), TINT),
    ]
    issuer = [
        paragraph(statement.issuer_name, size=13, bold=True, colour=ACCENT),
        paragraph(f"{statement.issuer_address}\n{statement.issuer_email}".strip(), colour=GREY),
    ]
    title = [
        paragraph(
            wording.kind_of(draft),
            size=22,
            bold=True,
            colour=ACCENT,
            right=True,
        ),
        paragraph(f"Computing, {wording.months_of(draft)}", size=10, colour=GREY, right=True),
    ]
    recipient = [
        paragraph("Billed to", colour=GREY),
        paragraph(statement.name or f"Cost centre {statement.code}", size=11, bold=True),
        paragraph(f"{statement.department}\n{statement.address}".strip(), size=9.5),
    ]
    style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("RIGHTPADDING", (1, 0), (1, -1), 0),
        ("TOPPADDING", (0, 1), (-1, 1), 9 * mm),
    ]
    rows = [[issuer, title], [recipient, Table(shown, [29 * mm, 47 * mm], style=box_style)]]
    return Table(rows, [WIDTH - 76 * mm, 76 * mm], style=style, splitInRow=1)


def lines_grid(draft: Draft, *, total: str = "Total") -> Table:
    statement = draft.statement
    # A twelfth of a year needs more places than hours do.
    own = {name: [line for line in draft.lines if line.source == name] for name in SOURCES}
    places = {
        name: (quantity_places(lines), places_needed((line.price for line in lines), least=2))
        for name, lines in own.items()
    }
    headings = [
        "No.",
        "Group and cluster",
        "Item",
        "Share",
        quantity_heading(draft.lines),
        "Price",
        statement.currency,
    ]
    rows: list[list[Any]] = [headings]
    style: list[tuple[Any, ...]] = [*TABLE_STYLE, ("ALIGN", (3, 0), (-1, -1), "RIGHT")]

    def band(label: str, amount: Decimal, size: float) -> None:
        at = len(rows)
        rows.append([label, *[""] * 5, f"{amount:,}"])
        style.append(("FONT", (0, at), (-1, at), pdf.BOLD, size))
        style.append(("BACKGROUND", (0, at), (-1, at), TINT))

    for _, section in groupby(sorted(draft.lines, key=section_of), key=section_of):
        lines = list(section)
        band(_heading(lines), sum((line.amount for line in lines), Decimal(0)), 8.5)
        for line in lines:
            rows.append(_row(line, draft, *places[line.source]))
            if line.explanation:
                rows.append(["", paragraph(line.explanation, size=7.5, colour=GREY), *[""] * 5])
                at = len(rows) - 1
                style += [("SPAN", (1, at), (-2, at)), ("TOPPADDING", (0, at), (-1, at), 0)]
                style.append(("LINEBELOW", (0, at - 1), (-1, at - 1), 0.6, colors.white))
                style.append(("NOSPLIT", (0, at - 1), (-1, at)))
    band(f"{total} ({statement.currency})", statement.total, 10)
    style.append(("LINEABOVE", (0, len(rows) - 1), (-1, len(rows) - 1), 1, ACCENT))
    # Figures are never wrapped or cut, so their columns take what they need.
    figures = [max(len(row[column]) for row in rows) * 5 + 13 for column in range(3, 7)]
    figures[-1] += 8
    number = max(27, max((len(row[0]) for row in rows if row[0].isdigit()), default=0) * 5 + 13)
    rest = WIDTH - number - sum(figures)
    widths = [number, rest * 0.44, rest * 0.56, *figures]
    # A row is split only if it can't fit a page, as with a very long reason.
    tall = any(
        len(text) > 400 or text.count("\n") > 20 for text in (line.item + line.reason for line in draft.lines)
    )
    style = [each for each in style if not (tall and each[0] == "NOSPLIT")]
    return LongTable(rows, widths, style=style, repeatRows=1, splitInRow=int(tall))


def _heading(section: list[StatementLine]) -> str:
    if section[0].kind == StatementLine.Kind.ADJUSTMENT:
        return "Adjustments to earlier months"
    if section[0].kind == StatementLine.Kind.CREDIT:
        payers = sorted({"prepayments" if line.prepaid else "allocations" for line in section})
        return f"Covered by {wording.listed(payers)}"
    return SOURCES[section[0].source].labels.heading


def _balances(draft: Draft) -> Table:
    table = balances_table([draft])
    figures = table.columns[-3:]
    rows: list[list[Any]] = [
        ["Allocation", "Group", "Valid", "Unit", *(column.heading for column in figures)]
    ]
    for row in table.rows:
        valid = f"{row['from']} to {row['to']}" if row["to"] else f"from {row['from']}"
        texts = map(paragraph, (row["description"], row["group"], valid))
        rows.append([*texts, row["unit"], *(column.show(row[column.key]) for column in figures)])
    widths = [max(len(row[column]) for row in rows) * 5 + 13 for column in range(3, 7)]
    rest = WIDTH - sum(widths)
    style = [*TABLE_STYLE, ("ALIGN", (4, 0), (-1, -1), "RIGHT")]
    return LongTable(
        rows, [rest * 0.45, rest * 0.27, rest * 0.28, *widths], style=style, repeatRows=1, splitInRow=1
    )


def _row(line: StatementLine, draft: Draft, hour_places: int, price_places: int) -> list[Any]:
    is_earlier = line.usage_month != draft.statement.month or draft.is_correction
    days = own_days(line) or (f"{line.usage_month:%B %Y}" if is_earlier else "")
    # Other items name their unit.
    per = f"per {line.unit}" if line.unit and line.price is not None and not line.resource else ""
    days = " · ".join(filter(None, (days, per)))
    return [
        str(line.position or ""),
        paragraph(" · ".join(filter(None, (line.group, line.cluster_name)))),
        [paragraph(line.item), *([paragraph(days, size=7.5, colour=GREY)] if days else [])],
        "" if line.share is None else f"{plain(line.share)}%",
        ""
        if line.quantity is None or (line.old_price is not None and not line.quantity)
        else f"{line.quantity:,.{hour_places}f}",
        "" if line.price is None else f"{line.price:,.{price_places}f}",
        f"{line.amount:,}",
    ]
