"""Statements as A4 pages."""

import json
from decimal import Decimal
from io import BytesIO
from typing import Any

from django.utils import timezone
from reportlab.lib import colors
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Frame, LongTable, Paragraph, Spacer, Table

from accounting.billing import money
from accounting.billing.closing import Draft
from accounting.billing.exports import fonts
from accounting.billing.exports.data import statement_data
from accounting.billing.exports.sheets import places_needed
from accounting.billing.models import Statement, StatementLine
from accounting.usage.periods import Interval

_MARGIN, _FOOT = 18 * mm, 24 * mm
_WIDTH, _HEIGHT = A4[0] - 2 * _MARGIN, A4[1] - _MARGIN - _FOOT
_INK, _GREY, _ACCENT, _TINT, _RULE = map(
    colors.HexColor, ("#1c2430", "#5c6673", "#1f4e6b", "#eaf1f5", "#d5dbe1")
)
_SECTIONS = {
    StatementLine.Kind.USAGE: "Usage",
    StatementLine.Kind.ADJUSTMENT: "Adjustments to earlier months",
    StatementLine.Kind.MANUAL: "Other charges and credits",
}
_NOTES = {
    StatementLine.Kind.USAGE: "Hours are this cost centre’s share of the hours charged. Each charge is "
    "rounded once and then shared out, so an amount can differ slightly from hours × price.",
    StatementLine.Kind.ADJUSTMENT: "An adjustment is what an earlier month costs now, less what was billed "
    "for it. It shows the change in hours, and the price that now applies to all of that month’s hours.",
}


def as_pdf(drafts: list[Draft]) -> bytes:
    """Each statement starts a page, and counts its own pages."""
    output = BytesIO()
    with fonts.LOCK:
        fonts.register()
        canvas = Canvas(output, pagesize=A4, initialFontName=fonts.REGULAR, lang="en")
        canvas.setTitle(f"Statement {drafts[0].statement.number}" if len(drafts) == 1 else "Statements")
        canvas.setAuthor(drafts[0].statement.issuer_name if drafts else "")
        for index, draft in enumerate(drafts):
            _draw(canvas, draft, total_form=f"pages{index}")
        if not drafts:
            _frame().add(_text("No statements."), canvas)
        canvas.save()
    return output.getvalue()


def _frame() -> Frame:
    return Frame(_MARGIN, _FOOT, _WIDTH, _HEIGHT, 0, 0, 0, 0)


def _draw(canvas: Canvas, draft: Draft, *, total_form: str) -> None:
    story, page = _story(draft), 0
    while story:
        page += 1
        _decorate(canvas, draft.statement, page, total_form)
        _fill(_frame(), story, canvas)
        canvas.showPage()
    # The number of pages is known only now, so each footer refers to this form.
    canvas.beginForm(total_form)
    canvas.setFont(fonts.REGULAR, 7.5)
    canvas.setFillColor(_GREY)
    canvas.drawString(0, 1, str(page))
    canvas.endForm()


def _fill(frame: Frame, story: list[Flowable], canvas: Canvas) -> None:
    """Takes from the story what fits the frame."""
    drawn = False
    while story:
        if not frame.add(story[0], canvas, trySplit=True):
            parts = frame.split(story[0], canvas)
            if not (parts and frame.add(parts[0], canvas, trySplit=True)):
                break
            story[:1] = parts
        del story[0]
        drawn = True
    if not drawn:
        raise ValueError("A part of the statement is taller than a page.")


def _decorate(canvas: Canvas, statement: Statement, page: int, total_form: str) -> None:
    canvas.saveState()
    canvas.setFillColor(_ACCENT)
    canvas.rect(0, A4[1] - 4 * mm, A4[0], 4 * mm, stroke=0, fill=1)
    label = f"{_number(statement)} · {statement.month:%B %Y} · Cost centre {statement.code}"
    footer = _text(label, size=7.5, colour=_GREY)
    footer.drawOn(canvas, _MARGIN, 17 * mm - footer.wrap(_WIDTH - 30 * mm, _FOOT)[1])
    canvas.setFont(fonts.REGULAR, 7.5)
    canvas.setFillColor(_GREY)
    right, baseline = A4[0] - _MARGIN - 3 * mm, 17 * mm - 7.5
    canvas.drawRightString(right, baseline, f"Page {page} of ")
    canvas.translate(right, baseline - 1)
    canvas.doForm(total_form)
    canvas.restoreState()
    if statement.pk is None:
        canvas.saveState()
        canvas.translate(A4[0] / 2, A4[1] / 2)
        canvas.rotate(45)
        canvas.setFont(fonts.BOLD, 130)
        canvas.setFillGray(0.92)
        canvas.drawCentredString(0, -45, "DRAFT")
        canvas.restoreState()


def _number(statement: Statement) -> str:
    return "Draft, not issued" if statement.pk is None else statement.number


def _text(
    text: str, *, size: float = 8.5, bold: bool = False, colour: Any = _INK, right: bool = False
) -> Paragraph:
    font = fonts.BOLD if bold else fonts.REGULAR
    style = ParagraphStyle(
        "text",
        fontName=font,
        fontSize=size,
        leading=size * 1.35,
        textColor=colour,
        alignment=TA_RIGHT if right else TA_LEFT,
    )
    return Paragraph(fonts.markup(text, font=font), style)


