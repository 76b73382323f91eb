from datetime import date
from decimal import Decimal

import pytest
from django.core import serializers
from django.core.management import CommandError

from accounting.models import (
    Closing,
    GroupAlias,
    Import,
    Pseudonym,
    RejectedLine,
    StatementLine,
    StorageOwner,
    StorageRate,
)
from tests.billing.support import close, fund
from tests.imports.storage.support import command, held, load, table, zfs

pytestmark = pytest.mark.django_db
HOME = ("--filesystem=home", "--observed-at=2026-03-01")
SHARED = (
    "filesystem,group,user,date,used\nscratch,zora,zora,2026-03-01,1 TB\nscratch,zora,bob,2026-03-01,2 TB\n"
)


def stored():
    models = (StorageOwner, GroupAlias, Import, RejectedLine, Closing, StatementLine)
    return serializers.serialize("json", [row for model in models for row in model.objects.all()])


def bill_march(*groups):
    StorageRate.objects.create(price=Decimal(10), first_date=date(2026, 1, 1))
    for group in groups:
        fund(group, {"A": 100})
    close("2026-03", force=True)


def adjustments():
    close("2026-04", force=True)
    return StatementLine.objects.filter(
        statement__closing__month="2026-04-01", usage_month="2026-03-01"
    ).count()


@pytest.mark.both
def test_a_person_with_only_storage_is_forgotten_and_later_figures_replace_theirs(file):
    load(file(zfs("User", zora=2, bob=1) + "POSIX User\tzora\tx\tnone\n"), *HOME)
    load(file(table(zora=5, geo=1)))
    GroupAlias.objects.create(name="zora", group="geo", filesystem="home")
    bill_march("geo", "zora")
    command("forgetperson", "zora")
    person = Pseudonym.objects.get().name

    assert (adjustments(), command("reconcile")[0]) == (0, 0)
    load(file(zfs("User", zora=3) + "POSIX User zora y none\n"), *HOME, "--partial")
    load(file(table(zora=6)), "--partial")
    assert (held("2026-03-01", "home"), held("2026-03-01")) == ({person: 3, "bob": 1}, {person: 6, "geo": 1})
    assert ("zora" in stored(), RejectedLine.objects.count()) == (False, 2)


def test_a_group_of_their_name_that_others_use_stays_and_keeps_their_storage(file):
    load(file(SHARED))
    load(file(zfs("User", zora=4)), *HOME)
    GroupAlias.objects.create(name="zora", group="zora", filesystem="home")
    bill_march("zora")
    command("forgetperson", "zora")
    load(file(SHARED.replace("1 TB", "1000 GB")), "--partial")

    assert (held("2026-03-01"), adjustments(), command("reconcile")[0]) == ({"zora": 3}, 0, 0)
    assert not StorageOwner.objects.filter(user="zora").exists()


def test_an_alias_of_both_the_user_and_a_shared_group_needs_the_group_renamed_too(file):
    load(file(SHARED))
    load(file(zfs("User", zora=4)), *HOME)
    GroupAlias.objects.create(name="zora", group="geo")
    bill_march("geo")
    with pytest.raises(CommandError, match="--also group"):
        command("forgetperson", "zora")
    command("forgetperson", "zora", "--also=group")

    assert (adjustments(), command("reconcile")[0], "zora" in stored()) == (0, 0, False)
