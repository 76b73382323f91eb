"""Gunicorn's configuration. It is read before Django is set up, so only the hooks import the application."""

import os
from threading import Thread

# A threaded worker stays alive through a long upload, where a plain one is timed out.
worker_class, workers, threads = "gthread", 2, 32
# The processes then share the code, and start at once. Importing it computes no frame.
preload_app = True


def on_starting(server: object) -> None:
    """Fork the process that prepares the pages' figures. It would slow a worker's requests as a thread."""
    from django.db import connection

    from accounting.reporting.preparing import keep_prepared

    connection.close()
    parent = os.getpid()
    if not os.fork():
        try:
            keep_prepared(goes_on=lambda: os.getppid() == parent)
        finally:
            os._exit(0)


def post_worker_init(worker: object) -> None:
    """Finish the uploads that the server's last stop cut off, where there is no broker and so no beat."""
    from django.conf import settings
    from django.db import connection

    from accounting.imports.queueing import queue_again

    def finish_uploads() -> None:
        try:
            queue_again()
        finally:
            connection.close()

    if settings.CELERY_TASK_ALWAYS_EAGER:
        Thread(target=finish_uploads, daemon=True).start()
