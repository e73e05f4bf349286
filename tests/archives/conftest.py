import pytest

from conversations import write_archive


@pytest.fixture
def folder(tmp_path):
    return write_archive(tmp_path)