def _story(draft: Draft) -> list[Flowable]:
    statement, kinds = draft.statement, {line.kind for line in draft.lines}
    notes = [note for kind, note in _NOTES.items() if kind in kinds]
    if statement.issuer_email:
        notes.append(f"For questions, or the jobs behind a line, write to {statement.issuer_email}.")
    if fonts.needs_viewer_fonts(json.dumps(statement_data(draft), ensure_ascii=False)):
        notes.append("If Chinese, Japanese or Korean names are blank, your PDF viewer lacks their fonts.")
    story = [_letterhead(statement), Spacer(0, 7 * mm), _lines(draft), Spacer(0, 4 * mm)]
    return story + [_text(note, size=7.5, colour=_GREY) for note in notes]


def _letterhead(statement: Statement) -> Table:
    month = Interval.MONTH.around(statement.month)
    facts = {
        "Number": _number(statement),
        "Date": f"{timezone.localdate(statement.issued_at)}",
        "Period": f"{month.first_date} to {month.last_date}",
        "Cost centre": statement.code,
        "Order reference": statement.order_reference,
        "Ledger code": statement.ledger_code,
    }
    shown = [[_text(name, colour=_GREY), _text(value, right=True)] for name, value in facts.items() if value]
    total = _text(f"{statement.total:,} {statement.currency}", size=11, bold=True, right=True)
    shown.append([_text("Total" if statement.total >= 0 else "Credit", size=11, bold=True), total])
    box_style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("TOPPADDING", (0, 0), (-1, -2), 1),
        ("BOTTOMPADDING", (0, 0), (-1, -3), 1),
        ("BACKGROUND", (0, -1), (-1, -1), _TINT),
    ]
    issuer = [
        _text(statement.issuer_name, size=13, bold=True, colour=_ACCENT),
        _text(f"{statement.issuer_address}\n{statement.issuer_email}".strip(), colour=_GREY),
    ]
    title = [
        _text("Statement", size=22, bold=True, colour=_ACCENT, right=True),
        _text(f"Computing, {statement.month:%B %Y}", size=10, colour=_GREY, right=True),
    ]
    recipient = [
        _text("Billed to", colour=_GREY),
        _text(statement.name or f"Cost centre {statement.code}", size=11, bold=True),
        _text(f"{statement.department}\n{statement.address}".strip(), size=9.5),
    ]
    style = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("RIGHTPADDING", (1, 0), (1, -1), 0),
        ("TOPPADDING", (0, 1), (-1, 1), 9 * mm),
    ]
    rows = [[issuer, title], [recipient, Table(shown, [29 * mm, 47 * mm], style=box_style)]]
    return Table(rows, [_WIDTH - 76 * mm, 76 * mm], style=style, splitInRow=1)


def _lines(draft: Draft) -> Table:
    statement = draft.statement
    price_places = places_needed((line.price for line in draft.lines), least=2)
    headings = ["No.", "Group and cluster", "Item", "Share", "Hours", "Price", statement.currency]
    rows: list[list[Any]] = [headings]
    style: list[tuple[Any, ...]] = [
        ("FONT", (0, 0), (-1, -1), fonts.REGULAR, 8.5, 11.5),
        ("TEXTCOLOR", (0, 0), (-1, -1), _INK),
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("ALIGN", (3, 0), (-1, -1), "RIGHT"),
        ("FONT", (0, 0), (-1, 0), fonts.BOLD, 8.5),
        ("BACKGROUND", (0, 0), (-1, 0), _ACCENT),
        ("TEXTCOLOR", (0, 0), (-1, 0), colors.white),
        ("LINEBELOW", (0, 1), (-1, -1), 0.3, _RULE),
    ]

    def band(label: str, amount: Decimal, size: float) -> None:
        at = len(rows)
        rows.append([label, *[""] * 5, f"{amount:,}"])
        style.append(("FONT", (0, at), (-1, at), fonts.BOLD, size))
        style.append(("BACKGROUND", (0, at), (-1, at), _TINT))

    for kind, heading in _SECTIONS.items():
        if lines := [line for line in draft.lines if line.kind == kind]:
            band(heading, sum((line.amount for line in lines), Decimal(0)), 8.5)
            rows += [_row(line, statement, price_places) for line in lines]
    band(f"Total ({statement.currency})", statement.total, 10)
    style.append(("LINEABOVE", (0, len(rows) - 1), (-1, len(rows) - 1), 1, _ACCENT))
    # Figures are never wrapped or cut, so their columns take what they need.
    figures = [max(len(row[column]) for row in rows) * 5 + 13 for column in range(3, 7)]
    figures[-1] += 8
    number = max(27, len(str(len(draft.lines))) * 5 + 13)
    rest = _WIDTH - number - sum(figures)
    widths = [number, rest * 0.44, rest * 0.56, *figures]
    # A row is split only if it can't fit a page, as with a very long reason.
    tall = any(len(line.description) > 400 or line.description.count("\n") > 20 for line in draft.lines)
    return LongTable(rows, widths, style=style, repeatRows=1, splitInRow=int(tall))


def _row(line: StatementLine, statement: Statement, price_places: int) -> list[Any]:
    month, days = Interval.MONTH.around(line.usage_month), ""
    if line.first_date and (line.first_date, line.last_date) != (month.first_date, month.last_date):
        days = f"{line.first_date} to {line.last_date}"
    elif line.usage_month != statement.month:
        days = f"{line.usage_month:%B %Y}"
    return [
        str(line.position),
        _text(" · ".join(filter(None, (line.group, line.cluster_name)))),
        [_text(line.description), *([_text(days, size=7.5, colour=_GREY)] if days else [])],
        "" if line.share is None else f"{money.plain(line.share)}%",
        "" if line.quantity is None else f"{line.quantity:,.2f}",
        "" if line.price is None else f"{line.price:,.{price_places}f}",
        f"{line.amount:,}",
    ]
