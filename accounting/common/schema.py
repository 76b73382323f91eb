"""The state of the database's tables, and a quick way to create them."""

from collections.abc import Sequence

from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def lacks_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def create_tables(migrations: Sequence[tuple[str, str]] = ()) -> None:
    """Give an empty database the tables that all migrations lead to, or else those with these names.

    Replaying the migrations takes ten times as long. None of them may add rows to an empty database.
    """
    executor = MigrationExecutor(connection)
    migrations = migrations or list(executor.loader.graph.nodes)
    executor.recorder.ensure_schema()
    with connection.schema_editor() as editor:
        for model in executor.loader.project_state(list(migrations)).apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        for app, name in migrations:
            executor.recorder.record_applied(app, name)
