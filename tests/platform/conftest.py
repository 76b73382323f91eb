import pytest
from django.contrib.auth.models import Permission

from accounting.imports.operations import import_file
from accounting.imports.options import ImportOptions
from tests.support.processes import ROOT
from tests.support.site import GRID_ENGINE_SAMPLE


@pytest.fixture
def samples(db):
    """Grid Engine's sample in the cluster `ge`, and Slurm's in `orion`."""
    import_file(path=GRID_ENGINE_SAMPLE, options=ImportOptions(cluster="ge"))
    import_file(path=ROOT / "tests/samples/slurm/late/sacct-narrow.txt", options=ImportOptions())


@pytest.fixture
def log_in_with(client, django_user_model):
    """Logs `client` in as a member of staff who has just these permissions, for every group."""

    def log_in(*codenames):
        user = django_user_model.objects.create_user("clerk", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=[*codenames, "see_all_groups"]))
        client.force_login(user)
        return user

    return log_in
