"""The Django project: settings, URLs, the Celery app and the console script."""

from hpcreport.celery import app as celery_app

__all__ = ["celery_app"]
__version__ = "0.3.0"
