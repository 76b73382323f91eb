import itertools

import pytest


def by_turns(*cases):
    """Shares slow cases between the two kinds of database, where each would otherwise run on both."""
    marks = itertools.cycle([pytest.mark.sqlite, pytest.mark.mysql])
    return [pytest.param(*(case if isinstance(case, tuple) else [case]), marks=next(marks)) for case in cases]
