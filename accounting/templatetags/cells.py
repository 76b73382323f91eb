"""The cells of long tables. A template's own loop takes ten times as long over each."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from django import template
from django.utils.safestring import SafeString

register = template.Library()
Cells = Iterable[Mapping[str, Any]]


@register.filter
def cells(row: Cells) -> SafeString:
    """Write a row that `admin.tables.shown` has made."""
    return SafeString("".join(map(_cell, row)))


@register.filter
def heat_cells(row: Cells) -> SafeString:
    """Write a row of a heat map."""
    return SafeString(
        "".join(
            f'<td style="--heat: {each["heat"]:d}%" title="{escape(each["period"])}: {escape(each["text"])}">'
            f'<span class="visually-hidden">{escape(each["text"])}</span></td>'
            for each in row
        )
    )


def _cell(cell: Mapping[str, Any]) -> str:
    text, classes = escape(cell["text"]), f"{'number' if cell['numeric'] else ''} is-{escape(cell['key'])}"
    if cell["address"]:
        text = f'<a href="{escape(cell["address"])}">{text}</a>'
    if cell["bar"]:
        return f'<td class="{classes} bar" style="--share: {escape(cell["bar"])}%">{text}</td>'
    return f'<td class="{classes}">{text}</td>'
