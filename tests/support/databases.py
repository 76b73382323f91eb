import itertools

import pytest


def by_turns(*cases):
    """Run every other case on MariaDB and the rest on SQLite, for cases too slow to run on both."""
    marks = itertools.cycle([(), pytest.mark.mysql])
    return [pytest.param(*(case if isinstance(case, tuple) else [case]), marks=next(marks)) for case in cases]
