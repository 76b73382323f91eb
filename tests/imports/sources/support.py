from django.utils import timezone

from accounting.imports.sources.operations import collect

TOKEN = "synthetic-head.synthetic-claims.synthetic-signature"


def run(source, now=None, force=True):
    return collect(source=source, clock=lambda: now or timezone.now(), force=force)
