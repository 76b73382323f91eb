"""The price list as A4 pages."""

from reportlab.lib.units import mm
from reportlab.platypus import CondPageBreak, Flowable, Spacer

from accounting.billing.models import Issuer
from accounting.billing.publishing.lists import PublishedList
from accounting.billing.publishing.topics import Section
from accounting.common import pdf
from accounting.common.pdf import ACCENT, GREY, paragraph


def as_pdf(prices: PublishedList, issuer: Issuer | None) -> bytes:
    name, title = issuer.name if issuer else "", f"Price list of {prices.day}"
    with pdf.LOCK:
        pdf.register()
        story = [
            paragraph(name, size=11, bold=True, colour=GREY),
            paragraph("Price list", size=24, bold=True, colour=ACCENT),
            Spacer(0, 2 * mm),
            paragraph(" ".join(prices.introduction), size=10),
            *(part for section in prices.sections for part in _section(section)),
        ]
        footer = " · ".join(filter(None, (title, name, issuer.email if issuer else "")))
        return pdf.document(story, title=title, author=name, footer=footer)


def _section(section: Section) -> list[Flowable]:
    parts = pdf.heading(section.title)
    for table in section.tables:
        parts += [CondPageBreak(30 * mm), paragraph(table.title, bold=True, colour=GREY), Spacer(0, mm)]
        parts += [pdf.grid(table, figure_width=24 * mm), Spacer(0, 3 * mm)]
    return [*parts, paragraph(" ".join(section.sentences), size=9)]
