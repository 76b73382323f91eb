"""The real settings, with a scratch data folder and a fixed zone."""

import atexit
import gc
import os
import shutil
import tempfile

os.environ["HPCREPORT_DATA_DIR"] = tempfile.mkdtemp(prefix="hpcreport-tests-")
os.environ["HPCREPORT_TIME_ZONE"] = "Europe/Berlin"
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
    # A file, so that other threads and processes can open it.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
