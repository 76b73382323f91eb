"""Starts a task that follows from what a transaction stores."""

from celery import current_app
from django.db import transaction


def after_commit(task: str, *arguments: object) -> None:
    """Start a task once the transaction is stored. A broker that is down is logged, and undoes nothing."""
    transaction.on_commit(lambda: current_app.tasks[task].delay(*arguments), robust=True)
