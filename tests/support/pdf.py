import pypdfium2


def pages(pdf):
    """Return the text of each page, with single spaces between its words."""
    return [" ".join(page.get_textpage().get_text_range().split()) for page in pypdfium2.PdfDocument(pdf)]
