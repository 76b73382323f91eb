"""The Celery app: `celery -A hpcreport worker`."""

import os
import sys
from contextlib import suppress
from typing import Any

from celery import Celery, Task
from celery.exceptions import Retry
from django.db import InterfaceError, OperationalError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hpcreport.settings")
LONGEST_PAUSE = 15


class SiteTask(Task):
    """A task that never sleeps on a lock, and never works on the sums that an interrupted upgrade has left.

    Where it would wait, it frees its worker's slot and comes back later, for `patience` seconds in all.
    """

    patience: float = 300

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        from accounting.common.locks import Busy, giving_way

        if self.request.called_directly:
            return super().__call__(*args, **kwargs)
        # Without a broker nothing can come back later, so the task waits as a command does.
        if self.request.is_eager:
            _finish_upgrade()
            return self.run(*args, **kwargs)
        try:
            with giving_way():
                _finish_upgrade()
                _drop_forgotten_names()
                return self.run(*args, **kwargs)
        except Busy:
            self._come_back()

    def _come_back(self) -> None:
        # Celery's own `retry` would use up the tries that are meant for a database that is down.
        waited = (self.request.headers or {}).get("waited", 0)
        pause = min(max(waited / 4, 1), LONGEST_PAUSE)
        if waited + pause <= self.patience:
            self.signature_from_request(countdown=pause, headers={"waited": waited + pause}).apply_async()
            raise Retry("Another process holds the lock.", when=pause)


def _finish_upgrade() -> None:
    from accounting.imports.rebuilding import finish_upgrade, sums_are_current

    is_current = True
    # The task meets a database that is down by itself, and knows whether to wait for it.
    with suppress(OperationalError, InterfaceError):
        is_current = sums_are_current()
    if not is_current:
        finish_upgrade()


def _drop_forgotten_names() -> None:
    """Do for a worker's machine what the web server does for its own."""
    from accounting.usage.sums import stamps

    with suppress(OperationalError, InterfaceError):
        stamps.drop_forgotten_names()


_path = list(sys.path)
app = Celery("hpcreport", task_cls=SiteTask)
# Celery puts the working directory first, where anyone's scheduler.py would be run in place of ours.
sys.path[:] = _path
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
