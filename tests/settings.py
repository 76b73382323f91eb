"""The real settings, with a scratch data folder and a fixed zone."""

import atexit
import gc
import os
import shutil
import tempfile

os.environ["HPCREPORT_DATA_DIR"] = tempfile.mkdtemp(prefix="hpcreport-tests-")
os.environ["HPCREPORT_TIME_ZONE"] = "Europe/Berlin"
# The tests' frames are small, and their processes already fill the cores.
os.environ["POLARS_MAX_THREADS"] = "1"
# Each worker takes two seconds to start. Tests to which the second one matters take this away.
os.environ["GUNICORN_CMD_ARGS"] = "--workers=1"
os.environ.pop("HPCREPORT_BROKER_URL", None)
atexit.register(shutil.rmtree, os.environ["HPCREPORT_DATA_DIR"], ignore_errors=True)

from hpcreport.settings import *  # noqa: F403, E402
from hpcreport.settings import DATA_DIR, DATABASES  # noqa: E402

gc.set_threshold(100_000)
API_RATE = 10**9
# Otherwise each test's client would list all static files first.
WHITENOISE_AUTOREFRESH = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # The tests overwrite this file, so it must never be one that HPCREPORT_DATABASE_URL names.
    DATABASES["default"]["NAME"] = DATA_DIR / "test.sqlite3"
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
