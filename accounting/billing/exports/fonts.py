"""Finds a font for each character of a PDF's text."""

import itertools
import threading
import unicodedata
from functools import cache
from io import BytesIO
from pathlib import Path
from xml.sax.saxutils import escape

import pymupdf_fonts
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont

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
