"""The Celery app: `celery -A hpcreport worker`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hpcreport.settings")

app = Celery("hpcreport")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
