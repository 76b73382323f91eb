import sys

import pytest

from accounting.models import Source
from scheduler.models import Cluster


@pytest.fixture
def folder(tmp_path, settings):
    """An allowed folder."""
    (tmp_path / "allowed").mkdir()
    settings.SOURCE_FOLDERS = [str(tmp_path / "allowed")]
    return tmp_path / "allowed"


@pytest.fixture
def source(db):
    def create(kind, **fields):
        cluster, _ = Cluster.objects.get_or_create(name="orion")
        return Source.objects.create(**{"name": kind, "kind": kind, "cluster": cluster, **fields})

    return create


@pytest.fixture
def program(tmp_path, settings):
    """Installs and allows a stand-in for a scheduler's program, written in Python."""

    def install(name, code):
        path = tmp_path / name
        path.write_text(f"#!{sys.executable} -IS\nimport os, sys, time\n{code}\n")
        path.chmod(0o755)
        settings.SOURCE_PROGRAMS = [*settings.SOURCE_PROGRAMS, str(path)]
        return path

    return install
