"""Copies of this checkout, as a clone would have it."""

import shutil
import subprocess

from tests.support.processes import ROOT


def source_files():
    names = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
    )
    return [name for name in names.split("\0") if (ROOT / name).is_file()]


def copy_of_the_checkout(folder):
    copy = folder / "a checkout"
    for name in source_files():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    return copy
