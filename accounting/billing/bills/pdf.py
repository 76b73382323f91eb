"""A group's bill as A4 pages."""

from reportlab.lib.units import mm
from reportlab.platypus import CondPageBreak, Flowable, Spacer

from accounting.billing.bills.lines import Heading
from accounting.billing.bills.tables import ABOUT_USERS, BillTables, payers_table
from accounting.billing.closing.issuing import Draft
from accounting.billing.exports import wording
from accounting.billing.exports.pdf import lines_grid, notes_on
from accounting.billing.models import Issuer, Statement, StatementLine
from accounting.common import pdf
from accounting.common.pdf import ACCENT, GREY, grid, heading, paragraph


def as_pdf(tables: BillTables) -> bytes:
    issuer, bill = Issuer.objects.first() or Issuer(), tables.bill
    # The usage is read before the lock is taken, which other downloads wait for.
    users, payers = tables.shown_users(), payers_table(tables.paying)
    notes = notes_on([line for _, line in bill.lines], email=issuer.email)
    with pdf.LOCK:
        pdf.register()
        story = [
            paragraph(issuer.name, size=11, bold=True, colour=GREY),
            paragraph(tables.title, size=18, bold=True, colour=ACCENT),
            Spacer(0, 2 * mm),
            paragraph(tables.total, size=13, bold=True),
            Spacer(0, 2 * mm),
            paragraph(" ".join(tables.notes()), size=9),
        ]
        if bill.lines:
            story += [*heading(users.title), grid(users, figure_width=20 * mm), Spacer(0, 2 * mm)]
            story.append(paragraph(ABOUT_USERS, size=7.5, colour=GREY))
            story += [*heading("By statement"), grid(tables.shown_statements(), figure_width=30 * mm)]
        story += [*heading(f"Who pays, as of {tables.today}"), grid(payers, figure_width=24 * mm)]
        story += heading("Lines") if bill.lines else []
        story += (part for each in tables.by_statement() for part in _statement(*each))
        story += (paragraph(note, size=7.5, colour=GREY) for note in notes)
        footer = f"{tables.title} · Not an invoice"
        return pdf.document(
            story, title=tables.title, author=issuer.name, footer=footer, is_draft=bill.is_draft
        )


def _statement(own: Heading, lines: list[StatementLine]) -> list[Flowable]:
    total = sum(line.amount_minor for line in lines)
    statement = Statement(number=own.number, month=own.month, currency=lines[0].currency, total_minor=total)
    part = Draft(statement, lines, is_correction=bool(own.correction_id))
    title = f"{wording.title(part) if own.number else 'Draft'}, to {own.code} {own.name}"
    return [
        CondPageBreak(35 * mm),
        paragraph(title, size=9.5, bold=True),
        Spacer(0, mm),
        lines_grid(part, total="This group’s part"),
        Spacer(0, 5 * mm),
    ]
