"""A damaged file is loaded or refused. Set FUZZ_ROUNDS for a longer run."""

import json
import os
from contextlib import suppress

import pytest
from django.db import transaction

from accounting.imports.operations import import_file
from accounting.imports.options import ImportOptions
from accounting.models import Snapshot
from scheduler.limits import Refused
from tests.scheduler.mutations import mutated
from tests.scheduler.seeds import seeds

pytestmark = pytest.mark.django_db
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 4))


def tried(path):
    with transaction.atomic():
        entries = import_file(path=path, options=ImportOptions())
        transaction.set_rollback(True)
    return entries[0]


@pytest.mark.parametrize("name", seeds())
@pytest.mark.full
def test_damage_is_loaded_or_refused(file, name):
    assert tried(file(seeds()[name])).new
    for number in range(ROUNDS):
        with suppress(Refused):
            assert tried(file(mutated(seeds()[name], f"{name} {number}"))).status == "finished"


def test_an_impossible_time_of_update_gives_way_to_the_time_of_the_file(file):
    document = json.loads(seeds()["slurm/series/03-squeue.json.gz"])
    path = file(json.dumps(document | {"last_update": 2**53}))
    os.utime(path, (0, 1_800_000_000))

    import_file(path=path, options=ImportOptions())

    assert Snapshot.objects.get().observed_at.timestamp() == 1_800_000_000
