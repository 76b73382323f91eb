"""The limits on input that docs/operators/loading.md states, and the error that refuses a file."""

LINE_BYTES = 2**20
JSON_DEPTH = 64
RUN_SECONDS = (5 * 365 + 2) * 86400
CORES = 10**8
# Outside these years a time is damage, such as a number in the wrong unit.
FIRST_TIME = 315_532_800  # 1980
LAST_TIME = 4_102_444_800  # 2100


class Refused(Exception):
    """A whole file is not loaded. The message gives the cause and, where there is one, the fix."""
