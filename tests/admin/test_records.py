"""A scheduler's record shows each number with its unit or meaning."""

import re
from html import unescape

import pytest
from django.db import models

from scheduler.models import Cluster
from scheduler.web.mirrors import mirror_lists

pytestmark = pytest.mark.django_db
LISTS = {each.route: each for each in mirror_lists()}
SHOWN = {
    "ge-jobs": {
        "ge_failed": (21, "21 (its host did not know the job)"),
        "ge_exit_status": (137, "137 (exit code 137, as when killed by signal 9, SIGKILL)"),
        "ge_maxvmem": (40 * 2**30, "42,949,672,960 bytes (40 GiB)"),
        "ge_ru_maxrss": (1536, "1,536 KiB (1.5 MiB)"),
        "ge_cpu": (3723.5, "3,723.5 seconds (1:02:04)"),
        "ge_mem": (None, "-"),
    },
    "lsf-jobs": {
        "status": (64, "64 (DONE: it succeeded)"),
        "exit_info": (21, "21 (TERM_THREADLIMIT: too many threads)"),
        "exit_status": (512, "512 (exit code 2)"),
        "options": (0x42, "66 (queue, exclusive)"),
        "max_rmem": (4, "4 KiB"),
    },
    "pbs-jobs": {
        "req_mem": (40 * 2**30, "42,949,672,960 bytes (40 GiB)"),
        "used_cput": (4, "4 seconds"),
        "record_type": ("E", "E (ended)"),
        "exit_status": (271, "271 (killed by signal 15, SIGTERM)"),
    },
    "slurm-jobs": {
        "time_limit": (64, "64 minutes (1:04:00)"),
        "elapsed": (1, "1 second"),
        "exit_code": ("0:9", "0:9 (killed by signal 9, SIGKILL)"),
        "derived_ec": ("<b>", "<b> (a code that is not known here)"),
    },
    "slurm-steps": {"max_rss": (3 * 2**20, "3,145,728 bytes (3 MiB)")},
    "ll-steps": {
        "wall_clk_hard_limit": (86400, "86,400 seconds (24:00:00)"),
        "rss_hard_limit": (2**30, "1,073,741,824 bytes (1 GiB)"),
        "flags": (2**11 + 1, "2049 (parallel, other bits 0x1)"),
    },
    "ll-nodes": {"memory": (65536, "65,536 MiB (64 GiB)")},
}
# Fields whose names say what they count, rank or identify.
PLAIN = re.compile(
    r"(.*_)?(id|uid|gid|idx|arid|line|number|index|offset|key|proc|pool|num|nice|prio|priority|sysprio"
    r"|count|cnt|cpus|cores|gpus|ngpus|slots|nodes|tasks|processors|starters|totaljobs|loadavg|speed)"
    # LoadLeveler states no unit for the last.
    r"|cpus_requested|adapter_used_memory"
)


@pytest.mark.parametrize("route", SHOWN)
def test_numbers_have_their_unit_or_meaning(admin_client, route):
    mirror, stored = LISTS[route], {name: value for name, (value, _) in SHOWN[route].items()}
    names = {"pbs-jobs": {"job_id": "1"}, "lsf-jobs": {"idx": 0}, "ll-nodes": {"nodename": "n"}}.get(
        route, {}
    )
    cluster = Cluster.objects.create(name="a")
    mirror.model.objects.create(id=1, cluster=cluster, import_id=1, line=1, **names, **stored)
    address = f"/admin/scheduler/{mirror.model._meta.model_name}/"
    page, listing = admin_client.get(f"{address}1/change/").text, admin_client.get(address).text
    for name, (_, text) in SHOWN[route].items():
        assert unescape(re.search(f'field-{name}".*?"readonly">(.*?)<', page, re.DOTALL)[1]) == text
        assert (f'field-{name}">{text}<' in unescape(listing)) == (name in mirror.columns)
    assert stored.items() <= admin_client.get(f"/api/v1/{route}/1/").json().items()


@pytest.mark.parametrize("route", LISTS)
def test_no_number_is_left_bare(route):
    mirror, kinds = LISTS[route], (models.IntegerField, models.FloatField)
    fields = {each.name: each for each in mirror.model._meta.fields}
    numbers = {name for name, each in fields.items() if isinstance(each, kinds) and not PLAIN.fullmatch(name)}
    assert numbers <= mirror.meanings.keys() <= fields.keys()


def test_the_apis_docs_have_a_filter_and_the_units(admin_client):
    assert '"filter": true' in admin_client.get("/api/v1/docs/").text
    records = admin_client.get("/api/v1/schema/", headers={"Accept": "application/json"}).json()[
        "components"
    ]["schemas"]
    assert records["PBSJob"]["properties"]["req_mem"]["description"] == "In bytes."
