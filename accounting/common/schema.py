"""The state of the database's tables, and a quick way to create them."""

import re
from collections.abc import Sequence

from django.apps.registry import Apps
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from accounting.common.locks import cluster_lock

Names = Sequence[tuple[str, str]]
# This table exists while a new site's are being created, since MySQL can't roll tables back.
_UNFINISHED = "hpcreport_unfinished_start"


def lacks_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def start_if_new() -> bool:
    """Do the work of `migrate` if the database is new or its start was cut off, and tell whether it was.

    Replaying the migrations takes ten times as long. None of them may add rows to an empty database.
    """
    if not _is_unstarted():
        return False
    with cluster_lock(""):
        # Another process may have done it meanwhile, or have been cut off after its commit.
        if is_new := _is_unstarted() and not MigrationRecorder(connection).applied_migrations():
            _start()
        with connection.cursor() as cursor:
            cursor.execute(f"DROP TABLE IF EXISTS {_UNFINISHED}")
    return is_new


def _is_unstarted() -> bool:
    tables = connection.introspection.table_names()
    return not tables or _UNFINISHED in tables


def _start() -> None:
    with connection.constraint_checks_disabled(), connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {_UNFINISHED} (id integer PRIMARY KEY)")
        for name in set(connection.introspection.table_names()) - {_UNFINISHED}:
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(name)}")
    loader = MigrationLoader(None)
    apps = _create(loader, migrations := list(loader.graph.nodes))
    # No command takes the site for ready before this commit, and none starts it again after it.
    with transaction.atomic():
        _record(migrations)
        emit_post_migrate_signal(0, False, connection.alias, apps=apps, plan=[])


def create_tables(migrations: Names) -> None:
    """Give an empty database the tables that these migrations lead to, and no rows."""
    _create(MigrationLoader(None), migrations)
    _record(migrations)


def _create(loader: MigrationLoader, migrations: Names) -> Apps:
    MigrationRecorder(connection).ensure_schema()
    apps = loader.project_state(list(migrations)).apps
    with connection.schema_editor(collect_sql=connection.vendor == "mysql") as editor:
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
    if editor.collect_sql:
        # A table may refer to one that comes later.
        with connection.constraint_checks_disabled(), connection.cursor() as cursor:
            for statement in _folded(editor.collected_sql):
                cursor.execute(statement)
    return apps


def _folded(statements: list[str]) -> list[str]:
    """Move indexes and constraints into their tables' CREATE TABLE, since MySQL syncs its disk for each."""
    tables, others = dict[str, list[str]](), []
    for statement in statements:
        if found := re.fullmatch(r"CREATE TABLE (`\w+`) \((.+)\);", statement):
            tables[found[1]] = [found[2]]
        elif found := re.fullmatch(r"ALTER TABLE (`\w+`) ADD (CONSTRAINT .+);", statement):
            tables[found[1]].append(found[2])
        elif found := re.fullmatch(r"CREATE (INDEX `\w+`) ON (`\w+`) (\(.+\));", statement):
            tables[found[2]].append(f"{found[1]} {found[3]}")
        else:
            others.append(statement)
    return [*(f"CREATE TABLE {name} ({', '.join(parts)})" for name, parts in tables.items()), *others]


def _record(migrations: Names) -> None:
    record = MigrationRecorder.Migration
    record._default_manager.bulk_create(record(app=app, name=name) for app, name in migrations)
