"""A report's hint that something has yet to be entered."""

from collections.abc import Mapping
from typing import Any


class Hint(str):
    """As text it ends with a command. Pages show `text` and a link to the `form` of that model."""

    text: str
    form: str
    initial: Mapping[str, Any]

    def __new__(
        cls, text: str, *, command: str, form: str, initial: Mapping[str, Any] | None = None
    ) -> "Hint":
        hint = super().__new__(cls, f"{text} Set one with: hpcreport {command}")
        hint.text, hint.form, hint.initial = text, form, initial or {}
        return hint
