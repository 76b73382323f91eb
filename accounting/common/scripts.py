"""Text in the scripts that reportlab can't set. Typst finds its fonts, shapes it and puts it in order."""

import copy
import json
import re
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from io import BytesIO
from pathlib import Path

import typst
import uharfbuzz
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.platypus import Flowable

_FOLDERS = [Path(str(files(package))) for package in ("manimgx_fonts", "manimgx_fonts_cjk")]
_PIXELS_PER_POINT = 8
# In points. Marks and tails reach beyond their line.
_OVERHANG = 6
# Persian and Indic spelling needs them.
_JOINERS = "\u200c\u200d"
# What stands between names. Each name takes its direction from its own first letter.
_BETWEEN_NAMES = re.compile(r"(\n| · |,? \d{4}-\d\d\S*)")
_TEMPLATE = b"""
#let (words, width, size, leading, weight, colour, right, margin) = json(bytes(sys.inputs.all))
#set page(width: auto, height: auto, margin: margin * 1pt, fill: none)
#set par(leading: 0pt)
#set text(font: "Noto Sans", size: size * 1pt, weight: weight, fill: rgb(colour), overhang: false)
#set text(top-edge: size * 1pt, bottom-edge: (size - leading) * 1pt, cjk-latin-spacing: none)
#context {
  let fitted(word) = if measure(word).width > width * 1pt { word.clusters().join("\\u{200b}") } else { word }
  let body = align(if right { end } else { start }, words.map(fitted).join(" "))
  block(width: calc.min(measure(body).width + 0.1pt, width * 1pt), body)
}
"""


def noto_sans(weight: int) -> BytesIO:
    """Return one weight of the variable font, as the static TrueType file that reportlab needs."""
    face, wanted = _face(_FOLDERS[0] / "NotoSans[wght].ttf"), uharfbuzz.SubsetInput()
    wanted.unicode_set.invert()
    wanted.layout_feature_tag_set.clear()
    wanted.pin_axis_location(face, "wght", weight)
    return BytesIO(uharfbuzz.subset(face, wanted).blob.data)


def spelt_out(text: str) -> str:
    """Replace each control character, and each that no font has, by its code, as in [U+001B]."""
    return "".join(char if _can_print(char) else f"[U+{ord(char):04X}]" for char in text)


class Typeset(Flowable):
    """A paragraph that is drawn as a picture, with its text behind it for searching and copying."""

    def __init__(self, text: str, style: ParagraphStyle, *, weight: int) -> None:
        super().__init__()
        self._text, self._style, self._weight = text, style, weight
        # The lines that this part shows, once the paragraph has been split between pages.
        self._lines = slice(None)

    def wrap(self, width: float, height: float) -> tuple[float, float]:
        style = self._style
        given = {
            "words": _isolated(self._text).split(" "),
            "width": width,
            "size": style.fontSize,
            "leading": style.leading,
            "weight": self._weight,
            "colour": style.textColor.hexval()[2:],
            "right": style.alignment == TA_RIGHT,
            "margin": _OVERHANG,
        }
        self._png = _picture(json.dumps(given))
        self._size = [pixels / _PIXELS_PER_POINT for pixels in ImageReader(BytesIO(self._png)).getSize()]
        self._all = range(round((self._size[1] - 2 * _OVERHANG) / style.leading))
        self.width, self.height = width, len(self._all[self._lines]) * style.leading
        return self.width, self.height

    def split(self, width: float, height: float) -> list[Flowable]:
        self.wrap(width, height)
        lines, fitting = self._all[self._lines], int(height / self._style.leading)
        if not 0 < fitting < len(lines):
            return []
        first, rest = copy.copy(self), copy.copy(self)
        first._lines, rest._lines = slice(lines.start, lines[fitting]), slice(lines[fitting], lines.stop)
        first.wrap(width, height)
        rest.wrap(width, height)
        return [first, rest]

    def draw(self) -> None:
        canvas, lines, (width, height) = self.canv, self._all[self._lines], self._size
        left = self.width + _OVERHANG - width if self._style.alignment == TA_RIGHT else -_OVERHANG
        if lines != self._all:
            shown = canvas.beginPath()
            shown.rect(left, 0, width, self.height)
            canvas.clipPath(shown, stroke=0)
        top = self.height + _OVERHANG + lines.start * self._style.leading
        canvas.drawImage(ImageReader(BytesIO(self._png)), left, top - height, width, height, mask="auto")
        if not lines.start:
            self._hide_text(left + _OVERHANG, width - 2 * _OVERHANG)

    def _hide_text(self, left: float, width: float) -> None:
        canvas, font, size = self.canv, self._style.fontName, self._style.fontSize
        invisible = canvas.beginText(left, self.height - size)
        invisible.setFont(font, size)
        invisible.setTextRenderMode(3)
        invisible.setHorizScale(100 * width / canvas.stringWidth("x", font, size))
        invisible.textOut("x")
        actual = f"\ufeff{self._text} ".encode("utf-16-be").hex()
        canvas.addLiteral(f"/Span <</ActualText <{actual}>>> BDC")
        canvas.drawText(invisible)
        canvas.addLiteral("EMC")


def _isolated(text: str) -> str:
    parts = _BETWEEN_NAMES.split(text)
    parts[::2] = (f"\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}" for name in parts[::2])
    return "".join(parts)


@lru_cache(maxsize=1024)
def _picture(given: str) -> bytes:
    ppi = 72 * _PIXELS_PER_POINT
    return typst.compile(_TEMPLATE, format="png", ppi=ppi, font_paths=_fonts(), sys_inputs={"all": given})


@cache
def _fonts() -> typst.Fonts:
    # Without the machine's own fonts, a PDF looks the same wherever it is made.
    return typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=_FOLDERS)


def _can_print(char: str) -> bool:
    if unicodedata.category(char).startswith("C"):
        return char in f"\n{_JOINERS}"
    return ord(char) in _covered()


@cache
def _covered() -> set[int]:
    return {code for folder in _FOLDERS for path in folder.glob("*.tt?") for code in _face(path).unicodes}


def _face(path: Path) -> uharfbuzz.Face:
    return uharfbuzz.Face(uharfbuzz.Blob.from_file_path(path))
