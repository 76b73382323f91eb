"""Names in any script come out whole, joined and in their own direction. The tests look at the ink."""

from io import BytesIO

import pypdfium2
import pytest
from PIL import ImageOps
from reportlab.platypus import SimpleDocTemplate, Table

from accounting.common import pdf


def printed(text, *, size=20, width=400):
    output = BytesIO()
    with pdf.LOCK:
        pdf.register()
        style = [("VALIGN", (0, 0), (-1, -1), "TOP")]
        table = Table([[pdf.paragraph(text, size=size)]], [width], style=style, splitInRow=1)
        SimpleDocTemplate(output).build([table])
    return pypdfium2.PdfDocument(output.getvalue())


def ink(page):
    picture = ImageOps.invert(page.render(scale=2).to_pil().convert("L")).point(lambda grey: grey > 100)
    return picture.crop(picture.getbbox())


def pieces(picture, *, axis):
    """Count the stretches of ink from left to right (0), or from top to bottom (1)."""
    return len("".join(" x"[inked] for inked in picture.getprojection()[axis]).split())


@pytest.mark.parametrize(
    ("text", "is_at_the_right"),
    [("לייייי", True), ("יייייל", False), ("ל ooo ייי", True), ("ל · ooo · ייי", False)],  # noqa: RUF001
)
def test_a_hebrew_name_begins_at_the_right(text, is_at_the_right):
    picture = ink(printed(text)[0])
    # Only the letter lamed reaches the top.
    lamed = picture.crop((0, 0, picture.width, 2)).getbbox()[0]
    assert (lamed > picture.width / 2) == is_at_the_right


def test_arabic_letters_are_joined_unless_the_spelling_parts_them():
    assert [pieces(ink(printed(text)[0]), axis=0) for text in ("سسسس", "سس\u200cسس")] == [1, 2]


@pytest.mark.parametrize("name", ["Ωμέγα <b>&amp;", "物理 물리 #[x] *y*", "ฟิสิกส์", "भौतिकी"])
def test_a_name_can_be_searched_for(name):
    assert printed(name)[0].get_textpage().get_text_range().strip() == name


def test_what_cannot_be_printed_is_spelt_out():
    found = printed("a\x1b\u202e\u0f40")[0].get_textpage().get_text_range()
    assert found == "a[U+001B][U+202E][U+0F40]"


def test_a_word_wider_than_its_column_is_broken():
    picture = ink(printed("ם" * 30, width=100)[0])
    assert picture.width <= 2 * 100 and pieces(picture, axis=1) > 3


def test_text_taller_than_a_page_carries_on():
    lines = [pieces(ink(page), axis=1) for page in printed("口\n" * 60)]
    assert len(lines) == 3 and sum(lines) == 60
