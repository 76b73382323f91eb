import shutil

from tests.support.site import GRID_ENGINE_SAMPLE


def test_the_command_needs_no_broker_and_reports_a_failure(site, folder):
    shutil.copy(GRID_ENGINE_SAMPLE, log := folder / "accounting")
    site.settings["SOURCE_FOLDERS"] = log.parent
    site.run(
        "shell",
        "-c",
        "c = Cluster.objects.create(name='ge')\n"
        f"Source.objects.create(name='log', kind='files', cluster=c, path={str(log)!r})\n"
        "Source.objects.create(name='hosts', kind='qhost', cluster=c)",
    )
    first = site.run("collect", status=1)

    assert first.stdout == "log: collected\n"
    assert first.stderr.startswith("hosts: This kind runs qhost, and HPCREPORT_SOURCE_PROGRAMS")
    assert site.run("collect").stdout == ""
    assert site.run("collect", "log").stdout == "log: collected\n"
