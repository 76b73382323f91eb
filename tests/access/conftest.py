import pytest
from django.db import transaction

from tests.access.world import build, person


@pytest.fixture(scope="module")
def world(django_db_setup, django_db_blocker, tmp_path_factory):
    """Build the world once, in a transaction around those of the module's tests."""

    def file(text, name="file"):
        (path := tmp_path_factory.mktemp("world") / name).write_text(text)
        return path

    with django_db_blocker.unblock(), transaction.atomic():
        build(file)
        yield
        transaction.set_rollback(True)


@pytest.fixture
def log_in(db, client):
    def as_a(letter):
        client.force_login(user := person(letter))
        return user

    return as_a
