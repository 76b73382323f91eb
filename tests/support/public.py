"""Other sites' files, which their licences keep out of this repository."""

import os
from pathlib import Path

import pytest

PUBLIC = Path(__file__).resolve().parents[3] / "shared" / "samples" / "public"
needs_public = pytest.mark.skipif(
    not PUBLIC.is_dir() and not os.environ.get("CI"), reason=f"the public samples are not at {PUBLIC}"
)
