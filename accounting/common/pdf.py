"""What PDFs share: the page, its colours, text and tables."""

import itertools
import threading
import unicodedata
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import pymupdf_fonts
from reportlab.lib import colors
from reportlab.lib.enums import TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfbase.ttfonts import TTFError, TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Frame, LongTable, Paragraph

from accounting.common.tables import Table

# MERGED: Finds a font for each character of a PDF's text.
REGULAR, BOLD = "notos", "notosbo"
# reportlab's fonts are shared by the whole process, and embedding one is not safe in two threads at once.
LOCK = threading.Lock()

_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts")
# reportlab embeds only TrueType outlines, which rules Noto Sans CJK out.
_SYSTEM_FILES = ("wqy-microhei.ttc", "wqy-zenhei.ttc", "DroidSansFallback*.ttf", "NanumGothic.ttf")
# The viewer supplies these. Each has at least the characters of its encoding.
_VIEWER_FONTS = {"HeiseiKakuGo-W5": "shift_jis", "STSong-Light": "gbk", "HYGothic-Medium": "euc_kr"}


@cache
def register() -> None:
    for name in (REGULAR, BOLD):
        pdfmetrics.registerFont(TTFont(name, BytesIO(pymupdf_fonts.myfont(name))))
    for name in _VIEWER_FONTS:
        pdfmetrics.registerFont(UnicodeCIDFont(name))


def markup(text: str, *, font: str) -> str:
    """The text for a paragraph in `font`. A character that no font has is spelt out, as in [U+05D0]."""
    lines = unicodedata.normalize("NFC", text).replace("\t", " ").splitlines()
    return "<br/>".join(_line(line, font) for line in lines)


def needs_viewer_fonts(text: str) -> bool:
    chars = set(unicodedata.normalize("NFC", text))
    return any(_font_of(char, REGULAR, list(_VIEWER_FONTS)) in _VIEWER_FONTS for char in chars)


def _line(text: str, font: str) -> str:
    # One font for the whole name, if there is one, since their styles differ.
    viewer_fonts = sorted(_VIEWER_FONTS, key=lambda name: -sum(_in_viewer_font(name, char) for char in text))
    parts = []
    for name, chars in itertools.groupby(text, lambda char: _font_of(char, font, viewer_fonts)):
        if name is None:
            parts += [f"[U+{ord(char):04X}]" for char in chars]
        else:
            run = escape("".join(chars))
            parts.append(run if name == font else f'<font name="{name}">{run}</font>')
    return "".join(parts)


def _font_of(char: str, font: str, viewer_fonts: list[str]) -> str | None:
    if unicodedata.category(char).startswith("C") or ord(char) > 0xFFFF:
        return None
    if pdfmetrics.getFont(font).face.charToGlyph.get(ord(char)):
        return font
    # Other scripts that a system font may have need shaping, and would come out wrong.
    if unicodedata.east_asian_width(char) in ("N", "Na"):
        return None
    embedded = (each.fontName for each in _system_fonts() if each.face.charToGlyph.get(ord(char)))
    return next(
        itertools.chain(embedded, (name for name in viewer_fonts if _in_viewer_font(name, char))), None
    )


def _in_viewer_font(name: str, char: str) -> bool:
    return len(char.encode(_VIEWER_FONTS[name], "ignore")) == 2


@cache
def _system_fonts() -> list[TTFont]:
    fonts: list[TTFont] = []
    for pattern, folder in itertools.product(_SYSTEM_FILES, _FOLDERS):
        for path in sorted(Path(folder).expanduser().rglob(pattern)):
            try:
                font = TTFont(f"system-{len(fonts)}", str(path))
            except (TTFError, OSError):
                continue
            pdfmetrics.registerFont(font)
            fonts.append(font)
    return fonts


MARGIN, FOOT = 18 * mm, 24 * mm
WIDTH, HEIGHT = A4[0] - 2 * MARGIN, A4[1] - MARGIN - FOOT
INK, GREY, ACCENT, TINT, RULE = map(colors.HexColor, ("#1c2430", "#5c6673", "#1f4e6b", "#eaf1f5", "#d5dbe1"))
# The padding is reportlab's own.
_SIZE, _PADDING, _LEAST_TEXT_WIDTH = 8.5, 6, 38 * mm
TABLE_STYLE = [
    ("FONT", (0, 0), (-1, -1), REGULAR, 8.5, 11.5),
    ("TEXTCOLOR", (0, 0), (-1, -1), INK),
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
    ("FONT", (0, 0), (-1, 0), BOLD, 8.5),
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
    font = BOLD if bold else REGULAR
    style = ParagraphStyle(
        "text",
        fontName=font,
        fontSize=size,
        leading=size * 1.35,
        textColor=colour,
        alignment=TA_RIGHT if right else TA_LEFT,
    )
    return Paragraph(markup(text, font=font), style)


def grid(table: Table, *, figure_width: float) -> LongTable:
    """Its text columns come first, and share what its figures leave.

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
    style += [("FONT", (0, 1), (-1, -1), REGULAR, size, 11.5 * scale)]
    return LongTable(rows, [*[(WIDTH - sum(figures)) / texts] * texts, *figures], style=style, repeatRows=1)
