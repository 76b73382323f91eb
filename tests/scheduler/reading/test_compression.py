"""A compressed file of several streams is read whole, or refused."""

import bz2
import gzip
import io
import lzma

import pytest

from scheduler.limits import Refused
from scheduler.reading.text import Text

pytestmark = pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])


def read(data):
    return "".join(Text(io.BytesIO(data), size=len(data)).chunks())


@pytest.mark.parametrize("padding", [0, 8, 2**18])
def test_padding_hides_no_stream(compress, padding):
    assert read(compress(b"one\n") + bytes(padding) + compress(b"two\n") + bytes(padding)) == "one\ntwo\n"


def test_a_later_stream_that_is_damaged_refuses_the_file(compress):
    with pytest.raises(Refused, match="damaged"):
        read(compress(b"one\n") + b"X" + compress(b"two\n")[1:])
