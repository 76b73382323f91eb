"""Gunicorn's configuration. It is read before the fork, so only the hook imports the application."""

from threading import Thread

# A threaded worker stays alive through a long upload, where a plain one is timed out.
worker_class, workers, threads = "gthread", 2, 32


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
