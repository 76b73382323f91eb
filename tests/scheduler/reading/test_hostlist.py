import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.reading import hostlist


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("n[01-04,9]", "n01 n02 n03 n04 n9"),
        ("n[8-11],login", "n8 n9 n10 n11 login"),
        ("r[1-2]n[09-10]-ib", "r1n09-ib r1n10-ib r2n09-ib r2n10-ib"),
    ],
)
def test_expand(text, names):
    assert hostlist.expand(text) == names.split()


@pytest.mark.parametrize(
    "text", ["n[1-", "n[4-1]", "n[a-b]", "n[[1]]", "a,,b", "n[1-1001]m[1-1000]", "n[0-" + "9" * 18 + "]"]
)
def test_bad_or_huge_lists_stay_as_text(text):
    with pytest.raises(hostlist.BadHostList):
        hostlist.expand(text)
    assert hostlist.expand_or_keep(text) == [text]


def test_fold():
    assert (
        hostlist.fold(["n04", "n02", "gpu1", "n01", "n03", "n9", "login", "n10"])
        == "gpu1,login,n[01-04,9-10]"
    )


@settings(derandomize=True, database=None)
@given(st.sets(st.from_regex(r"[ab][0-9]{0,3}(-[0-2]|x)?", fullmatch=True), min_size=1))
def test_folding_loses_nothing(names):
    assert sorted(hostlist.expand(hostlist.fold(names))) == sorted(names)
