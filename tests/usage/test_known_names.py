import pytest

from accounting.usage.groups.known_names import KnownNames
from tests.usage.rows import alias, cluster, owner

pytestmark = [pytest.mark.django_db, pytest.mark.both]


def test_nothing_is_unknown_before_there_are_jobs():
    assert KnownNames().check_group("geo") == []
    owner(on="alpha")
    assert KnownNames().check(cluster_id=cluster("beta").pk, queue="long") == []


def test_names_are_checked_by_cluster_and_gpu_types_singly():
    owner(queue="long", qos="high", gpu_type="a100=2,t4=1"), owner(on="beta", queue="short")
    known = KnownNames()
    assert known.check(queue="short", qos="", gpu_type="t4") == []
    assert known.check(cluster_id=cluster().pk, queue="short", qos="hihg", gpu_type="a1000") == [
        "No job so far has the queue 'short' on alpha. Names are exact.",
        "No job so far has the QOS 'hihg' on alpha. The nearest is 'high'.",
        "No job so far has the GPU type 'a1000' on alpha. The nearest is 'a100'.",
    ]


def test_groups_follow_aliases_and_the_group_field(django_assert_max_num_queries):
    owner(group="smith"), owner(group="jones"), owner(on="beta", group="unix", project="ice")
    alias("smith", "smith-lab"), alias("jones", "jones-lab", first="2026-03-01")
    beta = cluster("beta")
    beta.group_field = "project"
    beta.save()
    known = KnownNames()
    with django_assert_max_num_queries(6):
        names = ["smith", "smith-lab", "jones", "jones-lab", "ice", "unix"]
        assert [name for name in names if known.check_group(name)] == ["smith", "unix"]
    assert known.check_group("smith")[0].endswith("an alias books that name to 'smith-lab'.")
    assert [name for name in names if not known.check_native_group(name)] == ["smith", "jones", "ice"]
