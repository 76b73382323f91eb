import itertools

import pytest


@pytest.fixture
def file(tmp_path):
    numbers = itertools.count(1)

    def write(content, name=None):
        path = tmp_path / (name or f"file{next(numbers)}")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes records and their steps fall into different batches, as they do in a large file."""
    monkeypatch.setattr("scheduler.text.BLOCK_LINES", 17)
