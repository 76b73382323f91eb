from typing import Any

from django import template

from accounting.admin.runs import story as run_page
from accounting.usage.models import Run

register = template.Library()


@register.inclusion_tag("admin/pages/run.html", takes_context=True)
def run_story(context: template.RequestContext, run: Run) -> dict[str, Any]:
    return run_page.story(context.request, run)
