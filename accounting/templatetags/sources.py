from django import template
from django.utils import timezone

from accounting.imports.sources import queries
from accounting.imports.sources.models import Source

register = template.Library()


@register.simple_tag
def stale_sources() -> list[Source]:
    return queries.stale_sources(now=timezone.now())
