"""The walk-throughs of CONTRIBUTING.md work as they are printed."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.support.processes import ROOT, clean_environment

pytestmark = pytest.mark.full


def apply_diffs(text, root):
    """Make each change, and return the files. A hunk that only adds lines goes to the end of its file."""
    changes = re.findall(r"```diff\n +--- (\S+)\n(.*?\n)( +)```", text, re.DOTALL)
    for name, body, indent in changes:
        path = root / name
        source = path.read_text() if path.exists() else ""
        for hunk in textwrap.dedent(body + indent + "@@\n").split("@@\n")[:-1]:
            lines = hunk.splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
            assert not old or source.count(old) == 1, f"{name} no longer has {old}"
            source = source.replace(old, new) if old else f"{source}\n\n{new}".lstrip()
        path.write_text(source)
    return {name for name, _, _ in changes}


def test_a_new_kind_and_its_source_take_five_files_and_are_billed(tmp_path):
    for name in ("accounting", "hpcreport", "scheduler", "templates", "tests"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("manage.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copy(ROOT / "tests/manual/subscriptions.py", tmp_path / "tests/test_subscriptions.py")

    def python(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", *arguments],
            cwd=tmp_path,
            env=clean_environment(),
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    changed = apply_diffs((ROOT / "CONTRIBUTING.md").read_text(), tmp_path)
    changed |= set(re.findall(r"\S+\.py", python("django", "makemigrations", "--settings=tests.settings")))
    assert len([name for name in changed if not name.startswith("tests/")]) == 5
    files = "tests/billing/rules/test_kinds.py", "tests/test_subscriptions.py"
    assert " 4 passed" in python("pytest", *files, "-k", "subscription or every_model")
