from typing import Any

from django import template
from django.apps import apps
from django.utils.html import format_html

from accounting.admin import parts
from accounting.usage.reports.utilization import Hint

register = template.Library()


@register.filter
def with_remedy(hint: str, user: Any) -> str:
    """A hint with a link to its form, where it has one, in place of its command."""
    if not isinstance(hint, Hint):
        text, program, arguments = hint.partition(": hpcreport ")
        return format_html("{}: <code>hpcreport {}</code>", text, arguments) if program else hint
    name = apps.get_model("accounting", hint.form)._meta.verbose_name
    if not user.has_perm(f"accounting.add_{hint.form}"):
        return f"{hint.text} An operator can add a {name}."
    address = parts.link(f"accounting_{hint.form}_add", **hint.initial)
    return format_html('{} <a href="{}">Add a {}</a>', hint.text, address, name)
