"""What PDFs share: the page, its colours, text and tables."""

import threading
import unicodedata
from functools import cache
from io import BytesIO
from xml.sax.saxutils import escape

from reportlab.lib import colors
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    BaseDocTemplate,
    CondPageBreak,
    Flowable,
    Frame,
    LongTable,
    PageTemplate,
    Paragraph,
    Spacer,
)

from accounting.common import scripts
from accounting.common.tables import Table

REGULAR, BOLD = "NotoSans-Regular", "NotoSans-Bold"
_WEIGHTS = {REGULAR: 400, BOLD: 700}
# reportlab's fonts are shared by the whole process, and embedding one is not safe in two threads at once.
LOCK = threading.Lock()

MARGIN, FOOT = 18 * mm, 24 * mm
WIDTH, HEIGHT = A4[0] - 2 * MARGIN, A4[1] - MARGIN - FOOT
INK, GREY, ACCENT, TINT, RULE = map(colors.HexColor, ("#1c2430", "#5c6673", "#1f4e6b", "#eaf1f5", "#d5dbe1"))
# The padding is reportlab's own.
_SIZE, _PADDING, _LEAST_TEXT_WIDTH = 8.5, 6, 38 * mm
_LONG_TEXT = 500
TABLE_STYLE = [
    ("FONT", (0, 0), (-1, -1), REGULAR, 8.5, 11.5),
    ("TEXTCOLOR", (0, 0), (-1, -1), INK),
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
    ("FONT", (0, 0), (-1, 0), BOLD, 8.5),
    ("BACKGROUND", (0, 0), (-1, 0), ACCENT),
    ("TEXTCOLOR", (0, 0), (-1, 0), colors.white),
    ("LINEBELOW", (0, 1), (-1, -1), 0.3, RULE),
]


@cache
def register() -> None:
    """Load the fonts. Call it under `LOCK`, before any text is set."""
    for name, weight in _WEIGHTS.items():
        font = TTFont(name, scripts.noto_sans(weight))
        # Both weights come with one name, and reportlab would take them for one font.
        font.face.name = name.encode()
        pdfmetrics.registerFont(font)


def frame() -> Frame:
    return Frame(MARGIN, FOOT, WIDTH, HEIGHT, 0, 0, 0, 0)


def band_and_footer(canvas: Canvas, text: str, *, width: float = WIDTH) -> None:
    """Draw what every page has at its top and its foot."""
    canvas.setFillColor(ACCENT)
    canvas.rect(0, A4[1] - 4 * mm, A4[0], 4 * mm, stroke=0, fill=1)
    footer = paragraph(text, size=7.5, colour=GREY)
    footer.drawOn(canvas, MARGIN, 17 * mm - footer.wrap(width, FOOT)[1])


def mark_as_draft(canvas: Canvas) -> None:
    canvas.saveState()
    canvas.translate(A4[0] / 2, A4[1] / 2)
    canvas.rotate(45)
    canvas.setFont(BOLD, 130)
    canvas.setFillGray(0.92)
    canvas.drawCentredString(0, -45, "DRAFT")
    canvas.restoreState()


def document(story: list[Flowable], *, title: str, author: str, footer: str, is_draft: bool = False) -> bytes:
    """Set a story on numbered pages. Call it under `LOCK`."""

    def decorate(canvas: Canvas, pages: BaseDocTemplate) -> None:
        band_and_footer(canvas, f"{footer} · Page {pages.page}")
        if is_draft:
            mark_as_draft(canvas)

    output = BytesIO()
    BaseDocTemplate(
        output,
        pagesize=A4,
        pageTemplates=[PageTemplate(frames=frame(), onPage=decorate)],
        initialFontName=REGULAR,
        lang="en",
        title=title,
        author=author,
    ).build(story)
    return output.getvalue()


def heading(text: str) -> list[Flowable]:
    return [
        CondPageBreak(45 * mm),
        Spacer(0, 6 * mm),
        paragraph(text, size=12, bold=True, colour=ACCENT),
        Spacer(0, 2 * mm),
    ]


def paragraph(
    text: str, *, size: float = 8.5, bold: bool = False, colour: colors.Color = INK, right: bool = False
) -> Flowable:
    """Set plain text in any script."""
    font = BOLD if bold else REGULAR
    style = ParagraphStyle(
        "text",
        fontName=font,
        fontSize=size,
        leading=size * 1.35,
        textColor=colour,
        alignment=TA_RIGHT if right else TA_LEFT,
    )
    text = "\n".join(unicodedata.normalize("NFC", text).replace("\t", " ").splitlines())
    text = scripts.spelt_out(text)
    if set(map(ord, text.replace("\n", ""))) <= pdfmetrics.getFont(font).face.charToGlyph.keys():
        return Paragraph(escape(text).replace("\n", "<br/>"), style)
    return scripts.Typeset(text, style, weight=_WEIGHTS[font])


def grid(table: Table, *, figure_width: float) -> LongTable:
    """Lay out a table whose text columns come first, and share the width that its figures leave.

    A column of figures grows to its widest figure or word of the heading. If all don't fit, the type shrinks.
    """
    texts = sum(not column.numeric for column in table.columns)
    cells = [[each.show(row[each.key]) for each in table.columns] for row in table.rows]
    needed = [
        max(
            *(stringWidth(word, BOLD, _SIZE) for word in column.heading.split()),
            *(stringWidth(row[number], REGULAR, _SIZE) for row in cells),
            0,
        )
        for number, column in enumerate(table.columns)
    ][texts:]
    room, padding = max(WIDTH - texts * _LEAST_TEXT_WIDTH, WIDTH / 4), 2 * _PADDING + 1
    scale = min(1, (room - padding * len(needed)) / (sum(needed) or 1))
    figures, size = [each * scale + padding for each in needed], _SIZE * scale
    if sum(wider := [max(each, figure_width) for each in figures]) <= room:
        figures = wider
    rows: list[list[Flowable | str]] = [
        [
            paragraph(c.heading, size=size, bold=True, colour=colors.white, right=c.numeric)
            for c in table.columns
        ],
        *([*(paragraph(text, size=size) for text in row[:texts]), *row[texts:]] for row in cells),
    ]
    style = [*TABLE_STYLE, ("ALIGN", (texts, 0), (-1, -1), "RIGHT"), ("VALIGN", (0, 0), (-1, 0), "BOTTOM")]
    style += [("FONT", (0, 1), (-1, -1), REGULAR, size, 11.5 * scale)]
    widths = [*[(WIDTH - sum(figures)) / texts] * texts, *figures]
    # Only a row that may be taller than a page is broken, as reportlab would break any that meets the foot.
    is_tall = any(len(text) > _LONG_TEXT for row in cells for text in row)
    return LongTable(rows, widths, style=style, repeatRows=1, splitInRow=is_tall)
