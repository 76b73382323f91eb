"""The Celery app: `celery -A hpcreport worker`."""

import os
import sys
from contextlib import suppress

from celery import Celery, Task
from django.db import InterfaceError, OperationalError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hpcreport.settings")


class UpgradedTask(Task):
    """A task that first finishes an interrupted upgrade, so that it never works on the sums left by one."""

    def before_start(self, *_: object) -> None:
        from accounting.imports.rebuilding import finish_upgrade, sums_are_current

        is_current = True
        # The task meets a database that is down by itself, and knows whether to wait for it.
        with suppress(OperationalError, InterfaceError):
            is_current = sums_are_current()
        if not is_current:
            finish_upgrade()


_path = list(sys.path)
app = Celery("hpcreport", task_cls=UpgradedTask)
# Celery puts the working directory first, where anyone's scheduler.py would be run in place of ours.
sys.path[:] = _path
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
