"""What PDFs share: the page, its colours, text and tables."""

from typing import Any

from reportlab.lib import colors
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Frame, LongTable, Paragraph

from accounting.billing.exports import fonts
from accounting.usage.tables import Table

MARGIN, FOOT = 18 * mm, 24 * mm
WIDTH, HEIGHT = A4[0] - 2 * MARGIN, A4[1] - MARGIN - FOOT
INK, GREY, ACCENT, TINT, RULE = map(colors.HexColor, ("#1c2430", "#5c6673", "#1f4e6b", "#eaf1f5", "#d5dbe1"))
# The padding is reportlab's own.
_SIZE, _PADDING, _LEAST_TEXT_WIDTH = 8.5, 6, 38 * mm
TABLE_STYLE = [
    ("FONT", (0, 0), (-1, -1), fonts.REGULAR, 8.5, 11.5),
    ("TEXTCOLOR", (0, 0), (-1, -1), INK),
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
    ("FONT", (0, 0), (-1, 0), fonts.BOLD, 8.5),
    ("BACKGROUND", (0, 0), (-1, 0), ACCENT),
    ("TEXTCOLOR", (0, 0), (-1, 0), colors.white),
    ("LINEBELOW", (0, 1), (-1, -1), 0.3, RULE),
]


def frame() -> Frame:
    return Frame(MARGIN, FOOT, WIDTH, HEIGHT, 0, 0, 0, 0)


def band_and_footer(canvas: Canvas, text: str, *, width: float = WIDTH) -> None:
    """What every page has at its top and its foot."""
    canvas.setFillColor(ACCENT)
    canvas.rect(0, A4[1] - 4 * mm, A4[0], 4 * mm, stroke=0, fill=1)
    footer = paragraph(text, size=7.5, colour=GREY)
    footer.drawOn(canvas, MARGIN, 17 * mm - footer.wrap(width, FOOT)[1])


def paragraph(
    text: str, *, size: float = 8.5, bold: bool = False, colour: Any = INK, right: bool = False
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


def grid(table: Table, *, figure_width: float) -> LongTable:
    """Its text columns come first, and share what its figures leave.

    A column of figures grows to its widest figure or word of the heading. If all don't fit, the type shrinks.
    """
    texts = sum(not column.numeric for column in table.columns)
    cells = [[each.show(row[each.key]) for each in table.columns] for row in table.rows]
    needed = [
        max(
            *(stringWidth(word, fonts.BOLD, _SIZE) for word in column.heading.split()),
            *(stringWidth(row[number], fonts.REGULAR, _SIZE) for row in cells),
            0,
        )
        for number, column in enumerate(table.columns)
    ][texts:]
    room, padding = WIDTH - texts * _LEAST_TEXT_WIDTH, 2 * _PADDING + 1
    scale = min(1, (room - padding * len(needed)) / (sum(needed) or 1))
    figures, size = [each * scale + padding for each in needed], _SIZE * scale
    if sum(wider := [max(each, figure_width) for each in figures]) <= room:
        figures = wider
    rows: list[list[Any]] = [
        [
            paragraph(c.heading, size=size, bold=True, colour=colors.white, right=c.numeric)
            for c in table.columns
        ],
        *([*(paragraph(text, size=size) for text in row[:texts]), *row[texts:]] for row in cells),
    ]
    style = [*TABLE_STYLE, ("ALIGN", (texts, 0), (-1, -1), "RIGHT"), ("VALIGN", (0, 0), (-1, 0), "BOTTOM")]
    style += [("FONT", (0, 1), (-1, -1), fonts.REGULAR, size, 11.5 * scale)]
    return LongTable(rows, [*[(WIDTH - sum(figures)) / texts] * texts, *figures], style=style, repeatRows=1)
